//! Runs grains on many machines.

#![allow(dead_code)]

mod control_thread;
pub mod membership;
mod timings;

pub use crate::{
    membership::{Membership, MembershipError},
    timings::Timings,
};
