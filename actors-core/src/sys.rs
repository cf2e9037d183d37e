//! What the other layers need of the platform: time, randomness, hashing, locks, and Tokio's scheduler.

pub(crate) mod clock;
mod debug;
pub(crate) mod hash;
pub(crate) mod log_limit;
#[cfg(all(test, actors_loom))]
pub(crate) mod models;
pub(crate) mod random;
pub(crate) mod simulation;
pub(crate) mod sync;
pub(crate) mod threads;
pub(crate) mod tokio_internals;
pub(crate) mod watch;
