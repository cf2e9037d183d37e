//! The one place where a node draws random numbers.

use std::hash::{BuildHasher, RandomState};

pub(crate) use fastrand::{Rng, bool, shuffle, usize};

/// A number from the system's entropy, so that silos which start in step still draw different ones.
pub(crate) fn seed() -> u64 {
    RandomState::new().hash_one(())
}
