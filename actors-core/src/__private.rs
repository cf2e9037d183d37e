//! Three seams, each for one user. None is part of the public API.

pub mod host;
pub mod macros;
pub mod telemetry;
