//! Running a user's code so that a panic, a block or a kill ends only that code.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{self, Poll},
};

use super::{Life, desk::Desk};
use crate::{
    Actor, Context, Failure, OnBlock, StopReason, deadlock,
    failure::{contain, discard},
    guard::seat::{self, Occupant},
    observe::Watch,
    vitals::{Flag, Vitals},
};

/// Why a user's code did not give its value.
pub(super) enum Interruption {
    /// A panic, or the like: the state may be broken.
    Failed(Failure),
    /// A handler's `Err` that no asker took.
    Unheard(Failure),
    Ended(StopReason),
}

impl Interruption {
    pub(super) fn into_failure(self) -> Option<Failure> {
        match self {
            Self::Failed(failure) | Self::Unheard(failure) => Some(failure),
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
pub(super) fn run_caught<T>(vitals: &Vitals, code: impl FnOnce() -> T) -> Result<T, Failure> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code))
        .map_err(|payload| Failure::panic(vitals.doing(), payload))
}

/// As [`run_caught`], and applies `on_block = fail`.
#[inline]
pub(super) fn run_guarded<T>(vitals: &Vitals, code: impl FnOnce() -> T) -> Result<T, Failure> {
    let value = run_caught(vitals, code)?;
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
    /// An exclusive async handler or hook.
    pub(super) struct Guarded<'a, A: Actor, F> {
        #[pin]
        future: Option<F>,
        vitals: &'a Vitals,
        desk: &'a mut Desk<A>,
        watch: Option<Box<Watch>>,
        is_new_turn: bool,
    }
}

impl<'a, A: Actor, F> Guarded<'a, A, F> {
    #[inline]
    pub(super) fn new(future: F, vitals: &'a Vitals, desk: &'a mut Desk<A>) -> Self {
        Self { future: Some(future), vitals, desk, watch: None, is_new_turn: false }
    }

    /// Runs it in the turn's span. Its message has left the queue, so no kill spares it the first poll.
    #[inline]
    pub(super) fn for_turn(mut self, watch: Option<Box<Watch>>) -> Self {
        (self.watch, self.is_new_turn) = (watch, true);
        self
    }
}

impl<A: Actor, F: Future> Future for Guarded<'_, A, F> {
    type Output = Result<F::Output, Interruption>;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let vitals = *this.vitals;
        let future = this.future.as_mut().as_pin_mut().expect("polled after its end");
        let interruption = match !std::mem::take(this.is_new_turn) && vitals.is_interrupted() {
            true => Interruption::Ended(StopReason::Killed),
            false => match run_guarded(vitals, || {
                let _entered = Watch::enter(this.watch);
                future.poll(task)
            }) {
                Ok(Poll::Ready(value)) => {
                    deadlock::end_turn(vitals, vitals.activity());
                    return Poll::Ready(Ok(value));
                }
                Ok(Poll::Pending) => {
                    this.desk.suspend(vitals, task);
                    return Poll::Pending;
                }
                Err(failure) => {
                    Watch::fail(this.watch);
                    failure.into()
                }
            },
        };
        if let Err(failure) = contain(vitals.doing(), || this.future.set(None)) {
            super::hooks::log_failure(vitals, &failure);
        }
        deadlock::end_turn(vitals, vitals.activity());
        Poll::Ready(Err(interruption))
    }
}

impl<A: Actor> Desk<A> {
    /// What is owed to others when an exclusive turn waits.
    fn suspend(&mut self, vitals: &Vitals, task: &mut task::Context<'_>) {
        vitals.door().admit();
        self.batch.end();
        if let Some(extras) = &mut self.extras {
            extras.steward.iter_mut().for_each(|steward| steward.after_suspension());
            extras.poll_reentrants(vitals, task);
        }
    }
}

/// The state while the blocking pool has it.
struct Loan<A> {
    state: Option<A>,
    cx: Context<A>,
}

impl<A> Drop for Loan<A> {
    fn drop(&mut self) {
        if let Some(state) = self.state.take() {
            discard(state);
            if !self.cx.vitals.lower(Flag::LENT) {
                self.cx.vitals.announce_end(StopReason::RuntimeShutdown);
            }
        }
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
        let turn = self.cx.vitals.activity();
        self.cx.vitals.raise(Flag::LENT);
        let mut loan = Loan { state: self.state.take(), cx: self.cx.share() };
        let mut job = tokio::task::spawn_blocking(move || {
            let Loan { state, cx } = &mut loan;
            let (state, vitals) = (state.as_mut().expect("the actor has state"), cx.vitals.clone());
            let place = vitals.name_of(turn);
            let run = || contain(place, || code(state, cx, &mut carried));
            let outcome = seat::occupy(&mut Some(Occupant { vitals, blocking: Some(turn) }), run);
            (loan, carried, outcome)
        });
        let joined = poll_fn(|task| {
            if self.cx.vitals.flags().has(Flag::KILLED) {
                self.give_up_queue(&StopReason::Killed);
                self.desk.clear(&self.cx.vitals);
                self.cx.vitals.resume(turn);
            }
            self.desk.suspend(&self.cx.vitals, task);
            Pin::new(&mut job).poll(task)
        });
        let shut_down = |_| Interruption::Ended(StopReason::RuntimeShutdown);
        let (mut loan, carried, outcome) = joined.await.map_err(shut_down)?;
        self.state = loan.state.take();
        self.cx.vitals.lower(Flag::LENT);
        Ok((carried, outcome))
    }
}
