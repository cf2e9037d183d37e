//! The turn loop: it runs one message at a time, until the incarnation has a reason to end.
//!
//! A *turn* is one run of a handler. The loop has three levels, so that the common case pays for no other:
//!
//! 1. `run_plain_turns` runs sync handlers straight from the mailbox. It needs an actor with no signal,
//!    feed, host, pool, overlapping turn, telemetry, `throughput_deadline` or `on_block = fail`.
//! 2. `poll_one_turn` handles the rest that needs no await. Before each turn it acts on signals, asks the
//!    host's `TurnHooks`, and has the `Scheduler` pick a message, a feed's call or the host's own turn.
//! 3. `run_turns` awaits what those two give back as a [`SlowPath`]: an async, blocking or interleaved
//!    turn, or a failure. A failure goes to `handle_failure`, which logs it and asks `#[on_error]` whether
//!    to resume, restart or stop.
//!
//! # Why no wake-up is lost
//!
//! The loop returns `Pending` only when something is bound to wake the task: it has parked on an empty
//! mailbox, Tokio will poll it again after a yield, or a hook, reply or turn that it waits for has its
//! waker. Signals wake it in any case, as `cell/flags.rs` explains. Before it waits with messages still
//! queued, it admits the senders that wait for room, since nobody else would.
//!
//! Under `caller_runs`, an idle loop lends the state to callers, and recalls it before it does anything else.

use std::{
    future::poll_fn,
    task::{self, Poll},
};

use super::{
    guarded::{Guarded, Interruption, run_guarded},
    lifecycle::Exit,
    plain_turns::{Stopped, run_plain_turns},
    runner::Runner,
    scheduler::Pick,
    turn_hooks::OverlapLimit,
};
use crate::{
    Directive, StopReason,
    cell::{ExitRequest, Work, reply_dropped},
    config::Mode,
    dispatch::Handlers,
    sys::tokio_internals::spend,
    telemetry::TurnSpan,
};

/// What the sync part of the loop gives back, because it needs an await.
pub(super) enum SlowPath<M> {
    Async(M),
    Blocking(M),
    Interleaved(M),
    Failure(Interruption),
    /// The incarnation ends, and another may follow.
    Exit(StopReason),
}

