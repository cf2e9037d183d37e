//! Waiting for an actor to start or to end. The deadlock detector sees these waits.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use crate::{
    ActorId, Failure, StartError, StopReason,
    cell::{ActorCell, current, waits::Awaited},
    diagnostics::WaitGuard,
    error::CallError,
};

impl ActorCell {
    /// Waits for `check` to give a value. `Err` if the wait is broken to end a deadlock.
    async fn until<T>(
        self: &Arc<Self>,
        awaited: Awaited,
        check: impl Fn() -> Option<T>,
    ) -> Result<T, CallError> {
        let mut waiting = WaitGuard::default();
        loop {
            // Made before the checks, since it hears every `notify_waiters` from its creation on.
            let mut changed = pin!(self.next_change());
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
        if self.has_started() {
            return Ok(());
        }
        let outcome = || {
            let ended = self.end_reason();
            if self.has_started() {
                return Some(Ok(()));
            }
            ended.map(|reason| match reason {
                StopReason::StartFailed(error) => Err(error),
                other => Err(self.start_error(other.to_string())),
            })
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
        let over = || (self.has_ended_as(id) || current::is_running(&self)).then_some(());
        // A broken wait resolves too, and the detector has logged it.
        let _broken = self.until(Awaited::Stop(id), over).await;
    }
}
