//! Announcing an actor's start and end, and waiting for them.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, OnceLock},
    task::Poll,
};

use tokio::sync::Notify;

use super::{Flag, Vitals, event};
use crate::{
    ActorId, ErrorKind, Failure, StartError, StopReason,
    deadlock::{Awaited, Waiting},
    error::Fault,
    guard::seat,
};

#[derive(Default)]
pub(super) struct Ending {
    /// Why the mailbox was closed, if not by a plain stop. Known before the actor has ended.
    closed_by: OnceLock<StopReason>,
    /// Unset after a normal end.
    reason: OnceLock<StopReason>,
    changed: Notify,
}

impl Vitals {
    pub(crate) fn announce_start(&self) {
        event!(debug, self, "actor started");
        if self.raise(Flag::STARTED).has(Flag::AWAITED) {
            self.wake_awaiters();
        }
    }

    pub(crate) fn wake_awaiters(&self) {
        self.rare().ending.changed.notify_waiters();
    }

    /// Closes the mailbox, so that refused calls learn the reason.
    pub(crate) fn close_because(&self, reason: &StopReason) {
        if !reason.is_normal() {
            self.rare().ending.closed_by.get_or_init(|| reason.clone());
        }
        self.door.close();
    }

    pub(crate) fn announce_end(&self, reason: StopReason) {
        event!(debug, self, reason = reason.to_string(), "actor stopped");
        if !reason.is_normal() && !self.has_ended() {
            self.rare().ending.reason.get_or_init(|| reason);
        }
        if self.raise(Flag::ENDED).has(Flag::AWAITED) {
            self.rare().end_hooks.run();
            self.wake_awaiters();
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.flags().has(Flag::ENDED)
    }

    fn end_reason(&self) -> Option<StopReason> {
        let reason = || self.rare().ending.reason.get().cloned().unwrap_or(StopReason::Normal);
        self.has_ended().then(reason)
    }

    /// The fault of a call that a closed mailbox refuses or gives up.
    #[cold]
    pub(crate) fn refusal(&self) -> Fault {
        let stopped = Fault::not_run(ErrorKind::Stopped);
        match self.rare.get().and_then(|rare| rare.ending.closed_by.get()) {
            Some(StopReason::StartFailed(error)) => {
                Fault::not_run(ErrorKind::StartFailed).because(error.clone())
            }
            Some(StopReason::Failed(failure)) => stopped.because(failure.clone()),
            Some(reason) => stopped.because(reason.to_string()),
            None => stopped,
        }
    }

    /// The fault of a call whose turn or open reply ends with the actor's state.
    #[cold]
    pub(crate) fn abandonment(&self) -> Fault {
        if let Some(residence) = self.residence() {
            return residence.abandonment();
        }
        match self.flags().has(Flag::RESTARTING) {
            true => Fault::maybe_run(ErrorKind::Dropped)
                .because("the actor's state ended before it answered"),
            false => self.refusal().after_start(),
        }
    }

    /// Waits for `check` to give a value. `Err` if the wait is broken to end a deadlock.
    async fn until<T>(
        self: &Arc<Self>,
        awaited: Awaited,
        check: impl Fn() -> Option<T>,
    ) -> Result<T, Fault> {
        self.raise(Flag::AWAITED);
        let mut waiting = Waiting::default();
        loop {
            // Made before the checks, since it hears every `notify_waiters` from its creation on.
            let mut changed = pin!(self.rare().ending.changed.notified());
            let outcome = poll_fn(|task| {
                if let Some(value) = check() {
                    return Poll::Ready(Some(Ok(value)));
                }
                if let Some(fault) = waiting.watch(|| Some((Arc::clone(self), awaited.clone()))) {
                    return Poll::Ready(Some(Err(fault)));
                }
                changed.as_mut().poll(task).map(|()| None)
            });
            if let Some(outcome) = outcome.await {
                return outcome;
            }
        }
    }

    pub(crate) async fn started(self: Arc<Self>) -> Result<(), StartError> {
        if self.flags().has(Flag::STARTED) {
            return Ok(());
        }
        let outcome = || {
            let ended = self.end_reason();
            match self.flags().has(Flag::STARTED) {
                true => Some(Ok(())),
                false => ended.map(|reason| match reason {
                    StopReason::StartFailed(error) => Err(error),
                    other => Err(self.start_error(other.to_string())),
                }),
            }
        };
        let deadlocked = |fault: Fault| Err(self.start_error(fault.to_string()));
        self.until(Awaited::Start, outcome).await.unwrap_or_else(deadlocked)
    }

    fn start_error(&self, cause: String) -> StartError {
        StartError { label: self.label().into(), failure: Failure::error("on_start", cause.into()) }
    }

    pub(crate) async fn stopped(self: Arc<Self>) -> StopReason {
        let reason = || self.end_reason();
        self.until(Awaited::End, reason).await.expect("a wait for the end is never broken")
    }

    /// The wait of `stop()` and `kill()`.
    pub(crate) fn gone(self: Arc<Self>) -> impl Future<Output = ()> {
        let id = self.id();
        self.past(id)
    }

    /// Waits until the actor that had this id has ended, unless this is its own turn.
    pub(crate) async fn past(self: Arc<Self>, id: ActorId) {
        let over = || (self.is_past(id) || seat::is_taken_by(&self)).then_some(());
        // A broken wait resolves too, and the detector has logged it.
        let _broken = self.until(Awaited::Stop(id), over).await;
    }

    /// Whether the actor that had this id has ended.
    pub(crate) fn is_past(&self, id: ActorId) -> bool {
        self.has_ended() || self.id() != id
    }
}
