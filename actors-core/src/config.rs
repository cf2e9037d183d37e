//! What is fixed before an actor runs: its handlers, its options and its restart policy.

mod handler;
mod options;
mod restart;

pub(crate) use self::{
    handler::ActorType,
    restart::{Policy, RateLimit, RestartMode},
};
pub use self::{
    handler::{Handler, Mode},
    options::{CallTimeout, OnBlock, Options, Overflow, Settings},
    restart::Strategy,
};
