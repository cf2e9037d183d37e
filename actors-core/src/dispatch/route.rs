//! A *route* is what a handle sends through. One handle type serves an actor, a pool and a grain.

use std::{any::Any, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use super::{
    envelope::Envelope, handlers::Handlers, header::Header, pending_send::SendResult, turn::Turn,
};
use crate::{
    ActorId, StartError, Stats, StopReason,
    cell::{ActorCell, reply_channel::ReplyTo},
    config::CallTimeout,
    mailbox::SendMode,
};

/// An actor whose turns its askers may run.
pub trait RunsOnCaller<A> {
    /// Takes the message and runs its turn, which leaves the value in `turn`. False if the message has to
    /// be sent instead. `open_channel` is called if it is the actor's task that will answer.
    fn try_run(
        &self,
        message: &mut Option<A::Message>,
        turn: &mut Turn,
        open_channel: &mut dyn FnMut(&mut Turn) -> ReplyTo,
    ) -> bool
    where
        A: Handlers;
}

/// The methods of [`ActorRef`](crate::ActorRef), and sending.
#[allow(missing_docs)]
pub trait Route<A>: Send + Sync {
    fn send(&self, envelope: Envelope<A>, mode: SendMode<'_>, limit: &CallTimeout) -> SendResult
    where
        A: Handlers;
    /// As [`Self::send`]. Making the envelope behind the virtual call saves a seventh of a tell's time.
    fn send_parts(
        &self,
        message: A::Message,
        header: Header,
        mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> SendResult
    where
        A: Handlers,
    {
        self.send(Envelope { message, header }, mode, limit)
    }
    /// Present under `caller_runs`.
    fn caller_runs(&self) -> Option<&dyn RunsOnCaller<A>> {
        None
    }
    /// The deadline of calls that name none.
    fn timeout(&self) -> Option<Duration>;
    /// The clock for callers that are outside any runtime.
    fn runtime(&self) -> Option<&Handle>;
    fn id(&self) -> ActorId;
    fn type_name(&self) -> &'static str;
    fn name(&self) -> Option<Arc<str>>;
    fn stats(&self) -> Option<Stats>;
    /// The actor that a call would reach now, if it is in this process.
    fn cell(&self) -> Option<Arc<ActorCell>>;
    /// The workers of a pool.
    fn workers(&self) -> Vec<Arc<ActorCell>> {
        Vec::new()
    }
    /// Whether calls can still be accepted.
    fn is_open(&self) -> bool {
        self.cell().is_some_and(|cell| !cell.mailbox().is_closed())
    }
    /// What tells two routes apart if their ids are hashes.
    fn key(&self) -> &[u8] {
        &[]
    }
    /// For a host to know its own routes by.
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
    /// For a weak handle to keep, if no handle keeps this actor alive.
    fn lasting(&self) -> Option<Arc<dyn Route<A>>> {
        None
    }
    fn started(&self) -> BoxFuture<'static, Result<(), StartError>>;
    fn stop(&self) -> BoxFuture<'static, ()>;
    fn kill(&self) -> BoxFuture<'static, ()>;
    fn stopped(&self) -> BoxFuture<'static, StopReason>;
}
