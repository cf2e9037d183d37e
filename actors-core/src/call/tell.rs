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
    Asking, Call, Sender,
    deadline::Limit,
    delivery::{Delivery, Vigil},
    spend,
};
use crate::{Actor, TellError, answer::ReplyTo, error::Fault, mailbox::Patience};

impl<A: Actor, R: Send + 'static> Call<A, R> {
    /// Sends the message and waits only until it is queued. The handler's value is dropped, and an
    /// `Err` is logged and goes to `#[on_error]`.
    #[inline]
    pub fn tell(self) -> TellCall<A> {
        TellCall { delivery: self.into_delivery(), vigil: None, pinned: PhantomPinned }
    }

    /// Tells without waiting, from any code, with or without a runtime.
    ///
    /// # Errors
    ///
    /// `Full` if there is no room, or other senders wait for it; otherwise as for [`TellCall`].
    #[inline]
    pub fn try_tell(self) -> Result<(), TellError> {
        let mut delivery = self.into_delivery();
        delivery.send(ReplyTo::default(), Patience::None);
        match delivery.poll_accepted(Waker::noop()) {
            Poll::Ready(outcome) => outcome.map_err(|fault| TellError(delivery.failed(fault))),
            Poll::Pending => unreachable!("a sender without patience joins no line"),
        }
    }

    #[inline]
    pub(super) fn into_delivery(self) -> Delivery<A, A::__Sender> {
        let Asking { delivery, answer, vigil, .. } = self.ask;
        // Both are empty before the first poll, so this only spares the code that would drop them.
        std::mem::forget((answer, vigil));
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
    /// queued a moment before it resolves, and then it runs even if it is dropped.
    #[must_use = "a tell sends nothing until it is awaited"]
    pub struct TellCall<A, S: Sender<A> = <A as Actor>::__Sender> {
        delivery: Delivery<A, S>,
        vigil: Option<Box<Vigil>>,
        #[pin]
        pinned: PhantomPinned,
    }
}

impl<A: Actor> TellCall<A> {
    /// Limits the wait for room, as [`Call::timeout`] does.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.delivery.limit = Limit::After(timeout);
        self
    }

    /// Waits for room as long as it takes.
    pub fn no_timeout(mut self) -> Self {
        self.delivery.limit = Limit::Never;
        self
    }

    pub(super) fn set_limit(self: Pin<&mut Self>, limit: Limit) {
        self.project().delivery.limit = limit;
    }
}

impl<A, S: Sender<A>> Delivery<A, S> {
    pub(super) fn poll_room(
        &mut self,
        vigil: &mut Vigil,
        waker: &Waker,
    ) -> Poll<Result<(), Fault>> {
        match self.poll_accepted(waker) {
            Poll::Pending => self.wait_for_room(vigil, waker),
            accepted => accepted,
        }
    }

    /// Shows the deadlock detector that the polling turn, if any, waits for room.
    fn wait_for_room(&mut self, vigil: &mut Vigil, waker: &Waker) -> Poll<Result<(), Fault>> {
        let Some(fault) = vigil.waiting.watch(|| self.setback.as_ref()?.awaited()) else {
            return Poll::Pending;
        };
        self.refuse(fault);
        self.poll_accepted(waker)
    }

    #[inline(never)]
    fn poll_after_setback(
        &mut self,
        vigil: &mut Option<Box<Vigil>>,
        task: &mut Context<'_>,
    ) -> Poll<Result<(), TellError>> {
        // A line that was joined in this very poll has the waker already.
        let has_just_joined =
            vigil.is_none() && self.setback.as_ref().is_some_and(|it| it.number().is_some());
        let is_first_poll = vigil.is_none();
        let vigil = vigil.get_or_insert_default();
        let room = match has_just_joined {
            true => self.wait_for_room(vigil, task.waker()),
            false => self.poll_room(vigil, task.waker()),
        };
        let outcome = match room {
            Poll::Ready(outcome) => {
                spend(ready!(poll_budget(is_first_poll, task)));
                outcome
            }
            Poll::Pending => {
                let is_away = self.is_away();
                unless_admitted(is_away, ready!(self.poll_deadline(vigil, task.waker())))
            }
        };
        Poll::Ready(outcome.map_err(|fault| TellError(self.failed(fault))))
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
pub(super) fn unless_admitted(is_away: bool, fault: Fault) -> Result<(), Fault> {
    if fault.may_have_run() && !is_away { Ok(()) } else { Err(fault) }
}

impl<A, S: Sender<A>> Future for TellCall<A, S> {
    type Output = Result<(), TellError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let is_first_poll = this.delivery.message.is_some();
        this.delivery.send(ReplyTo::default(), Patience::UntilQueued(task.waker()));
        if this.delivery.setback.is_some() {
            return this.delivery.poll_after_setback(this.vigil, task);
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
