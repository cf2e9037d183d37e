//! The random numbers that a silo draws.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

/// A record's revision. Unlike a seedable generator's, these numbers cannot repeat in another process.
pub(crate) fn new_revision() -> i64 {
    RandomState::new().hash_one(()) as i64
}

/// A pause from 1 ms up to `most_ms`.
pub(crate) fn pause(most_ms: u64) -> Duration {
    Duration::from_millis(fastrand::u64(1..=most_ms))
}
