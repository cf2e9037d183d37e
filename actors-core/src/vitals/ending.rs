//! Announcing an actor's start and end, and waiting for them.

use std::sync::{
    Arc, OnceLock,
    atomic::Ordering::{AcqRel, Acquire},
};

use tokio::sync::Notify;

use super::{START_AWAITED, STARTED, Vitals, event};
use crate::{ErrorKind, Failure, StartError, StopReason, error::Fault, guard::seat};

#[derive(Default)]
pub(super) struct Ending {
    /// Why the mailbox was closed, if not by a plain stop. Known before the actor has ended.
    closed_by: OnceLock<StopReason>,
    reason: OnceLock<StopReason>,
    changed: Notify,
}

impl Ending {
    async fn until<T>(&self, check: impl Fn() -> Option<T>) -> T {
        loop {
            // Made before the check, since it hears every `notify_waiters` from its creation on.
            let changed = self.changed.notified();
            match check() {
                Some(value) => return value,
                None => changed.await,
            }
        }
    }
}

impl Vitals {
    pub(crate) fn announce_start(&self) {
        event!(debug, self, "actor started");
        if self.flags.fetch_or(STARTED, AcqRel) & START_AWAITED != 0 {
            self.rare().ending.changed.notify_waiters();
        }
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
        let ending = &self.rare().ending;
        ending.reason.get_or_init(|| reason);
        ending.changed.notify_waiters();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.rare.get().is_some_and(|rare| rare.ending.reason.get().is_some())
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

    pub(crate) async fn started(self: Arc<Self>) -> Result<(), StartError> {
        if self.flags.fetch_or(START_AWAITED, AcqRel) & STARTED != 0 {
            return Ok(());
        }
        let ending = &self.rare().ending;
        let outcome = || {
            let ended = ending.reason.get();
            match self.flags.load(Acquire) & STARTED {
                0 => ended.map(|reason| Err(self.start_error(reason))),
                _ => Some(Ok(())),
            }
        };
        ending.until(outcome).await
    }

    fn start_error(&self, reason: &StopReason) -> StartError {
        match reason {
            StopReason::StartFailed(error) => error.clone(),
            other => {
                let failure = Failure::error("on_start", other.to_string().into());
                StartError { label: self.label(), failure }
            }
        }
    }

    pub(crate) async fn stopped(self: Arc<Self>) -> StopReason {
        let ending = &self.rare().ending;
        ending.until(|| ending.reason.get().cloned()).await
    }

    /// The wait of `stop()` and `kill()`.
    pub(crate) async fn gone(self: Arc<Self>) {
        let ending = &self.rare().ending;
        let over = || ending.reason.get().is_some() || seat::is_taken_by(&self);
        ending.until(|| over().then_some(())).await;
    }
}