impl<A: Handlers> Runner<A> {
    /// Runs turns until the incarnation has a reason to end.
    pub(super) async fn run_turns(&mut self) -> Exit {
        'turns: loop {
            // No await stands inside a `match`, whose subject would take room in every idle task.
            let step = 'turn: {
                let message = match poll_fn(|task| self.poll_sync_turns(task)).await {
                    SlowPath::Async(message) => message,
                    step => break 'turn step,
                };
                let state = self.state.as_mut().expect("the actor has state");
                let span = self.turn.span.take();
                let turn = A::run_async(state, message, &self.cx, &mut self.turn);
                let outcome =
                    Guarded::new(turn, &self.cx.cell, &mut self.scheduler).for_turn(span).await;
                let Err(interruption) = self.turn.end_hosted(&self.cx.cell, outcome) else {
                    continue 'turns;
                };
                SlowPath::Failure(interruption)
            };
            if let Some(exit) = Box::pin(self.run_slow_path(step)).await {
                return exit;
            }
        }
    }

    pub(super) async fn run_slow_path(&mut self, step: SlowPath<A::Message>) -> Option<Exit> {
        let interruption = match step {
            SlowPath::Async(_) => unreachable!("`run_turns` runs async turns itself"),
            SlowPath::Blocking(message) => self.blocking_turn(message).await.err()?,
            SlowPath::Interleaved(message) => {
                self.interleave(message).await;
                return None;
            }
            SlowPath::Failure(interruption) => interruption,
            SlowPath::Exit(reason) => return Some(self.exit(reason, Directive::Restart)),
        };
        let (reason, directive) = self.handle_failure(interruption).await?;
        Some(self.exit(reason, directive))
    }

    pub(super) fn poll_sync_turns(
        &mut self,
        task: &mut task::Context<'_>,
    ) -> Poll<SlowPath<A::Message>> {
        if self.is_lent_to_callers
            && let Some(failure) = task::ready!(self.poll_recall())
        {
            return Poll::Ready(SlowPath::Failure(failure));
        }
        loop {
            let step = match self.poll_plain_turns(task) {
                Some(step) => step.map(Some),
                None => self.poll_one_turn(task),
            };
            match step {
                Poll::Ready(None) => {}
                Poll::Ready(Some(next)) => {
                    if !matches!(next, SlowPath::Failure(_) | SlowPath::Exit(_)) {
                        self.with_hooks(|hooks, state| {
                            let handler = match &next {
                                SlowPath::Async(message) => Some(A::handler_index(message)),
                                _ => None,
                            };
                            hooks.before_long_turn(state, handler);
                        });
                    }
                    return Poll::Ready(next);
                }
                Poll::Pending => {
                    self.with_hooks(|hooks, state| hooks.before_yield(state));
                    self.cx.cell.begin(Work::IDLE);
                    self.scheduler.batch.end();
                    if self.lender.is_some() {
                        self.lend_to_callers();
                    }
                    return Poll::Pending;
                }
            }
        }
    }

    /// Whether nothing but the mailbox needs attention.
    #[inline]
    fn is_plain(&self) -> bool {
        self.scheduler.extras.is_none() && !self.cx.cell.has_signal()
    }

    /// `None` means that [`Self::poll_one_turn`] must take over.
    #[inline]
    fn poll_plain_turns(
        &mut self,
        task: &mut task::Context<'_>,
    ) -> Option<Poll<SlowPath<A::Message>>> {
        let Self { state, cx, turn, scheduler, .. } = self;
        let state = state.as_mut().filter(|_| scheduler.extras.is_none())?;
        match run_plain_turns((state, cx, turn), &mut scheduler.inbox, &mut scheduler.batch, task) {
            Stopped::Pending => Some(Poll::Pending),
            Stopped::Begun(mode, message) => self.run_turn(mode, message).map(Poll::Ready),
            Stopped::Failed(interruption) => Some(Poll::Ready(SlowPath::Failure(interruption))),
            Stopped::NotPlain => None,
        }
    }

    /// Starts the next turn, from wherever it comes. `None` means that the loop goes on.
    #[inline(never)]
    fn poll_one_turn(
        &mut self,
        task: &mut task::Context<'_>,
    ) -> Poll<Option<SlowPath<A::Message>>> {
        let plain = self.is_plain();
        if !plain && let Some(next) = self.handle_signals(task) {
            self.scheduler.mark_busy();
            return Poll::Ready(Some(next));
        }
        match self.poll_hooks(task) {
            Poll::Ready(true) => {}
            Poll::Ready(false) => return Poll::Ready(Some(SlowPath::Exit(StopReason::Normal))),
            Poll::Pending => {
                self.cx.cell.mailbox().admit();
                return Poll::Pending;
            }
        }
        // Each try counts against the batch, so a stalled sender costs no more than that.
        let budget = task::ready!(self.scheduler.poll_fair_share(&self.cx.cell, task));
        let pick = if plain {
            self.scheduler
                .inbox
                .pop()
                .map_or_else(|| self.scheduler.inbox.park().into(), Pick::Turn)
        } else {
            self.pick(task)
        };
        let Pick::Turn(envelope) = pick else { return self.poll_idle(pick, task) };
        spend(budget);
        let begun = self.turn.begin_observed(&self.cx.cell, envelope, &self.scheduler);
        let Some((mode, message)) = begun else {
            // A host may have been told that the turn begins.
            self.cx.cell.complete_step();
            return Poll::Ready(None);
        };
        Poll::Ready(self.run_turn(mode, message))
    }

    /// Runs a turn that has begun, as far as that takes no await.
    #[inline]
    fn run_turn(&mut self, mode: Mode, message: A::Message) -> Option<SlowPath<A::Message>> {
        match mode {
            Mode::Sync => {
                let state = self.state.as_mut().expect("the actor has state");
                let span = self.turn.span.take();
                let _entered = TurnSpan::enter(&span);
                let turn = || A::run_sync(state, message, &self.cx, &mut self.turn);
                let outcome = run_guarded(&self.cx.cell, turn)
                    .inspect_err(|_| TurnSpan::fail(&span))
                    .map_err(Into::into);
                self.turn.end_hosted(&self.cx.cell, outcome).err().map(SlowPath::Failure)
            }
            Mode::Async => Some(SlowPath::Async(message)),
            Mode::Blocking => Some(SlowPath::Blocking(message)),
            Mode::Interleaved => Some(SlowPath::Interleaved(message)),
            Mode::Reentrant => {
                let turn = std::mem::take(&mut self.turn);
                self.cx.cell.mailbox().admit();
                self.scheduler.extras().start_reentrant(&mut self.state, &self.cx, turn, message);
                None
            }
        }
    }

    /// Acts on signals and polls reentrant turns, between two other turns.
    #[inline(never)]
    fn handle_signals(&mut self, task: &mut task::Context<'_>) -> Option<SlowPath<A::Message>> {
        let cell = &self.cx.cell;
        let is_ending = cell.is_interrupted() || cell.is_exit_requested();
        if !is_ending && let Some(extras) = &mut self.scheduler.extras {
            extras.lend_to_reentrants(&mut self.state, task);
        }
        if cell.is_interrupted() {
            return Some(SlowPath::Failure(Interruption::Ended(StopReason::Killed)));
        }
        if let Some(failure) =
            self.scheduler.extras.as_mut().and_then(|extras| extras.failures.pop_front())
        {
            return Some(SlowPath::Failure(failure));
        }
        // There are some only if a handler caught its own panic.
        cell.fail_orphans(reply_dropped);
        match cell.take_exit_request()? {
            ExitRequest::Fail(failure) => Some(SlowPath::Failure(Interruption::Failed(failure))),
            ExitRequest::Restart => Some(SlowPath::Exit(StopReason::Restarting)),
            ExitRequest::Stop => {
                self.scheduler.extras().stopping = true;
                self.handle_signals(task)
            }
        }
    }

    #[inline(never)]
    fn pick(&mut self, task: &task::Context<'_>) -> Pick<A> {
        let extras = self.scheduler.extras();
        if extras.host_goes_next
            && let Some(envelope) = extras.take_host_turn()
        {
            return Pick::Turn(envelope);
        }
        let full = extras.reentrant_turns() >= self.cx.cell.settings().max_in_flight;
        let holds =
            matches!(extras.overlap_limit(), OverlapLimit::PauseAll | OverlapLimit::DeferMessages);
        let wanted = |mode: Mode| !((full || holds) && mode.overlaps());
        let pick = match self.scheduler.pick(&self.cx, task, wanted) {
            Pick::Unwanted if !self.scheduler.extras().is_held_by_host => {
                self.pick_callback(!full, task).map_or(Pick::Unwanted, Pick::Turn)
            }
            Pick::Asleep => {
                self.cx.cell.clear_saturated();
                Pick::Asleep
            }
            pick => pick,
        };
        let extras = self.scheduler.extras();
        extras.host_goes_next = true;
        match (pick, &mut extras.hooks) {
            (Pick::Turn(envelope), Some(hooks)) if envelope.header.attachment().is_some() => {
                hooks.attached_turn(envelope).map_or(Pick::Again, Pick::Turn)
            }
            (Pick::Asleep | Pick::Unwanted, _) if extras.host_has_turn => {
                extras.take_host_turn().map_or(Pick::Again, Pick::Turn)
            }
            (pick, _) => pick,
        }
    }

    /// What to do when no turn can start. `None` means try again.
    #[inline]
    fn poll_idle(
        &mut self,
        pick: Pick<A>,
        task: &mut task::Context<'_>,
    ) -> Poll<Option<SlowPath<A::Message>>> {
        let cell = &self.cx.cell;
        match pick {
            Pick::Turn(_) | Pick::Again => return Poll::Ready(None),
            Pick::Asleep => {}
            Pick::Unwanted => cell.mailbox().admit(),
            // A kill also closes the mailbox, and a last turn may have failed the actor.
            Pick::Drained if cell.is_killed() || cell.is_exit_requested() => {
                return Poll::Ready(None);
            }
            Pick::Drained if self.scheduler.poll_drained(cell, task).is_pending() => {
                cell.mailbox().admit()
            }
            Pick::Drained if cell.close_tasks() => {}
            Pick::Drained
                if self.scheduler.extras.as_ref().is_some_and(|extras| extras.stopping) =>
            {
                return Poll::Ready(Some(SlowPath::Exit(StopReason::Normal)));
            }
            Pick::Drained => {
                return Poll::Ready(Some(SlowPath::Failure(Interruption::Ended(
                    StopReason::Normal,
                ))));
            }
        }
        if self.scheduler.has_feed_call(cell) { Poll::Ready(None) } else { Poll::Pending }
    }
}
