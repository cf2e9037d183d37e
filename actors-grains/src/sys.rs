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

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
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

/// Real time, which no test can pause. It is for permits and remote deadlines, which other machines
/// rely on.
#[inline]
pub(crate) fn real_now() -> Instant {
    Instant::now()
}

/// A record's revision. Unlike a seedable generator's, these numbers cannot repeat in another process.
pub(crate) fn new_revision() -> i64 {
    RandomState::new().hash_one(()) as i64
}

/// A pause from 1 ms up to `most_ms`.
pub(crate) fn random_pause(most_ms: u64) -> Duration {
    Duration::from_millis(fastrand::u64(1..=most_ms))
}

/// Turns a key into the `ActorId` of its handles. It is never stored.
pub(crate) type IdHasher = RandomState;

/// Spreads keys over locks. The maps under those hash them properly.
#[inline]
pub fn shard_of(key: &[u8], shards: usize) -> usize {
    key.iter().fold(0_usize, |sum, byte| sum.wrapping_mul(31) ^ usize::from(*byte)) % shards
}
