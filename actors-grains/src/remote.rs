//! What a silo needs from the cluster that it may belong to. `actors-cluster` implements these traits.
//!
//! The silo turns calls into bytes and back, and runs a grain only under a lease and a permit
//! (`permit.rs`). The cluster moves the bytes, and grants those two. `call.rs` has the protocol of a
//! remote call, and `silo/weak.rs` has what the cluster may ask of a silo in turn.

mod call;
pub(crate) mod member;
pub(crate) mod transaction;

use std::{
    any::Any,
    borrow::Cow,
    fmt::{self, Debug},
    sync::Arc,
    time::{Duration, Instant},
};

use actors_core::__private::host::{BoxError, CallChain, CallError, IncomingAsk};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub(crate) use self::call::{CallTag, ReservedCall, command, encode, forward, send_remote, signal};
pub use self::{
    call::RemoteCall,
    member::{Member, TO_MEMBER},
};
use crate::sys;

// Handlers that the silo serves itself. No method can have such a name, and a release that does not know one
// refuses only that call.
/// An ask with an idempotency key, whose arguments are a [`KeyedCall`](crate::codec::KeyedCall).
pub(crate) const KEYED_CALL: &str = "$once";
/// A tell that says that the grain's inbox has messages.
pub(crate) const HINT: &str = "$inbox";
/// Likewise, and it ends any pause of the inbox.
pub(crate) const RESUME: &str = "$resume";
/// An ask that replaces or deletes what a grain has stored. Its arguments are a `Repair`.
pub(crate) const REPAIR: &str = "$repair";
// Those of transactions are in `remote/transaction.rs`, and those of a silo itself in `remote/member.rs`.

/// One silo's part in a cluster.
pub trait ClusterBackend: Any + Send + Sync {
    /// Resolves once the silo is a member.
    fn join(self: Arc<Self>) -> BoxFuture<'static, Result<(), BoxError>>;
    /// The router for grains of this type.
    fn router(self: Arc<Self>, grain_type: &str) -> Arc<dyn RemoteRouter>;
    /// The members, oldest first.
    fn members(&self) -> Vec<Member>;
    /// Why this silo is not ready, if it is not.
    fn not_ready_reason(&self) -> Option<String>;
    /// The grain types and the partitions whose reminders this silo schedules.
    fn reminder_scope(&self) -> (Vec<String>, Vec<u16>);
    /// Tells the scheduler of this partition that a reminder is due before its next scan.
    fn announce_reminder(&self, partition: u16);
    /// Lets no more grains be placed here.
    fn leave(self: Arc<Self>) -> BoxFuture<'static, ()>;
    /// Resolves once no call from this silo is under way.
    fn calls_ended(self: Arc<Self>) -> BoxFuture<'static, ()>;
    /// Leaves the cluster's membership. No activation may be serving.
    fn quit(self: Arc<Self>) -> BoxFuture<'static, ()>;
    /// Ends every task and connection, and fails what waits.
    fn close(&self);
}

/// Takes calls to the grains of one type, on whichever silo they are.
pub trait RemoteRouter: Send + Sync {
    /// Whether every earlier call to `key` has reached a mailbox here, or has ended.
    fn is_drained(&self, key: &[u8]) -> bool;
    /// Whether another silo could take a grain of this type now.
    fn has_other_host(&self) -> bool;
    /// Takes a call to wherever its grain is.
    ///
    /// # Errors
    ///
    /// If it refuses the call at once.
    fn send(self: Arc<Self>, key: &[u8], call: RemoteCall) -> Result<(), CallError>;
}

/// What is asked of a grain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// Run a handler, and give its value.
    Ask,
    /// Queue a message.
    Tell,
    /// Activate.
    Start,
    /// Passivate.
    Stop,
    /// Discard the activation.
    Kill,
    /// Deliver the reminder whose name stands in the handler's place, if it is due.
    Remind,
}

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
    pub is_from_this_silo: bool,
    /// What led to it, if this silo made it while shutting down.
    pub call_chain: Option<CallChain>,
    /// Cancelled once the caller of an ask has gone.
    pub abandoned: Option<CancellationToken>,
}

impl<'a> RemoteRequest<'a> {
    /// A request with no arguments, deadline or trace.
    pub fn new(op: Op, handler: impl Into<Cow<'a, str>>) -> Self {
        let (arguments, deadline, from_a_turn, trace, is_from_this_silo, call_chain, abandoned) =
            Default::default();
        let handler = handler.into();
        Self {
            op,
            handler,
            arguments,
            deadline,
            from_a_turn,
            trace,
            is_from_this_silo,
            call_chain,
            abandoned,
        }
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
            is_from_this_silo: self.is_from_this_silo,
            call_chain: self.call_chain,
            abandoned: self.abandoned,
        }
    }

    /// Whether its deadline has passed.
    pub fn is_expired(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// `None` if it has no deadline.
    pub fn time_left(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(sys::real_now()))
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
