//! Running a user's code so that a panic, a block or a kill ends only that code.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{self, Poll},
};

use super::{Life, batch::Batch};
use crate::{
    Actor, Context, Failure, OnBlock, StopReason,
    failure::{contain, discard},
    guard::seat::{self, Occupant},
    vitals::Vitals,
};

/// Why a user's code did not give its value.
pub(super) enum Interruption {
    Failed(Failure),
    /// The actor was killed, or its runtime is shutting down.
    Ended(StopReason),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Runs sync code, or one poll of async code, under the name of the work that has begun.
#[inline]
pub(super) fn run_guarded<T>(vitals: &Vitals, code: impl FnOnce() -> T) -> Result<T, Failure> {
    let value = std::panic::catch_unwind(std::panic::AssertUnwindSafe(code))
        .map_err(|payload| Failure::panic(vitals.doing(), payload))?;
    if vitals.settings().on_block == OnBlock::Fail && vitals.was_caught_blocking() {
        return Err(blocked(vitals, value));
    }
    Ok(value)
}

#[cold]
fn blocked<T>(vitals: &Vitals, value: T) -> Failure {
    discard(value);
    let threshold = vitals.settings().block_threshold;
    let text = format!("blocked its thread for more than {threshold:?} under `on_block = fail`");
    Failure::panic(vitals.doing(), Box::new(text))
}

pin_project_lite::pin_project! {
    /// An async handler or hook.
    pub(super) struct Guarded<'a, F> {
        #[pin]
        future: Option<F>,
        vitals: &'a Vitals,
        batch: &'a mut Batch,
    }
}

impl<'a, F> Guarded<'a, F> {
    #[inline]
    pub(super) fn new(future: F, vitals: &'a Vitals, batch: &'a mut Batch) -> Self {
        Self { future: Some(future), vitals, batch }
    }
}

impl<F: Future> Future for Guarded<'_, F> {
    type Output = Result<F::Output, Interruption>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let vitals = *this.vitals;
        let future = this.future.as_mut().as_pin_mut().expect("polled after its end");
        let interruption = match vitals.is_killed() {
            true => Interruption::Ended(StopReason::Killed),
            false => match run_guarded(vitals, || future.poll(task)) {
                Ok(Poll::Ready(value)) => return Poll::Ready(Ok(value)),
                Ok(Poll::Pending) => {
                    vitals.door().admit();
                    this.batch.end();
                    return Poll::Pending;
                }
                Err(failure) => failure.into(),
            },
        };
        if let Err(failure) = contain(vitals.doing(), || this.future.set(None)) {
            super::hooks::log_failure(vitals, &failure);
        }
        Poll::Ready(Err(interruption))
    }
}

impl<A: Actor> Life<A> {
    /// Lends the state to Tokio's blocking pool. `carried` goes along and comes back.
    ///
    /// A thread cannot be interrupted, so a kill fails the queue at once but waits for the state.
    pub(super) async fn run_blocking<C: Send + 'static, T: Send + 'static>(
        &mut self,
        mut carried: C,
        code: impl FnOnce(&mut A, &Context<A>, &mut C) -> T + Send + 'static,
    ) -> Result<(C, Result<T, Failure>), Interruption> {
        let (mut state, cx) = (self.state.take().expect("the actor has state"), self.cx.share());
        let mut job = tokio::task::spawn_blocking(move || {
            let mut occupant = Some(Occupant { vitals: Arc::clone(&cx.vitals), may_block: true });
            let place = cx.vitals.doing();
            let run = || contain(place, || code(&mut state, &cx, &mut carried));
            let outcome = seat::occupy(&mut occupant, run);
            (state, carried, outcome)
        });
        self.cx.vitals.door().admit();
        self.batch.end();
        let joined = poll_fn(|task| {
            if self.cx.vitals.is_killed() {
                self.give_up_queue(&StopReason::Killed);
            }
            Pin::new(&mut job).poll(task)
        });
        let shut_down = |_| Interruption::Ended(StopReason::RuntimeShutdown);
        let (state, carried, outcome) = joined.await.map_err(shut_down)?;
        self.state = Some(state);
        Ok((carried, outcome))
    }
}
