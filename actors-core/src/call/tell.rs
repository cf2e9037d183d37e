//! Telling: sending a message without waiting for its value.

use std::{
    fmt,
    marker::PhantomPinned,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use tokio::task::coop;

use super::{
    Asking, Call,
    delivery::{Delivery, WaitState},
};
use crate::{
    Actor, TellError, actor::Sender, cell::reply_channel::ReplyTo, config::CallTimeout,
    error::CallError, mailbox::SendMode, sys::tokio_internals::spend,
};

impl<A: Actor, R: Send + 'static> Call<A, R> {
    /// Sends the message and waits only until it is queued. The handler's value is dropped, and an
    /// `Err` is logged and goes to `#[on_error]`.
    #[inline]
    pub fn tell(self) -> TellCall<A> {
        TellCall { delivery: self.into_delivery(), wait: None, pinned: PhantomPinned }
    }

    /// Tells without waiting, from any code, with or without a runtime.
    ///
    /// # Errors
    ///
    /// `Full` if there is no room, or other senders wait for it; otherwise as for [`TellCall`].
    #[inline]
    pub fn try_tell(self) -> Result<(), TellError> {
        let mut delivery = self.into_delivery();
        delivery.send(ReplyTo::default(), SendMode::Try);
        match delivery.poll_accepted(Waker::noop()) {
            Poll::Ready(outcome) => outcome.map_err(|error| TellError(delivery.failed(error))),
            Poll::Pending => unreachable!("`SendMode::Try` never waits for room"),
        }
    }

    #[inline]
    pub(super) fn into_delivery(self) -> Delivery<A, A::__Sender> {
        let Asking { delivery, receiver, wait, .. } = self.ask;
        // Both are empty before the first poll, so this only spares the code that would drop them.
        std::mem::forget((receiver, wait));
        delivery
    }
}

pin_project_lite::pin_project! {
    /// A tell, from [`Call::tell`].
    ///
    /// `Ok` means that the mailbox accepted the message: it will be handled, or counted as a dead
    /// letter if the overflow policy drops it or the actor fails or is killed first. [`Call`] has an
    /// example.
    ///
    /// Write its type as `TellCall<A>`. The last parameter is internal.
    ///
    /// # Errors
    ///
    /// `Full` under `overflow = reject`, `Timeout` if no room came, `Deadlock` if none ever could,
    /// `Stopped` or `StartFailed`. A tell to a grain in a cluster can fail as an ask does.
    ///
    /// # Panics
    ///
    /// If it has to wait, under a deadline, on a Tokio runtime that was built without timers.
    ///
    /// # Cancel safety
    ///
    /// A tell dropped before its first poll, or while it waits for room, never runs. It may be
    /// queued some milliseconds before it resolves, and then it runs even if it is dropped.
    #[must_use = "a tell sends nothing until it is awaited"]
    pub struct TellCall<A, S: Sender<A> = <A as Actor>::__Sender> {
        delivery: Delivery<A, S>,
        wait: Option<Box<WaitState>>,
        #[pin]
        pinned: PhantomPinned,
    }
}

impl<A: Actor> TellCall<A> {
    /// Limits the wait for room, as [`Call::timeout`] does.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.delivery.limit = CallTimeout::After(timeout);
        self
    }

    /// Waits for room as long as it takes.
    pub fn no_timeout(mut self) -> Self {
        self.delivery.limit = CallTimeout::Never;
        self
    }

    pub(super) fn set_limit(self: Pin<&mut Self>, limit: CallTimeout) {
        self.project().delivery.limit = limit;
    }
}

impl<A, S: Sender<A>> Delivery<A, S> {
    pub(super) fn poll_room(
        &mut self,
        wait: &mut WaitState,
        waker: &Waker,
    ) -> Poll<Result<(), CallError>> {
        match self.poll_accepted(waker) {
            Poll::Pending => self.wait_for_room(wait, waker),
            accepted => accepted,
        }
    }

    /// Shows the deadlock detector that the polling turn, if any, waits for room.
    fn wait_for_room(
        &mut self,
        wait: &mut WaitState,
        waker: &Waker,
    ) -> Poll<Result<(), CallError>> {
        let Some(error) = wait.deadlock_guard.register(|| self.pending_send.as_ref()?.awaited())
        else {
            return Poll::Pending;
        };
        self.refuse(error);
        self.poll_accepted(waker)
    }

    #[inline(never)]
    fn poll_pending_send(
        &mut self,
        wait: &mut Option<Box<WaitState>>,
        task: &mut Context<'_>,
    ) -> Poll<Result<(), TellError>> {
        // A wait list that was joined in this very poll has the waker already.
        let has_just_joined = wait.is_none()
            && self.pending_send.as_ref().is_some_and(|send| send.waiter_id().is_some());
        let is_first_poll = wait.is_none();
        let wait = wait.get_or_insert_default();
        let room = if has_just_joined {
            self.wait_for_room(wait, task.waker())
        } else {
            self.poll_room(wait, task.waker())
        };
        let outcome = match room {
            Poll::Ready(outcome) => {
                spend(ready!(poll_budget(is_first_poll, task)));
                outcome
            }
            Poll::Pending => {
                let is_remote = self.is_remote();
                unless_admitted(is_remote, ready!(self.poll_deadline(wait, task.waker())))
            }
        };
        Poll::Ready(outcome.map_err(|error| TellError(self.failed(error))))
    }
}

/// A first poll does not make a `join_all` yield, so one poll of that sends all its tells.
#[inline]
fn poll_budget(is_first_poll: bool, task: &mut Context<'_>) -> Poll<coop::RestoreOnPending> {
    let unit = coop::poll_proceed(task);
    if unit.is_pending() && !is_first_poll {
        task.waker().wake_by_ref();
    }
    unit
}

/// A tell that was admitted just before it gave up has succeeded.
pub(super) fn unless_admitted(is_remote: bool, error: CallError) -> Result<(), CallError> {
    if error.may_have_run() && !is_remote { Ok(()) } else { Err(error) }
}

impl<A, S: Sender<A>> Future for TellCall<A, S> {
    type Output = Result<(), TellError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let is_first_poll = this.delivery.message.is_some();
        this.delivery.send(ReplyTo::default(), SendMode::Tell(task.waker()));
        if this.delivery.pending_send.is_some() {
            return this.delivery.poll_pending_send(this.wait, task);
        }
        spend(ready!(poll_budget(is_first_poll, task)));
        Poll::Ready(Ok(()))
    }
}

impl<A: Actor> fmt::Debug for TellCall<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let delivery = &self.delivery;
        f.debug_tuple("TellCall").field(&delivery.actor).field(&delivery.handler().name).finish()
    }
}
