//! What the other layers need of the platform.

pub(crate) mod address;
pub(crate) mod control_thread;
#[cfg(test)]
pub(crate) mod frozen_clock;
