//! What the other layers need of the platform: time, randomness, locks, and Tokio's scheduler.

pub(crate) mod clock;
pub(crate) mod log_limit;
pub(crate) mod random;
pub(crate) mod sync;
pub(crate) mod tokio_internals;
