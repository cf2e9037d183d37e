//! The frames that nodes send once a connection is open. Variants' names are part of the wire format.
//!
//! Each node dials each other silo. The one that dialled sends [`ToHost`], and gets [`ToCaller`]. So two
//! silos have two connections, one for the calls of each.

#[cfg(test)]
mod samples;

use std::time::Duration;

use actors_core::{__private::host::CallError, ErrorKind};
use actors_grains::__private::{Op, RemoteRequest, decode_bounded};
use serde::{Deserialize, Serialize};

use crate::{protocol::SiloId, sys::clock};

/// The most calls without a reply on one connection.
pub(crate) const MAX_CALLS: usize = 131_072;
/// No frame has more levels than this. Arguments and replies are opaque bytes here.
const MAX_DEPTH: usize = 8;
/// The text of an error is cut to this many characters.
const MAX_CAUSE_CHARS: usize = 4096;
/// A longer timeout is none, which keeps sums of instants in range.
const MAX_TIMEOUT_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;
/// Set in the id of a call that [`ToHost::Abandon`] may follow, so that hosts watch no other. It is
/// part of the id because calls are encoded before the protocol's version is known.
pub(crate) const ABANDONABLE: u64 = 1 << 63;

#[derive(Serialize, Deserialize)]
pub(crate) enum ToHost<'a> {
    /// The id is unique on its connection, and comes back with the reply.
    Call(u64, #[serde(borrow)] CallFrame<'a>),
    Directory(#[serde(with = "serde_bytes")] &'a [u8]),
    /// A reminder in one of your partitions is due soon.
    Reminder,
    Ping {
        epoch: u64,
    },
    /// The caller of this ask has gone. Since protocol 2.
    Abandon(u64),
    /// Begins a database check, and asks for [`ToCaller::Checked`]. Since protocol 2.
    Check {
        /// The key of a record that the dialler has just written to its store.
        marker: Option<i64>,
        /// The address that the dialler advertises, and the id under which it accepts connections there.
        #[serde(borrow)]
        dial_back: Option<(&'a str, SiloId)>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CallFrame<'a> {
    op: Op,
    #[serde(rename = "kind")]
    grain_type: &'a str,
    #[serde(with = "serde_bytes")]
    key: &'a [u8],
    handler: &'a str,
    #[serde(with = "serde_bytes")]
    arguments: &'a [u8],
    /// The time that is left, so that no two clocks need agree.
    timeout_ms: Option<u64>,
    from_a_turn: bool,
    trace: &'a str,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToCaller<'a> {
    /// The call with this id succeeded. A tell has an empty reply.
    Done(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    Failed {
        id: u64,
        kind: ErrorKind,
        may_have_run: bool,
        cause: Option<&'a str>,
    },
    /// The call did not start. With it comes the id of the grain's silo, if the host knows that.
    Elsewhere(u64, Option<SiloId>),
    Pong {
        epoch: u64,
        activations: u64,
    },
    /// The last frame: no call that still lacks a reply has started, or ever will.
    Bye,
    Checked(#[serde(borrow)] Checked<'a>),
}

/// A host's proof of which databases it uses.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checked<'a> {
    /// A heartbeat that it has written since it was asked.
    pub(crate) beat: i64,
    /// Whether the marker is in its store. `None` if either side has no store.
    #[serde(borrow)]
    pub(crate) has_marker: Option<Result<bool, &'a str>>,
    /// Why it could not dial back.
    #[serde(borrow)]
    pub(crate) unreachable: Option<&'a str>,
    /// The members that it has yet to check itself.
    pub(crate) unchecked: Vec<SiloId>,
}

impl<'a> CallFrame<'a> {
    pub(crate) fn new(grain_type: &'a str, key: &'a [u8], request: &'a RemoteRequest<'_>) -> Self {
        let RemoteRequest { op, handler, arguments, from_a_turn, trace, .. } = request;
        let timeout_ms = request.time_left().map(|left| left.as_millis() as u64 + 1);
        let (op, from_a_turn) = (*op, *from_a_turn);
        Self { op, grain_type, key, handler, arguments, timeout_ms, from_a_turn, trace }
    }

    /// The grain's type and key, and what is asked of it.
    pub(crate) fn into_parts(self) -> (&'a str, &'a [u8], RemoteRequest<'a>) {
        let left = self.timeout_ms.filter(|left| *left < MAX_TIMEOUT_MS);
        let request = RemoteRequest {
            arguments: self.arguments.into(),
            deadline: left.map(|left| clock::real_now() + Duration::from_millis(left)),
            from_a_turn: self.from_a_turn,
            trace: self.trace.into(),
            ..RemoteRequest::new(self.op, self.handler)
        };
        (self.grain_type, self.key, request)
    }
}

pub(crate) fn cause_of(error: &CallError) -> Option<String> {
    error.cause().map(truncate)
}

pub(crate) fn truncate(cause: impl ToString) -> String {
    cause.to_string().chars().take(MAX_CAUSE_CHARS).collect()
}

pub(crate) fn call_error(kind: ErrorKind, may_have_run: bool, cause: Option<&str>) -> CallError {
    let error = if may_have_run { CallError::maybe_run(kind) } else { CallError::not_run(kind) };
    if let Some(cause) = cause { error.because(cause) } else { error }
}

/// Appends a frame with its length.
pub(crate) fn encode(frame: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len() + 4;
    out.extend([0; 4]);
    rmp_serde::encode::write(out, frame).expect("a frame has nothing that cannot be encoded");
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

pub(crate) fn decode<'a, F: Deserialize<'a>>(frame: &'a [u8]) -> Result<F, String> {
    // Serde's text could quote a whole frame.
    decode_bounded(frame, MAX_DEPTH)
        .map_err(|_| format!("a frame of {} bytes is malformed", frame.len()))
}
