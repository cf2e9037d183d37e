//! A call that a handle method has prepared, and asking with it.
//!
//! An ask's first poll opens a reply channel, sends the message, and starts the deadline. That is the
//! call's own timeout, or else the actor's `ask_timeout`, which is 30 s by default. Each later poll looks for
//! the reply first and at the deadline second. A timeout ends only the wait, and never the handler.
//!
//! Under `caller_runs`, the first poll tries `call/on_caller.rs` before all that.
//!
//! Next, `call/delivery.rs` sends the message and makes the error, and `call/deadline.rs` has the timer.

mod blocking;
pub(crate) mod checks;
mod deadline;
mod delivery;
mod erased;
mod feed;
mod hosted;
mod on_caller;
mod refused;
#[cfg(feature = "tower")]
mod service;
mod spawn;
mod tell;
mod topic;

use std::{
    fmt,
    marker::PhantomPinned,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use self::delivery::{Delivery, WaitState};
pub use self::{
    erased::{Ask, AskMock, ErasedCall, Tell, TellMock, WeakAsk, WeakTell},
    hosted::await_host,
    refused::Refused,
    tell::TellCall,
    topic::{Published, Subscription, Topic, TopicStream},
};
use crate::{
    Actor, ActorRef, AskError,
    actor::Sender,
    cell::{
        reply_channel::{self, AnyChannel, ReplyReceiver, ReplyTo},
        waits::Awaited,
    },
    config::{CallTimeout, Mode},
    dispatch::RunsOnCaller,
    error::CallError,
    mailbox::SendMode,
    sys::tokio_internals::{self, spend},
};

pin_project_lite::pin_project! {
    /// One call to one handler, not yet sent. Await it to ask, or use [`tell`](Self::tell).
    ///
    /// An ask takes its place in the mailbox when it is first polled, waits for room if it must, and
    /// then for the handler's value. Until it is dropped, a call keeps the actor alive as a handle does.
    ///
    /// Under [`caller_runs`](crate::Options::caller_runs), the first poll may run the whole turn instead.
    ///
    /// Write its type as `Call<A, R>`. The last parameter is internal.
    ///
    /// ```
    /// use actors_core::prelude::*;
    /// use std::time::Duration;
    ///
    /// #[derive(Actor, Default)]
    /// struct Counter(u64);
    ///
    /// #[handlers]
    /// impl Counter {
    ///     fn add(&mut self, n: u64) -> u64 { self.0 += n; self.0 }
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
    /// let counter = Counter::default().spawn();
    /// counter.add(1).tell().await?;
    /// counter.add(2).try_tell()?;
    /// assert_eq!(counter.add(3).timeout(Duration::from_secs(1)).await?, 6);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// An [`AskError`] when no value comes back. Its `may_have_run()` says whether a retry is safe.
    ///
    /// # Panics
    ///
    /// If it has a deadline and is polled on a Tokio runtime that was built without timers.
    ///
    /// # Cancel safety
    ///
    /// A call dropped before its first poll, or while it waits for room, never runs. Once queued it
    /// runs even if it is dropped, unless its handler is `#[skip_abandoned]`. Dropping a call never
    /// interrupts a turn.
    #[must_use = "a call sends nothing until it is awaited or told"]
    pub struct Call<A, R, S: Sender<A> = <A as Actor>::__Sender> {
        ask: Asking<A, R, S>,
        // So that the methods that take `self` cannot be reached after a poll.
        #[pin]
        pinned: PhantomPinned,
    }
}

struct Asking<A, R, S: Sender<A>> {
    delivery: Delivery<A, S>,
    receiver: Option<ReplyReceiver<R>>,
    wait: WaitState,
    // Calling these directly would need `R: 'static` in the `Future` impl. `actor/sender.rs` says why it
    // cannot have that bound.
    open: fn(&Waker, &mut Option<ReplyReceiver<R>>) -> ReplyTo,
    channel_of: fn(&ReplyReceiver<R>) -> Option<Arc<dyn AnyChannel>>,
    try_run: TryRun<A, S::Message, R>,
}

type TryRun<A, M, R> = fn(
    &dyn RunsOnCaller<A>,
    &mut Option<M>,
    &mut Option<ReplyReceiver<R>>,
    &mut Context<'_>,
) -> Option<Poll<Result<R, CallError>>>;

/// Whether the turn of an ask that is still awaited has begun.
pub fn has_started<A: Actor, R: Send + 'static>(call: &Call<A, R>) -> bool {
    call.ask.receiver.as_ref().is_some_and(ReplyReceiver::has_started)
}

/// The reverse of [`call`], with the call's own timeout.
pub fn into_parts<A: Actor, R>(call: Call<A, R>) -> (ActorRef<A>, A::Message, CallTimeout) {
    let Delivery { actor, message, limit, .. } = call.ask.delivery;
    (actor, message.expect("a call that can be moved has not been polled"), limit)
}

/// The body of every handle method.
#[inline]
pub fn call<A: Actor, R: Send + 'static>(actor: &ActorRef<A>, message: A::Message) -> Call<A, R> {
    let ask = Asking {
        delivery: Delivery::new(actor.clone(), message),
        receiver: None,
        wait: WaitState::default(),
        open: reply_channel::open,
        channel_of: ReplyReceiver::channel,
        try_run: on_caller::try_run,
    };
    Call { ask, pinned: PhantomPinned }
}

