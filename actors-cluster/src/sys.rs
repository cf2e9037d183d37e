//! What the other layers need of the platform: time, randomness, hashing, locks, logs, scheduling and the
//! network.
//!
//! A simulation stands behind this module and its namesakes in the crates below. It uses no TLS, since rustls
//! has a clock and randomness of its own.

pub(crate) mod address;
pub(crate) mod clock;
pub(crate) mod control_thread;
#[cfg(test)]
pub(crate) mod frozen_clock;
pub(crate) mod net;
pub(crate) mod random;
pub(crate) mod repoll;

pub(crate) use actors_core::__private::{
    host::Mutex,
    platform::{HashMap, Watch, simulation},
};

/// Logs under this crate's target, at a limited rate for each place that uses it.
macro_rules! log_limited {
    ($level:ident, $($event:tt)+) => {
        actors_core::__private::telemetry::log_limited!($level, "actors_cluster", "", $($event)+)
    };
}
pub(crate) use log_limited;
