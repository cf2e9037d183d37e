//! What the crate takes from the system: the clock, randomness, hashing, threads and TLS.
//!
//! Timeouts inside one silo use Tokio's clock directly, so tests can pause them.

pub(crate) mod date;
#[cfg(all(test, actors_loom))]
pub(crate) mod models;
mod stagger;
mod threads;
#[cfg(feature = "_tls")]
pub(crate) mod tls;

use std::{thread::available_parallelism, time::Duration};

use actors_core::__private::platform::unique;
// Permits and remote deadlines are in real time, since other machines rely on them.
pub(crate) use actors_core::__private::platform::{
    HashMap, HashSet, MapHasher, real_now, simulation,
};
// The commit pipeline and the permit take their locks and atomics from here, so that their models get
// loom's.
#[cfg(all(test, actors_loom))]
pub(crate) use {self::models::Mutex, loom::sync::atomic};
#[cfg(not(all(test, actors_loom)))]
pub(crate) use {actors_core::__private::host::Mutex, std::sync::atomic};

#[cfg(feature = "postgres-no-provider")]
pub(crate) use self::threads::lookup_host;
pub use self::{
    stagger::first_to_succeed,
    threads::{lookup_address, run_blocking},
};

/// A record's revision, which no other process draws.
pub(crate) fn new_revision() -> i64 {
    unique() as i64
}

/// A pause from 1 ms up to `most_ms`.
pub(crate) fn random_pause(most_ms: u64) -> Duration {
    Duration::from_millis(fastrand::u64(1..=most_ms))
}

/// The pause after this many earlier retries. The longest doubles from 10 ms to 1 s.
pub(crate) fn retry_pause(retries: u32) -> Duration {
    random_pause((10 << retries.min(7)).min(1000))
}

/// A simulation has the same on every machine.
pub(crate) fn cores() -> usize {
    if simulation::is_active() { 4 } else { available_parallelism().map_or(1, Into::into) }
}

/// Spreads keys over locks. The maps under those hash them properly.
#[inline]
pub fn shard_of(key: &[u8], shards: usize) -> usize {
    key.iter().fold(0_usize, |sum, byte| sum.wrapping_mul(31) ^ usize::from(*byte)) % shards
}
