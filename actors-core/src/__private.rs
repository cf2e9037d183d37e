//! Three seams, each for one user. None is part of the public API.

pub mod host;
pub mod macros;
pub mod telemetry;

// Rustc looks only this deep into a hidden module. It would otherwise tell users that `Actor` is sealed.
pub use self::macros::*;
