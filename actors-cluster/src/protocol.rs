//! Membership and the directory, as state machines without I/O or clocks.
//!
//! Start with `agent.rs` for membership, and `directory.rs` for the directory. Both work from the `View` in
//! `view.rs`. The tests of `actors-sim` run them through seeded faults.

mod agent;
mod directory;
mod failure_detector;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
#[cfg(test)]
mod limits;
mod message;
mod partitions;
#[cfg(test)]
mod samples;
#[cfg(test)]
mod tests;
mod timings;
mod view;
mod view_format;

pub use self::timings::Timings;
pub(crate) use self::{
    agent::{Agent, BackendReply, BackendRequest, Event, JoinApproval, Step},
    directory::{Directory, Output},
    message::Message,
    view::{Member, Profile, SiloId, Status, View},
};

/// Reads MessagePack from an untrusted source: short and shallow, so that it costs little.
fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("its {} bytes are over the limit of {MAX_BYTES}", bytes.len()));
    }
    actors_grains::__private::decode_bounded(bytes, MAX_DEPTH).map_err(|error| error.to_string())
}

/// The size limit of a view and of a message.
const MAX_BYTES: usize = 1 << 20;
/// The most arrays and maps inside one another.
const MAX_DEPTH: usize = 16;
