//! The macros of `actors-core`.
