//! The one place where this crate draws random numbers.

use std::hash::{BuildHasher, RandomState};

use super::simulation;

/// True once in `times`, on average. A simulation draws nothing for it, since whether anything is sampled
/// depends on the rest of the process.
pub(crate) fn is_sampled(times: u32) -> bool {
    simulation::is_active() || fastrand::u32(..times) == 0
}

/// A number from the system's entropy. Unlike a seedable generator's, it cannot repeat in another process,
/// unless that is simulated.
pub fn unique() -> u64 {
    if simulation::is_active() { fastrand::u64(..) } else { RandomState::new().hash_one(()) }
}

/// From 0 up to 1.
pub(crate) fn fraction() -> f64 {
    fastrand::f64()
}
