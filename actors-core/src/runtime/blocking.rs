//! Running a `#[blocking]` handler or hook on Tokio's blocking pool.

use std::{future::poll_fn, pin::Pin};

use super::{guarded::Interruption, runner::Runner};
use crate::{
    Context, Failure, StopReason,
    cell::ActorCell,
    diagnostics::watchdog,
    dispatch::{Handlers, Turn},
    error::{catch_panic, discard},
    sys::threads::spawn_blocking,
    telemetry::TurnSpan,
};

/// The state while the blocking pool has it.
struct BlockingState<A> {
    state: Option<A>,
    cx: Context<A>,
}

impl<A> Drop for BlockingState<A> {
    fn drop(&mut self) {
        if let Some(state) = self.state.take() {
            drop_lent_state(&self.cx.cell, state);
        }
    }
}

/// Drops a state that the actor's task will not take back, because its runtime shuts down.
pub(super) fn drop_lent_state<T>(cell: &ActorCell, state: T) {
    discard(state);
    if !cell.end_lending() {
        cell.announce_end(StopReason::RuntimeShutdown);
    }
}

impl<A: Handlers> Runner<A> {
    /// Lends the state to Tokio's blocking pool, unless the actor has a thread of its own. `carried` goes along and comes back.
    ///
    /// A thread cannot be interrupted, so a kill fails the queue at once but waits for the state.
    pub(super) async fn run_blocking<C: Send + 'static, T: Send + 'static>(
        &mut self,
        mut carried: C,
        code: impl FnOnce(&mut A, &Context<A>, &mut C) -> T + Send + 'static,
    ) -> Result<(C, Result<T, Failure>), Interruption> {
        let turn = self.cx.cell.turn_id();
        if self.cx.cell.settings().own_thread {
            self.cx.cell.mailbox().admit();
            let (state, cx) = (self.state.as_mut().expect("the actor has state"), &self.cx);
            let outcome = catch_panic(cx.cell.name_of(turn), || code(state, cx, &mut carried));
            return Ok((carried, outcome));
        }
        self.cx.cell.lend_state();
        let mut lent = BlockingState { state: self.state.take(), cx: self.cx.share() };
        let mut job = spawn_blocking(move || {
            let BlockingState { state, cx } = &mut lent;
            let (state, cell) = (state.as_mut().expect("the actor has state"), cx.cell.clone());
            let place = cell.name_of(turn);
            let run = || catch_panic(place, || code(state, cx, &mut carried));
            let outcome = watchdog::run_watched(&cell, Some(turn), run);
            (lent, carried, outcome)
        });
        let joined = poll_fn(|task| {
            if self.cx.cell.is_killed() {
                self.drain_mailbox(&StopReason::Killed);
                self.scheduler.clear(&self.cx.cell);
                self.cx.cell.resume(turn);
            }
            self.scheduler.suspend(&self.cx.cell, task);
            Pin::new(&mut job).poll(task)
        });
        let shut_down = |_| Interruption::Ended(StopReason::RuntimeShutdown);
        let (mut lent, carried, outcome) = joined.await.map_err(shut_down)?;
        self.state = lent.state.take();
        self.cx.cell.end_suspension();
        self.cx.cell.end_lending();
        Ok((carried, outcome))
    }
}

impl<A: Handlers> Runner<A> {
    pub(super) async fn blocking_turn(&mut self, message: A::Message) -> Result<(), Interruption> {
        let run = |state: &mut A, cx: &Context<A>, turn: &mut Turn| {
            let span = turn.span.take();
            let _entered = TurnSpan::enter(&span);
            A::run_sync(state, message, cx, turn);
        };
        // The id stays, so that the turn is counted even if it never comes back.
        let turn = std::mem::take(&mut self.turn);
        self.turn.turn_id = turn.turn_id;
        let outcome = self.run_blocking(turn, run).await.and_then(|(turn, outcome)| {
            self.turn = turn;
            Ok(outcome?)
        });
        self.turn.end_hosted(&self.cx.cell, outcome)
    }
}
