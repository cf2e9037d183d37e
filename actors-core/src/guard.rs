//! The run-time layer of the blocking-call guard.

pub(crate) mod seat;
pub(crate) mod watchdog;
