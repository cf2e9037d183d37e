//! Turns that overlap: `#[interleave]` and `#[reentrant]`.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{self, Poll},
};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    Life,
    desk::{Desk, Extras, Pick},
    guarded::Interruption,
    hooks::log_failure,
    running::Running,
};
use crate::{
    Actor, Context, ErrorKind, This,
    answer::Progress,
    dispatch::{Interleaver, Mode},
    error::Fault,
    route::Envelope,
    this::Counter,
    turn::Turn,
    vitals::{Flag, Vitals},
};

/// The reentrant turns in progress.
pub(super) struct Reentrants<A> {
    turns: FuturesUnordered<Running<'static>>,
    counter: Arc<Counter<A>>,
}

impl<A: Actor> Extras<A> {
    pub(super) fn reentrant_turns(&self) -> usize {
        self.reentrants.as_ref().map_or(0, |it| it.turns.len())
    }

    pub(super) fn start_reentrant(
        &mut self,
        state: &mut Option<A>,
        cx: &Context<A>,
        turn: Turn,
        message: A::Message,
    ) {
        let Reentrants { turns, counter } = self.reentrants.get_or_insert_with(|| Reentrants {
            turns: FuturesUnordered::new(),
            counter: Arc::new(Counter::new()),
        });
        let this = This { counter: Arc::clone(counter), cx: cx.share() };
        let start = |turn: &mut Turn| A::run_reentrant(this, message, turn);
        let running = Running::new(&cx.vitals, turn, self.source.take(), start);
        counter.lend(state, || self.failures.extend(running.start_among(turns)));
    }

    /// Lets reentrant turns go on beside another turn, as far as they can without the state.
    pub(super) fn poll_reentrants(&mut self, vitals: &Vitals, task: &mut task::Context<'_>) {
        let Some(Reentrants { turns, .. }) = &mut self.reentrants else { return };
        let other_turn = vitals.activity();
        vitals.raise(Flag::ASIDE);
        while let Poll::Ready(Some(outcome)) = turns.poll_next_unpin(task) {
            self.failures.extend(outcome.err());
        }
        vitals.lower(Flag::ASIDE);
        vitals.resume(other_turn);
    }

    /// Lets them go on with the state, up to the first failure, which may have left it broken.
    pub(super) fn lend_to_reentrants(
        &mut self,
        state: &mut Option<A>,
        task: &mut task::Context<'_>,
    ) {
        let Some(Reentrants { turns, counter }) = &mut self.reentrants else { return };
        counter.lend(state, || {
            while self.failures.is_empty()
                && let Poll::Ready(Some(outcome)) = turns.poll_next_unpin(task)
            {
                self.failures.extend(outcome.err());
            }
        });
    }
}

/// A run of interleaved turns, which share a borrow of the state.
struct Readers<'a, A: Actor> {
    turns: FuturesUnordered<Running<'a>>,
    start: Interleaver<'a, A::Message>,
    cx: &'a Context<A>,
    /// Something waits for exclusive access, so only urgent calls may still join.
    closed: bool,
}

impl<A: Actor> Life<A> {
    /// An ask that an actor made, while `max_in_flight` or a stop holds up the mailbox. The reentrant
    /// turns may be waiting for it, and then none of them could end to make way.
    pub(super) fn pick_callback(&mut self, may_overlap: bool) -> Option<Envelope<A>> {
        let vitals = &self.cx.vitals;
        let has_looked = vitals.raise(Flag::SATURATED).has(Flag::SATURATED);
        if !vitals.lower(Flag::URGENT) && has_looked {
            return None;
        }
        let is_callback = |it: &Envelope<A>| {
            (may_overlap || !it.handler().mode.overlaps()) && it.reply.is_from_a_turn()
        };
        // There may be more.
        self.desk.inbox.extract(is_callback).inspect(|_| _ = vitals.raise(Flag::URGENT))
    }

