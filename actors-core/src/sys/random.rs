//! The one place where this crate draws random numbers.
