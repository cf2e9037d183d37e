//! Replies that a later turn, or another task, gives.

use std::{future::poll_fn, marker::PhantomData, sync::Arc, task::Waker};

use super::{context::Context, handlers::Handlers, turn::Turn};
use crate::{
    AskError,
    cell::{
        ActorCell, StateSeen, current,
        reply_channel::{self, ReplyTo},
        reply_dropped,
    },
    error::FailedCall,
};

/// Sends a caller its reply, now or later. A handler takes one in place of returning a value.
///
/// Dropping it fails the ask with `Dropped`. An actor has at most `max_in_flight` open at once;
/// past that, an ask that would open another fails with `Full`. The `Reply` of a tell does not count.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor, Default)]
/// struct Latch(Vec<Reply<u8>>);
///
/// #[handlers]
/// impl Latch {
///     fn wait(&mut self, reply: Reply<u8>) {
///         self.0.push(reply);
///     }
///
///     fn open(&mut self, value: u8) {
///         self.0.drain(..).for_each(|reply| reply.send(value));
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let latch = Latch::default().spawn();
/// let (waited, _) = tokio::join!(latch.wait(), latch.open(7));
/// assert_eq!(waited.unwrap(), 7);
/// # }
/// ```
pub struct Reply<R> {
    /// `None` once sent, or if nobody ever waited.
    owner: Option<Owner>,
    value: PhantomData<fn(R)>,
}

enum Owner {
    /// The actor holds the channel, so that it can fail the ask when it ends.
    Actor(Arc<ActorCell>, u64),
    Detached(ReplyTo),
}

/// Makes the `Reply` argument of a handler.
pub fn open_reply<A: Handlers, R>(cx: &Context<A>, turn: &mut Turn) -> Reply<R> {
    let reply = std::mem::take(&mut turn.reply);
    if reply.unanswered().is_none() {
        return Reply { owner: None, value: PhantomData };
    }
    let serial = cx.cell.cold().replies.open(reply);
    Reply { owner: Some(Owner::Actor(Arc::clone(&cx.cell), serial)), value: PhantomData }
}

impl<R: Send + 'static> Reply<R> {
    /// A reply without an actor, and what its caller would get, for unit tests of a handler.
    pub fn detached() -> (Self, impl Future<Output = Result<R, AskError>> + Send + 'static) {
        let (reply, mut receiver) = reply_channel::channel(Waker::noop());
        let unnamed = |error| AskError(FailedCall::unnamed(error));
        let outcome = poll_fn(move |task| receiver.poll(task.waker()).map_err(unnamed));
        (Self { owner: Some(Owner::Detached(reply)), value: PhantomData }, outcome)
    }

    /// Answers the caller. If nobody waits, the value is dropped.
    pub fn send(mut self, value: R) {
        let hosted = match &self.owner {
            Some(Owner::Actor(cell, _)) if cell.host().is_some() => Some(Arc::clone(cell)),
            _ => None,
        };
        let _sending = hosted.as_ref().map(|cell| cell.cold().replies.begin_sending());
        // Read first: if the reply is still open afterwards, its incarnation had not been replaced.
        let host = hosted.as_ref().and_then(|cell| cell.host());
        let host = host.map(|host| (StateSeen::Epoch(host.epoch()), host));
        let Some(reply) = self.take() else { return };
        let _unwanted = reply.put(value);
        match host {
            Some((seen, host)) if reply.is_ask() => host.release(reply, seen),
            _ => reply.release(),
        }
    }

    /// Whether nobody waits: the call was a tell, timed out or was dropped.
    pub fn is_abandoned(&self) -> bool {
        match &self.owner {
            Some(Owner::Actor(cell, serial)) => !cell.cold().replies.is_awaited(*serial),
            Some(Owner::Detached(reply)) => reply.unanswered().is_none(),
            None => true,
        }
    }
}

impl<R> Reply<R> {
    fn take(&mut self) -> Option<ReplyTo> {
        match self.owner.take()? {
            Owner::Detached(reply) => Some(reply),
            Owner::Actor(cell, serial) => cell.cold().replies.take(serial),
        }
    }
}

impl<R> Drop for Reply<R> {
    fn drop(&mut self) {
        let unwinding_turn = match &self.owner {
            Some(Owner::Actor(cell, _))
                if std::thread::panicking() && current::is_running(cell) =>
            {
                Some(Arc::clone(cell))
            }
            _ => None,
        };
        let Some(reply) = self.take() else { return };
        match unwinding_turn {
            Some(cell) => cell.add_orphan(reply),
            None => reply.fail(reply_dropped()),
        }
    }
}

crate::__opaque_debug!(Reply<R>);
