//! What silos say to each other once a connection is open.
//!
//! Each silo dials each other one. The one that dialled sends [`ToHost`], and gets [`ToCaller`].

#[cfg(test)]
mod samples;

use std::time::{Duration, Instant};

use actors_core::{__private::host::CallError, ErrorKind};
use actors_grains::__private::{Op, Request};
use serde::{Deserialize, Serialize};

use crate::protocol::SiloId;

/// No frame has more levels than this. Arguments and answers are opaque bytes here.
const DEEPEST: usize = 8;
/// The text of a fault is cut to this many characters.
const LONGEST_CAUSE: usize = 4096;
/// A longer timeout is none, which keeps sums of instants in range.
const LONGEST_TIMEOUT_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;
/// Set in the id of a call that [`ToHost::Abandon`] may follow, so that hosts watch no other. It is
/// part of the id because calls are encoded before the protocol's version is known.
pub(crate) const ABANDONABLE: u64 = 1 << 63;

#[derive(Serialize, Deserialize)]
pub(crate) enum ToHost<'a> {
    Call(u64, #[serde(borrow)] Call<'a>),
    Directory(#[serde(with = "serde_bytes")] &'a [u8]),
    /// A reminder in one of your partitions is due soon.
    Reminder,
    Ping {
        epoch: u64,
    },
    /// The caller of this ask has gone. Since protocol 2.
    Abandon(u64),
    /// Asks for [`ToCaller::Checked`]. Since protocol 2.
    Check {
        /// What the dialler has just written to its store.
        marker: Option<i64>,
        /// The address that the dialler advertises, and the id under which it answers there.
        #[serde(borrow)]
        dial_back: Option<(&'a str, SiloId)>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Call<'a> {
    op: Op,
    kind: &'a str,
    #[serde(with = "serde_bytes")]
    key: &'a [u8],
    handler: &'a str,
    #[serde(with = "serde_bytes")]
    arguments: &'a [u8],
    /// What is left, so that no two clocks need agree.
    timeout_ms: Option<u64>,
    from_a_turn: bool,
    trace: &'a str,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToCaller<'a> {
    Done(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    Failed {
        id: u64,
        kind: ErrorKind,
        may_have_run: bool,
        cause: Option<&'a str>,
    },
    /// The call did not start. The grain is on this silo, or the host cannot say.
    Elsewhere(u64, Option<SiloId>),
    Pong {
        epoch: u64,
        activations: u64,
    },
    /// The last frame: no call that is still unanswered has started, or ever will.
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

impl<'a> From<Request<'a>> for Call<'a> {
    fn from(request: Request<'a>) -> Self {
        let Request { op, kind, key, handler, arguments, deadline, from_a_turn, trace, .. } =
            request;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout_ms = left.map(|left| left.as_millis() as u64 + 1);
        Self { op, kind, key, handler, arguments, timeout_ms, from_a_turn, trace }
    }
}

impl<'a> From<Call<'a>> for Request<'a> {
    fn from(call: Call<'a>) -> Self {
        let Call { op, kind, key, handler, arguments, timeout_ms, from_a_turn, trace } = call;
        let left = timeout_ms.filter(|left| *left < LONGEST_TIMEOUT_MS).map(Duration::from_millis);
        let deadline = left.map(|left| Instant::now() + left);
        Self {
            op,
            kind,
            key,
            handler,
            arguments,
            deadline,
            from_a_turn,
            trace,
            is_own: false,
            cause: None,
            abandoned: None,
        }
    }
}

pub(crate) fn call_chain_of(fault: &CallError) -> Option<String> {
    fault.cause().map(cut_short)
}

pub(crate) fn cut_short(cause: impl ToString) -> String {
    cause.to_string().chars().take(LONGEST_CAUSE).collect()
}

pub(crate) fn fault(kind: ErrorKind, may_have_run: bool, cause: Option<&str>) -> CallError {
    let fault = if may_have_run { CallError::maybe_run(kind) } else { CallError::not_run(kind) };
    cause.into_iter().fold(fault, CallError::because)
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
    let mut decoder = rmp_serde::Deserializer::from_read_ref(frame);
    // It fails on reaching this depth, not on passing it.
    decoder.set_max_depth(DEEPEST + 1);
    // Serde's text could quote a whole frame.
    F::deserialize(&mut decoder)
        .map_err(|_| format!("a frame of {} bytes is malformed", frame.len()))
}
