//! Makes doctests of the code in the README and the manual.

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/blocking.md")]
mod blocking {}

#[doc = include_str!("../../docs/calls.md")]
mod calls {}

#[doc = include_str!("../../docs/macros.md")]
mod macros {}

#[doc = include_str!("../../docs/mailbox.md")]
mod mailbox {}

#[doc = include_str!("../../docs/stopping.md")]
mod stopping {}
