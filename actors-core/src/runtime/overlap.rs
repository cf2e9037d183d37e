//! Turns that overlap: `#[interleave]` and `#[reentrant]`. All are polled by the actor's own task.
//!
//! - *Interleaved* turns share `&self`. Once one has started, more join it until the next message is of
//!   another kind. No other turn starts until all of them have ended.
//! - *Reentrant* turns hold no borrow. Between other turns the loop lends them the state, for `This::with`.
//!   While another turn awaits, they are polled without it.
//!
//! At most `max_in_flight` overlap. If those all wait for a call that is queued behind the limit, none could
//! end. So an ask that a turn waits for may jump the queue, which the `URGENT` flag announces.

use std::{
    any::Any,
    future::poll_fn,
    sync::Arc,
    task::{self, Poll},
};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    guarded::Interruption,
    hooks::log_failure,
    overlapping_turn::OverlappingTurn,
    runner::Runner,
    scheduler::{Extras, Pick, Scheduler},
};
use crate::{
    Context, ErrorKind, This,
    cell::{
        ActorCell,
        reply_channel::{AnyChannel, Progress},
    },
    config::Mode,
    dispatch::{Envelope, Handlers, Interleaver, StateSlot, Turn},
    error::CallError,
};

/// The reentrant turns in progress.
pub(super) struct ReentrantTurns<A> {
    turns: FuturesUnordered<OverlappingTurn<'static>>,
    slot: Arc<StateSlot<A>>,
}

impl<A: Handlers> Extras<A> {
    pub(super) fn reentrant_turns(&self) -> usize {
        self.reentrants.as_ref().map_or(0, |reentrants| reentrants.turns.len())
    }

    pub(super) fn start_reentrant(
        &mut self,
        state: &mut Option<A>,
        cx: &Context<A>,
        turn: Turn,
        message: A::Message,
    ) {
        let ReentrantTurns { turns, slot } = self.reentrants.get_or_insert_with(|| {
            ReentrantTurns { turns: FuturesUnordered::new(), slot: Arc::new(StateSlot::new()) }
        });
        let this = This { slot: Arc::clone(slot), cx: cx.share() };
        let start = |turn: &mut Turn| A::run_reentrant(this, message, turn);
        let running = OverlappingTurn::new(&cx.cell, turn, self.source.take(), start);
        slot.lend(state, || self.failures.extend(running.start_among(turns)));
    }

    /// Lets reentrant turns go on beside another turn, as far as they can without the state.
    pub(super) fn poll_reentrants(&mut self, cell: &ActorCell, task: &mut task::Context<'_>) {
        let Some(ReentrantTurns { turns, .. }) = &mut self.reentrants else { return };
        cell.without_state(|| {
            while let Poll::Ready(Some(outcome)) = turns.poll_next_unpin(task) {
                self.failures.extend(outcome.err());
            }
        });
    }

    /// Lets them go on with the state, up to the first failure, which may have left it broken.
    pub(super) fn lend_to_reentrants(
        &mut self,
        state: &mut Option<A>,
        task: &mut task::Context<'_>,
    ) {
        let Some(ReentrantTurns { turns, slot }) = &mut self.reentrants else { return };
        slot.lend(state, || {
            while self.failures.is_empty()
                && let Poll::Ready(Some(outcome)) = turns.poll_next_unpin(task)
            {
                self.failures.extend(outcome.err());
            }
        });
    }
}

/// A run of interleaved turns, which share a borrow of the state.
struct InterleavedTurns<'a, A: Handlers> {
    turns: FuturesUnordered<OverlappingTurn<'a>>,
    start: Interleaver<'a, A::Message>,
    cx: &'a Context<A>,
    /// Something waits for exclusive access, so only urgent calls may still join.
    closed: bool,
}

impl<A: Handlers> Runner<A> {
    /// Takes a *callback* out of the mailbox: an ask that an actor made, while `max_in_flight` or a stop holds up the mailbox. The reentrant
    /// turns may be waiting for it, and then none of them could end to make way.
    pub(super) fn pick_callback(
        &mut self,
        may_overlap: bool,
        task: &task::Context<'_>,
    ) -> Option<Envelope<A>> {
        let cell = &self.cx.cell;
        let is_first_search = cell.set_saturated();
        if !cell.take_urgent() && !is_first_search {
            return None;
        }
        let Scheduler { inbox, extras, .. } = &mut self.scheduler;
        let hooks = extras.as_ref().and_then(|extras| extras.hooks.as_ref());
        let may_take = |attachment: &dyn Any| {
            // So that the search is made again when the host wakes the task.
            cell.set_urgent();
            hooks.is_none_or(|hooks| hooks.may_take(attachment, task.waker()))
        };
        let is_callback = |envelope: &Envelope<A>| {
            (may_overlap || !envelope.handler().mode.overlaps())
                && envelope.header.is_from_a_turn()
                && envelope.header.attachment().is_none_or(|(attachment, _)| may_take(attachment))
        };
        // There may be more.
        inbox.extract(is_callback).inspect(|_| cell.set_urgent())
    }