    /// Runs the turn that has begun and the interleaved ones that follow it, until all have ended.
    pub(super) async fn interleave(&mut self, message: A::Message) {
        let Self { state, cx, turn, desk } = self;
        let start = A::interleave(state.as_ref().expect("the actor has state"), cx);
        let mut readers = Readers { turns: FuturesUnordered::new(), start, cx, closed: false };
        readers.start(desk, std::mem::take(turn), message);
        poll_fn(|task| {
            let polled = readers.poll(desk, task);
            if polled.is_pending() {
                cx.vitals.door().admit();
                desk.batch.end();
            }
            polled
        })
        .await;
    }
}

impl<A: Actor> Readers<'_, A> {
    fn start(&mut self, desk: &mut Desk<A>, turn: Turn, message: A::Message) {
        let source = desk.extras().source.take();
        let running =
            Running::new(&self.cx.vitals, turn, source, |turn| (self.start)(message, turn));
        desk.extras().failures.extend(running.start_among(&self.turns));
    }

    fn begin(&mut self, desk: &mut Desk<A>, envelope: Envelope<A>) {
        let mut turn = Turn::default();
        if let Some((_, message)) = turn.begin_observed(&self.cx.vitals, envelope, desk) {
            self.start(desk, turn, message);
        }
    }

    fn poll(&mut self, desk: &mut Desk<A>, task: &mut task::Context<'_>) -> Poll<()> {
        let vitals = &*self.cx.vitals;
        while !vitals.is_interrupted() {
            let extras = desk.extras();
            while let Poll::Ready(Some(outcome)) = self.turns.poll_next_unpin(task) {
                extras.failures.extend(outcome.err());
            }
            if self.turns.is_empty() || vitals.is_interrupted() {
                break;
            }
            extras.poll_reentrants(vitals, task);
            // With no hook to run, an `Err` needs no exclusive turn.
            while A::ON_ERROR.is_none()
                && let Some(Interruption::Unheard(failure)) = extras.failures.front()
            {
                log_failure(vitals, failure);
                extras.failures.pop_front();
            }
            self.closed |= !extras.failures.is_empty()
                || vitals.flags().has(Flag::ORDERED)
                || extras.steward.as_ref().is_some_and(|steward| !steward.can_wait())
                || extras.reentrants.as_ref().is_some_and(|it| it.counter.is_awaited());
            let full =
                self.turns.len() + extras.reentrant_turns() >= vitals.settings().max_in_flight;

            if vitals.lower(Flag::URGENT) {
                // The signal may have been for `pick_callback`, which then has to look again.
                vitals.lower(Flag::SATURATED);
                self.take_urgent(desk, full);
            } else if self.closed || full {
                desk.step_away();
                return Poll::Pending;
            } else {
                let budget = task::ready!(desk.poll_fair_share(vitals, task));
                let pick = desk.pick(self.cx, task, |mode| mode == Mode::Interleaved);
                if matches!(pick, Pick::Drained) {
                    // Lets the feeds know of the stop. These turns still run to their end.
                    let _ = desk.poll_settled(vitals, task);
                }
                match pick {
                    Pick::Turn(envelope) => {
                        budget.made_progress();
                        self.begin(desk, envelope);
                    }
                    Pick::Unwanted => self.closed = true,
                    Pick::Asleep | Pick::Drained if !desk.is_fed(vitals) => return Poll::Pending,
                    Pick::Again | Pick::Asleep | Pick::Drained => {}
                }
            }
        }
        Poll::Ready(())
    }

    /// Starts a call that one of these turns waits for, ahead of whatever is queued.
    fn take_urgent(&mut self, desk: &mut Desk<A>, full: bool) {
        let vitals = &self.cx.vitals;
        let is_urgent = |it: &Envelope<A>| it.reply.unanswered() == Some(Progress::Urgent);
        let Some(envelope) = desk.inbox.extract(is_urgent) else { return };
        // There may be more.
        vitals.raise(Flag::URGENT);
        if full {
            let cause = "an interleaved turn waits for this call, but `max_in_flight` is reached";
            envelope.into_dead_letter(vitals, Fault::not_run(ErrorKind::Deadlock).because(cause));
        } else {
            self.begin(desk, envelope);
        }
    }
}
