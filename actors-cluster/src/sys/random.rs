//! The one place where a node draws random numbers.

// Silos that start in step still draw different seeds.
pub(crate) use actors_core::__private::platform::unique as seed;
pub(crate) use fastrand::{Rng, bool, shuffle, usize};
