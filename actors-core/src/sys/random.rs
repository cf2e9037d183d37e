//! The one place where this crate draws random numbers.

/// True once in `times`, on average.
pub(crate) fn one_in(times: u32) -> bool {
    fastrand::u32(..times) == 0
}

/// From 0 up to 1.
pub(crate) fn fraction() -> f64 {
    fastrand::f64()
}
