//! Runs grains on many machines.

#![allow(dead_code)]

mod control;
mod control_thread;
pub mod membership;
mod protocol;
mod timings;
mod transport;

pub use crate::{
    membership::{Membership, MembershipError, memory::MemoryMembership},
    timings::Timings,
    transport::{Identity, IdentityError},
};
