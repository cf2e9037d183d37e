//! Announcing an actor's start and end. `dispatch/join.rs` waits for them.

use std::sync::OnceLock;

use tokio::sync::Notify;

use super::{ActorCell, ActorId, event, flags::Flags};
use crate::{ErrorKind, StopReason, error::CallError};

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
        if self.set(Flags::STARTED).contains(Flags::AWAITED) {
            self.wake_awaiters();
        }
    }

    /// Resolves at the next start, end or change of id after this call.
    pub(crate) fn next_change(&self) -> tokio::sync::futures::Notified<'_> {
        self.set(Flags::AWAITED);
        self.cold().ending.changed.notified()
    }

    pub(crate) fn wake_awaiters(&self) {
        self.cold().ending.changed.notify_waiters();
    }

    /// Closes the mailbox, so that refused calls learn the reason.
    pub(crate) fn close_because(&self, reason: &StopReason) {
        if !reason.is_normal() {
            self.cold().ending.closed_by.get_or_init(|| reason.clone());
        }
        self.mailbox().close();
    }

    /// For a task that is about to be dropped without having run, which would blame the runtime.
    pub(crate) fn decide_end(&self, reason: &StopReason) {
        self.close_because(reason);
        self.cold().ending.reason.get_or_init(|| reason.clone());
    }

    pub(crate) fn announce_end(&self, reason: StopReason) {
        event!(debug, self, reason = reason.to_string(), "actor stopped");
        if !reason.is_normal() && !self.has_ended() {
            self.cold().ending.reason.get_or_init(|| reason);
        }
        if self.set(Flags::ENDED).contains(Flags::AWAITED) {
            self.cold().end_hooks.run();
            self.wake_awaiters();
        }
    }

    #[inline]
    pub(crate) fn has_started(&self) -> bool {
        self.has(Flags::STARTED)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has(Flags::ENDED)
    }

    pub(crate) fn end_reason(&self) -> Option<StopReason> {
        let reason = || self.cold().ending.reason.get().cloned().unwrap_or(StopReason::Normal);
        self.has_ended().then(reason)
    }

    /// The error of a call that a closed mailbox refuses or drops.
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

    /// The error of a call whose turn or open reply ends with the incarnation.
    #[cold]
    pub(crate) fn in_flight_error(&self) -> CallError {
        if let Some(host) = self.host() {
            return host.in_flight_error();
        }
        if self.is_restarting() {
            CallError::maybe_run(ErrorKind::Dropped)
                .because("the actor's state ended before it answered")
        } else {
            self.closed_error().into_maybe_run()
        }
    }

    /// Whether the actor that had this id has ended.
    pub(crate) fn has_ended_as(&self, id: ActorId) -> bool {
        self.has_ended() || self.id() != id
    }
}
