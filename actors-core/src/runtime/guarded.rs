//! Running a user's code so that a panic, a block or a kill ends only that code.

use std::{
    pin::Pin,
    task::{self, Poll},
};

use super::{hooks::log_failure, scheduler::Scheduler};
use crate::{
    Failure, OnBlock, StopReason,
    cell::ActorCell,
    dispatch::Handlers,
    error::{catch_panic, discard},
    telemetry::TurnSpan,
};

/// Why a user's code did not give its value.
pub(super) enum Interruption {
    /// A panic, or the like: the state may be broken.
    Failed(Failure),
    /// A handler's `Err` that no asker took.
    Unhandled(Failure),
    Ended(StopReason),
}

impl Interruption {
    pub(super) fn into_failure(self) -> Option<Failure> {
        match self {
            Self::Failed(failure) | Self::Unhandled(failure) => Some(failure),
            Self::Ended(_) => None,
        }
    }
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Runs sync code, or one poll of async code, under the name of the work that has begun.
#[inline(always)]
pub(super) fn run_caught<T>(cell: &ActorCell, code: impl FnOnce() -> T) -> Result<T, Failure> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code))
        .map_err(|payload| Failure::panic(cell.current_handler(), payload))
}

/// As [`run_caught`], and applies `on_block = fail`.
#[inline]
pub(super) fn run_guarded<T>(cell: &ActorCell, code: impl FnOnce() -> T) -> Result<T, Failure> {
    let value = run_caught(cell, code)?;
    if cell.settings().on_block == OnBlock::Fail && cell.was_caught_blocking() {
        return Err(blocked(cell, value));
    }
    Ok(value)
}

#[cold]
fn blocked<T>(cell: &ActorCell, value: T) -> Failure {
    discard(value);
    let threshold = cell.settings().block_threshold;
    let text = format!("blocked its thread for more than {threshold:?} under `on_block = fail`");
    Failure::panic(cell.current_handler(), Box::new(text))
}

pin_project_lite::pin_project! {
    /// An exclusive async handler or hook.
    pub(super) struct Guarded<'a, A: Handlers, F> {
        #[pin]
        future: Option<F>,
        cell: &'a ActorCell,
        scheduler: &'a mut Scheduler<A>,
        span: Option<Box<TurnSpan>>,
        is_new_turn: bool,
    }
}

impl<'a, A: Handlers, F> Guarded<'a, A, F> {
    #[inline]
    pub(super) fn new(future: F, cell: &'a ActorCell, scheduler: &'a mut Scheduler<A>) -> Self {
        Self { future: Some(future), cell, scheduler, span: None, is_new_turn: false }
    }

    /// Runs it in the turn's span. Its message has left the queue, so no kill spares it the first poll.
    #[inline]
    pub(super) fn for_turn(mut self, span: Option<Box<TurnSpan>>) -> Self {
        (self.span, self.is_new_turn) = (span, true);
        self
    }
}

impl<A: Handlers, F: Future> Future for Guarded<'_, A, F> {
    type Output = Result<F::Output, Interruption>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let cell = *this.cell;
        let future = this.future.as_mut().as_pin_mut().expect("polled after its end");
        let interruption = if !std::mem::take(this.is_new_turn) && cell.is_interrupted() {
            Interruption::Ended(StopReason::Killed)
        } else {
            let poll = || {
                let _entered = TurnSpan::enter(this.span);
                future.poll(task)
            };
            match run_guarded(cell, poll) {
                Ok(Poll::Ready(value)) => {
                    cell.end_suspension();
                    cell.end_waits_of(cell.turn_id());
                    return Poll::Ready(Ok(value));
                }
                Ok(Poll::Pending) => {
                    this.scheduler.suspend(cell, task);
                    return Poll::Pending;
                }
                Err(failure) => {
                    TurnSpan::fail(this.span);
                    failure.into()
                }
            }
        };
        if let Err(failure) = catch_panic(cell.current_handler(), || this.future.set(None)) {
            log_failure(cell, &failure);
        }
        cell.end_suspension();
        cell.end_waits_of(cell.turn_id());
        Poll::Ready(Err(interruption))
    }
}

impl<A: Handlers> Scheduler<A> {
    /// Call when an exclusive turn awaits. It lets waiting senders and reentrant turns go on.
    pub(super) fn suspend(&mut self, cell: &ActorCell, task: &mut task::Context<'_>) {
        cell.note_suspension();
        cell.mailbox().admit();
        self.batch.end();
        if let Some(extras) = &mut self.extras {
            if let Some(hooks) = &mut extras.hooks {
                hooks.after_suspension();
            }
            extras.poll_reentrants(cell, task);
        }
    }
}
