//! What the crate takes from outside itself: the clock, randomness, hashing, threads, logs and TLS.

pub(crate) mod clock;
mod hash;
mod log;
#[cfg(all(test, actors_loom))]
pub(crate) mod models;
pub(crate) mod random;
mod stagger;
mod threads;
#[cfg(feature = "_tls")]
pub(crate) mod tls;

/// The locks and atomics of the commit pipeline and the permit. Their models swap in loom's.
pub(crate) mod sync {
    #[cfg(all(test, actors_loom))]
    pub(crate) use {super::models::Mutex, loom::sync::atomic};
    #[cfg(not(all(test, actors_loom)))]
    pub(crate) use {actors_core::__private::host::Mutex, std::sync::atomic};
}

#[cfg(feature = "postgres-no-provider")]
pub(crate) use self::threads::lookup_host;
pub(crate) use self::{hash::IdHasher, log::log_grain};
pub use self::{
    hash::shard_of,
    stagger::first_to_succeed,
    threads::{lookup_address, run_blocking},
};
