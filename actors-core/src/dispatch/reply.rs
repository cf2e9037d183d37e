//! Replies that a later turn, or another task, gives.

use std::{future::poll_fn, marker::PhantomData, sync::Arc, task::Waker};

use futures::{FutureExt, future::OptionFuture};

use super::{context::Context, handlers::Handlers, turn::Turn};
use crate::{
    AskError,
    cell::{
        ActorCell, OpenReplies, StateSeen, current,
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
    Detached(Box<OpenReplies>, u64),
}

impl Owner {
    /// The table that has the channel, and its number there.
    fn entry(&self) -> (&OpenReplies, u64) {
        match self {
            Self::Actor(cell, serial) => (&cell.cold().replies, *serial),
            Self::Detached(replies, serial) => (replies, *serial),
        }
    }

    fn actor(&self) -> Option<&Arc<ActorCell>> {
        match self {
            Self::Actor(cell, _) => Some(cell),
            Self::Detached(..) => None,
        }
    }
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
        let replies = Box::<OpenReplies>::default();
        let serial = replies.open(reply);
        (Self { owner: Some(Owner::Detached(replies, serial)), value: PhantomData }, outcome)
    }

    /// Answers the caller. If nobody waits, the value is dropped.
    pub fn send(mut self, value: R) {
        let hosted = self.actor().filter(|cell| cell.host().is_some()).cloned();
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
        let entry = self.owner.as_ref().map(Owner::entry);
        entry.is_none_or(|(replies, serial)| !replies.is_awaited(serial))
    }

    /// Resolves once nobody waits, so that long work can end when its caller has gone.
    ///
    /// That is at once for a tell. For an ask it is when the call times out or is dropped, when the actor
    /// ends or restarts, or when this reply is sent or dropped. The future does not borrow the reply.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # async fn search() -> u32 { 7 }
    /// async fn answer(reply: Reply<u32>) {
    ///     tokio::select! {
    ///         () = reply.abandoned() => {}
    ///         found = search() => reply.send(found),
    ///     }
    /// }
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does nothing to the reply.
    pub fn abandoned(&self) -> impl Future<Output = ()> + Send + 'static + use<R> {
        let waiting = self.owner.as_ref().and_then(|owner| {
            let (replies, serial) = owner.entry();
            replies.abandoned(serial, owner.actor())
        });
        OptionFuture::from(waiting).map(drop)
    }
}

impl<R> Reply<R> {
    fn actor(&self) -> Option<&Arc<ActorCell>> {
        self.owner.as_ref()?.actor()
    }

    fn take(&mut self) -> Option<ReplyTo> {
        let owner = self.owner.take()?;
        let (replies, serial) = owner.entry();
        replies.take(serial)
    }
}

impl<R> Drop for Reply<R> {
    fn drop(&mut self) {
        let unwinding_turn =
            self.actor().filter(|cell| std::thread::panicking() && current::is_running(cell));
        let unwinding_turn = unwinding_turn.cloned();
        let Some(reply) = self.take() else { return };
        match unwinding_turn {
            Some(cell) => cell.add_orphan(reply),
            None => reply.fail(reply_dropped()),
        }
    }
}

crate::__opaque_debug!(Reply<R>);
