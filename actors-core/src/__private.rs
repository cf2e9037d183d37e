//! Four seams, each for one use. None is part of the public API.

pub mod host;
pub mod macros;
pub mod platform;
pub mod telemetry;

// Rustc looks only this deep into a hidden module. It would otherwise tell users that `Actor` is sealed.
pub use self::macros::*;
