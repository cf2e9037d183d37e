//! What a silo needs from the cluster that it may belong to. `actors-cluster` implements these traits.
//!
//! The silo turns calls into bytes and back, and runs a grain only under a lease and a permit (`permit.rs`).
//! The cluster moves the bytes, and grants those two. `call.rs` has the protocol of a remote call, and
//! `silo/weak.rs` has what the cluster may ask of a silo in turn.

mod call;
mod request;

use std::{any::Any, fmt::Debug, sync::Arc};

use actors_core::__private::host::{BoxError, CallError};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub(crate) use self::call::{command, forward, send_remote};
pub use self::{call::RemoteCall, request::RemoteRequest};

/// One silo's part in a cluster.
pub trait ClusterBackend: Any + Send + Sync {
    /// Resolves once the silo is a member.
    fn join(self: Arc<Self>) -> BoxFuture<'static, Result<(), BoxError>>;
    /// The router for grains of this type.
    fn routes(self: Arc<Self>, grain_type: &str) -> Arc<dyn RemoteRouter>;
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