    /// Runs the turn that has begun and the interleaved ones that follow it, until all have ended.
    pub(super) async fn interleave(&mut self, message: A::Message) {
        let Self { state, cx, turn, scheduler, .. } = self;
        let start = A::interleave(state.as_ref().expect("the actor has state"), cx);
        let mut interleaved =
            InterleavedTurns { turns: FuturesUnordered::new(), start, cx, closed: false };
        interleaved.start(scheduler, std::mem::take(turn), message);
        poll_fn(|task| {
            let polled = interleaved.poll(scheduler, task);
            if polled.is_pending() {
                cx.cell.mailbox().admit();
                scheduler.batch.end();
            }
            polled
        })
        .await;
    }
}

impl<A: Handlers> InterleavedTurns<'_, A> {
    fn start(&mut self, scheduler: &mut Scheduler<A>, turn: Turn, message: A::Message) {
        let source = scheduler.extras().source.take();
        let running =
            OverlappingTurn::new(&self.cx.cell, turn, source, |turn| (self.start)(message, turn));
        scheduler.extras().failures.extend(running.start_among(&self.turns));
    }

    fn begin(&mut self, scheduler: &mut Scheduler<A>, envelope: Envelope<A>) {
        let mut turn = Turn::default();
        if let Some((_, message)) = turn.begin_observed(&self.cx.cell, envelope, scheduler) {
            self.start(scheduler, turn, message);
        }
    }

    fn poll(&mut self, scheduler: &mut Scheduler<A>, task: &mut task::Context<'_>) -> Poll<()> {
        let cell = &*self.cx.cell;
        while !cell.is_interrupted() {
            let extras = scheduler.extras();
            while let Poll::Ready(Some(outcome)) = self.turns.poll_next_unpin(task) {
                extras.failures.extend(outcome.err());
            }
            if self.turns.is_empty() || cell.is_interrupted() {
                break;
            }
            extras.poll_reentrants(cell, task);
            // With no hook to run, an `Err` needs no exclusive turn.
            while A::ON_ERROR.is_none()
                && let Some(Interruption::Unhandled(failure)) = extras.failures.front()
            {
                log_failure(cell, failure);
                extras.failures.pop_front();
            }
            self.closed |= !extras.failures.is_empty()
                || cell.is_exit_requested()
                || extras.hooks.as_ref().is_some_and(|hooks| !hooks.may_skip_poll())
                || extras
                    .reentrants
                    .as_ref()
                    .is_some_and(|reentrants| reentrants.slot.is_awaited());
            let full = self.turns.len() + extras.reentrant_turns() >= cell.settings().max_in_flight;

            if cell.take_urgent() {
                // The signal may have been for `pick_callback`, which then has to look again.
                cell.clear_saturated();
                self.take_urgent(scheduler, full);
            } else if self.closed || full {
                scheduler.mark_busy();
                return Poll::Pending;
            } else {
                let budget = task::ready!(scheduler.poll_fair_share(cell, task));
                let pick = scheduler.pick(self.cx, task, |mode| mode == Mode::Interleaved);
                if matches!(pick, Pick::Drained) {
                    // Lets the feeds know of the stop. These turns still run to their end.
                    let _ = scheduler.poll_drained(cell, task);
                }
                match pick {
                    Pick::Turn(envelope) => {
                        budget.made_progress();
                        self.begin(scheduler, envelope);
                    }
                    Pick::Unwanted => self.closed = true,
                    Pick::Asleep | Pick::Drained if !scheduler.has_feed_call(cell) => {
                        return Poll::Pending;
                    }
                    Pick::Again | Pick::Asleep | Pick::Drained => {}
                }
            }
        }
        Poll::Ready(())
    }

    /// Starts a call that one of these turns waits for, ahead of whatever is queued.
    fn take_urgent(&mut self, scheduler: &mut Scheduler<A>, full: bool) {
        let cell = &self.cx.cell;
        let is_urgent = |envelope: &Envelope<A>| {
            envelope.header.channel().and_then(AnyChannel::unanswered) == Some(Progress::Urgent)
        };
        let Some(envelope) = scheduler.inbox.extract(is_urgent) else { return };
        // There may be more.
        cell.set_urgent();
        if full {
            let cause = "an interleaved turn waits for this call, but `max_in_flight` is reached";
            envelope.into_dead_letter(cell, CallError::not_run(ErrorKind::Deadlock).because(cause));
        } else {
            self.begin(scheduler, envelope);
        }
    }
}
