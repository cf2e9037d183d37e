//! The record of a call that has been encoded, which both of its ends use.

use std::{
    borrow::Cow,
    fmt,
    time::{Duration, Instant},
};

use actors_core::__private::host::{CallChain, IncomingAsk};
use tokio_util::sync::CancellationToken;

use super::Op;
use crate::sys::clock;

/// What a caller wants of a grain. A host borrows it from a frame, and copies it only if it must wait.
#[derive(Clone)]
pub struct RemoteRequest<'a> {
    /// What to do.
    pub op: Op,
    /// The handler's name, or a reminder's.
    pub handler: Cow<'a, str>,
    /// The encoded arguments.
    pub arguments: Cow<'a, [u8]>,
    /// When the caller stops waiting.
    pub deadline: Option<Instant>,
    /// Whether a grain's turn made the call.
    pub from_a_turn: bool,
    /// The caller's W3C trace context, or empty.
    pub trace: Cow<'a, str>,
    /// Whether it was made in this silo, which has admitted it already.
    pub is_own: bool,
    /// What led to it, if this silo made it while shutting down.
    pub call_chain: Option<CallChain>,
    /// Cancelled once the caller of an ask has gone.
    pub abandoned: Option<CancellationToken>,
}

impl<'a> RemoteRequest<'a> {
    /// A request with no arguments, deadline or trace.
    pub fn new(op: Op, handler: impl Into<Cow<'a, str>>) -> Self {
        let (arguments, deadline, from_a_turn, trace, is_own, call_chain, abandoned) =
            Default::default();
        let handler = handler.into();
        Self { op, handler, arguments, deadline, from_a_turn, trace, is_own, call_chain, abandoned }
    }

    /// Copies what it borrows.
    pub fn into_owned(self) -> RemoteRequest<'static> {
        RemoteRequest {
            op: self.op,
            handler: self.handler.into_owned().into(),
            arguments: self.arguments.into_owned().into(),
            deadline: self.deadline,
            from_a_turn: self.from_a_turn,
            trace: self.trace.into_owned().into(),
            is_own: self.is_own,
            call_chain: self.call_chain,
            abandoned: self.abandoned,
        }
    }

    /// Whether its deadline has passed.
    pub fn is_expired(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// `None` if it has no deadline.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(clock::real_now()))
    }

    /// What load shedding needs to know. `None` unless it is an ask with a deadline.
    pub(crate) fn incoming_ask(&self) -> Option<IncomingAsk> {
        let timeout = self.time_left().filter(|_| self.op == Op::Ask)?;
        Some(IncomingAsk { timeout, is_follow_up: self.from_a_turn })
    }
}

/// Leaves out the arguments, which may be secret.
impl fmt::Debug for RemoteRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteRequest").field(&self.op).field(&self.handler).finish()
    }
}