impl<A: Actor, R: Send + 'static> Call<A, R> {
    /// Limits all waiting, for room and for the reply, in place of the actor's `ask_timeout`.
    ///
    /// The time counts from the first poll, on Tokio's clock. The call never fails early, and is
    /// late by at most 1 ms plus 1%.
    #[inline]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.ask.delivery.limit = CallTimeout::After(timeout);
        self
    }

    /// Waits as long as it takes.
    #[inline]
    pub fn no_timeout(mut self) -> Self {
        self.ask.delivery.limit = CallTimeout::Never;
        self
    }

    /// For a call that a feed of `me` has prepared. If it is to `me`, this gives its message. If it is to
    /// another actor, this sends it as a tell.
    pub(crate) fn into_own_message(
        mut self,
        me: &ActorRef<A>,
    ) -> Result<Option<A::Message>, crate::TellError> {
        let Delivery { actor, message, .. } = &mut self.ask.delivery;
        match message.take_if(|_| actor == me) {
            Some(message) => Ok(Some(message)),
            None => self.try_tell().map(|()| None),
        }
    }
}

impl<A, R, S: Sender<A>> Asking<A, R, S> {
    #[inline]
    fn send(&mut self, waker: &Waker) {
        let reply = (self.open)(waker, &mut self.receiver);
        self.register_wait();
        self.delivery.send(reply, SendMode::Ask(waker));
        self.note_sent();
    }

    #[inline]
    fn note_sent(&mut self) {
        if self.wait.deadlock_guard.is_unregistered() {
            // A grain may have had no activation to wait on until the message was sent.
            self.register_wait();
        }
        self.wait.deadlock_guard.sent(|| self.delivery.pending_send.as_ref()?.waiter_id());
    }

    /// Tells the deadlock detector that the polling turn, if any, waits for this ask. If that closes a
    /// cycle, an ask that is already queued fails through its channel.
    #[inline]
    fn register_wait(&mut self) {
        if let Some(error) = self.find_deadlock() {
            self.delivery.refuse(error);
        }
    }

    /// As [`Self::register_wait`], but only gives the error.
    #[inline]
    fn find_deadlock(&mut self) -> Option<CallError> {
        let Self { delivery, receiver, wait, channel_of, .. } = self;
        wait.deadlock_guard.register(|| {
            // A closed mailbox is about to refuse the call, so there is no wait.
            let is_unsent = delivery.message.is_some();
            let target = delivery.actor.route().cell();
            let target = target.filter(|cell| !(is_unsent && cell.mailbox().is_closed()))?;
            let interleaved = delivery.handler().mode == Mode::Interleaved;
            Some((target, Awaited::Reply { channel: channel_of(receiver.as_ref()?)?, interleaved }))
        })
    }

    #[inline]
    fn poll_reply(&mut self, waker: &Waker) -> Poll<Result<R, CallError>> {
        if let Poll::Ready(Err(error)) = self.delivery.poll_accepted(waker) {
            return Poll::Ready(Err(error));
        }
        // A mailbox does not wake an asker when it admits the message. Only the reply does, so the channel
        // must have the current waker even while the message waits for room.
        let outcome = self.receiver.as_mut().expect("the ask was sent").poll(waker);
        if outcome.is_pending() {
            // The call may have been moved to another turn since its last poll.
            self.register_wait();
        } else {
            // The deadlock detector may have failed a call that waits for room. Take it off the wait list.
            self.delivery.withdraw();
        }
        outcome
    }

    #[inline]
    fn poll(&mut self, task: &mut Context<'_>) -> Poll<Result<R, CallError>> {
        if self.delivery.message.is_some() {
            let Delivery { actor, message, .. } = &mut self.delivery;
            if let Some(actor) = actor.route().caller_runs()
                && let Some(ran) = (self.try_run)(actor, message, &mut self.receiver, task)
            {
                return ran;
            }
            self.send(task.waker());
            // The reply channel has the waker already, and a reply hardly ever comes this soon.
            if !self
                .delivery
                .pending_send
                .as_ref()
                .is_some_and(|pending_send| pending_send.is_refusal())
            {
                return self.delivery.poll_deadline(&mut self.wait, task.waker()).map(Err);
            }
        }
        let budget = ready!(tokio_internals::poll_proceed(task));
        let outcome = match self.poll_reply(task.waker()) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => {
                let error = ready!(self.delivery.poll_deadline(&mut self.wait, task.waker()));
                self.receiver = None;
                Err(error)
            }
        };
        spend(budget);
        Poll::Ready(outcome)
    }
}

impl<A, R, S: Sender<A>> Future for Call<A, R, S> {
    type Output = Result<R, AskError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let ask = self.project().ask;
        ask.poll(task).map_err(|error| AskError(ask.delivery.failed(error)))
    }
}

impl<A: Actor, R> fmt::Debug for Call<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let delivery = &self.ask.delivery;
        f.debug_tuple("Call").field(&delivery.actor).field(&delivery.handler().name).finish()
    }
}
