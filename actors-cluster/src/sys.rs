//! What the other layers need of the platform: time, randomness, hashing, the network and a thread.
//!
//! A simulation has only this module to replace, apart from rustls's clock and certificate files.

pub(crate) mod address;
pub(crate) mod clock;
pub(crate) mod control_thread;
#[cfg(test)]
pub(crate) mod frozen_clock;
pub(crate) mod net;
pub(crate) mod random;

/// Its hasher is seeded at random, and decides the order of iteration.
pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V>;
