//! Announcing an actor's start and end, and waiting for them.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, OnceLock},
    task::Poll,
};

use tokio::sync::Notify;

use super::{ActorCell, Flags, event};
use crate::{
    ActorId, ErrorKind, Failure, StartError, StopReason,
    deadlock::{Awaited, WaitGuard},
    error::CallError,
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

impl ActorCell {
    pub(crate) fn announce_start(&self) {
        event!(debug, self, "actor started");
        if self.raise(Flags::STARTED).has(Flags::AWAITED) {
            self.wake_awaiters();
        }
    }

    pub(crate) fn wake_awaiters(&self) {
        self.cold().ending.changed.notify_waiters();
    }

    /// Closes the mailbox, so that refused calls learn the reason.
    pub(crate) fn close_because(&self, reason: &StopReason) {
        if !reason.is_normal() {
            self.cold().ending.closed_by.get_or_init(|| reason.clone());
        }
        self.mailbox.close();
    }

    pub(crate) fn announce_end(&self, reason: StopReason) {
        event!(debug, self, reason = reason.to_string(), "actor stopped");
        if !reason.is_normal() && !self.has_ended() {
            self.cold().ending.reason.get_or_init(|| reason);
        }
        if self.raise(Flags::ENDED).has(Flags::AWAITED) {
            self.cold().end_hooks.run();
            self.wake_awaiters();
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.flags().has(Flags::ENDED)
    }

    fn end_reason(&self) -> Option<StopReason> {
        let reason = || self.cold().ending.reason.get().cloned().unwrap_or(StopReason::Normal);
        self.has_ended().then(reason)
    }

    /// The fault of a call that a closed mailbox refuses or gives up.
    #[cold]
    pub(crate) fn closed_error(&self) -> CallError {
        let stopped = CallError::not_run(ErrorKind::Stopped);
        match self.cold.get().and_then(|cold| cold.ending.closed_by.get()) {
            Some(StopReason::StartFailed(error)) => {
                CallError::not_run(ErrorKind::StartFailed).because(error.clone())
            }
            Some(StopReason::Failed(failure)) => stopped.because(failure.clone()),
            Some(reason) => stopped.because(reason.to_string()),
            None => stopped,
        }
    }

    /// The fault of a call whose turn or open reply ends with the actor's state.
    #[cold]
    pub(crate) fn in_flight_error(&self) -> CallError {
        if let Some(host) = self.host() {
            return host.in_flight_error();
        }
        match self.flags().has(Flags::RESTARTING) {
            true => CallError::maybe_run(ErrorKind::Dropped)
                .because("the actor's state ended before it answered"),
            false => self.closed_error().after_start(),
        }
    }

    /// Waits for `check` to give a value. `Err` if the wait is broken to end a deadlock.
    async fn until<T>(
        self: &Arc<Self>,
        awaited: Awaited,
        check: impl Fn() -> Option<T>,
    ) -> Result<T, CallError> {
        self.raise(Flags::AWAITED);
        let mut waiting = WaitGuard::default();
        loop {
            // Made before the checks, since it hears every `notify_waiters` from its creation on.
            let mut changed = pin!(self.cold().ending.changed.notified());
            let outcome = poll_fn(|task| {
                if let Some(value) = check() {
                    return Poll::Ready(Some(Ok(value)));
                }
                if let Some(error) = waiting.register(|| Some((Arc::clone(self), awaited.clone())))
                {
                    return Poll::Ready(Some(Err(error)));
                }
                changed.as_mut().poll(task).map(|()| None)
            });
            if let Some(outcome) = outcome.await {
                return outcome;
            }
        }
    }

    pub(crate) async fn started(self: Arc<Self>) -> Result<(), StartError> {
        if self.flags().has(Flags::STARTED) {
            return Ok(());
        }
        let outcome = || {
            let ended = self.end_reason();
            match self.flags().has(Flags::STARTED) {
                true => Some(Ok(())),
                false => ended.map(|reason| match reason {
                    StopReason::StartFailed(error) => Err(error),
                    other => Err(self.start_error(other.to_string())),
                }),
            }
        };
        let deadlocked = |error: CallError| Err(self.start_error(error.to_string()));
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
    pub(crate) fn wait_for_stop(self: Arc<Self>) -> impl Future<Output = ()> {
        let id = self.id();
        self.wait_for_end_of(id)
    }

    /// Waits until the actor that had this id has ended, unless this is its own turn.
    pub(crate) async fn wait_for_end_of(self: Arc<Self>, id: ActorId) {
        let over = || (self.has_ended_as(id) || seat::is_running(&self)).then_some(());
        // A broken wait resolves too, and the detector has logged it.
        let _broken = self.until(Awaited::Stop(id), over).await;
    }

    /// Whether the actor that had this id has ended.
    pub(crate) fn has_ended_as(&self, id: ActorId) -> bool {
        self.has_ended() || self.id() != id
    }
}
