//! The turn loop: one message at a time, until the state has a reason to end.

use std::{
    future::poll_fn,
    task::{self, Poll},
};

use tokio::task::coop;

use super::{
    Life,
    desk::Pick,
    guarded::{Guarded, Interruption, run_caught, run_guarded},
};
use crate::{
    Actor, Context, Directive, OnBlock, StopReason,
    call::spend,
    dispatch::Mode,
    mailbox::Park,
    observe::{self, Watch},
    reply,
    resident::Intake,
    turn::Turn,
    vitals::{Flag, Order, Work},
};

/// What the loop of sync turns cannot do without awaiting.
pub(super) enum Next<M> {
    Async(M),
    Blocking(M),
    Interleaved(M),
    Judge(Interruption),
    /// The state ends, and a host may build another.
    Leave(StopReason),
}

impl<A: Actor> Life<A> {
    /// Gives the reason, and `Restart` if another state may follow or else `Stop`.
    pub(super) async fn serve(&mut self) -> (StopReason, Directive) {
        'serve: loop {
            // No await stands inside a `match`, whose subject would take room in every idle task.
            let rare = 'turn: {
                let message = match poll_fn(|task| self.poll_sync_turns(task)).await {
                    Next::Async(message) => message,
                    rare => break 'turn rare,
                };
                let state = self.state.as_mut().expect("the actor has state");
                let watch = self.turn.watch.take();
                let turn = A::run_async(state, message, &self.cx, &mut self.turn);
                let outcome =
                    Guarded::new(turn, &self.cx.vitals, &mut self.desk).for_turn(watch).await;
                let Err(interruption) = self.turn.end_hosted(&self.cx.vitals, outcome) else {
                    continue 'serve;
                };
                Next::Judge(interruption)
            };
            if let Some(verdict) = Box::pin(self.see_to(rare)).await {
                return verdict;
            }
        }
    }

    pub(super) async fn see_to(
        &mut self,
        rare: Next<A::Message>,
    ) -> Option<(StopReason, Directive)> {
        let interruption = match rare {
            Next::Async(_) => unreachable!("`serve` runs async turns itself"),
            Next::Blocking(message) => self.blocking_turn(message).await.err()?,
            Next::Interleaved(message) => {
                self.interleave(message).await;
                return None;
            }
            Next::Judge(interruption) => interruption,
            Next::Leave(reason) => return Some((reason, Directive::Restart)),
        };
        self.judge(interruption).await
    }

    pub(super) fn poll_sync_turns(
        &mut self,
        task: &mut task::Context<'_>,
    ) -> Poll<Next<A::Message>> {
        loop {
            let plain = self.is_plain() && !observe::is_on();
            let step = match plain.then(|| self.run_plain_turns(task)).flatten() {
                Some(step) => step.map(Some),
                None => self.poll_one_turn(task),
            };
            match step {
                Poll::Ready(None) => {}
                Poll::Ready(Some(next)) => {
                    if !matches!(next, Next::Judge(_) | Next::Leave(_)) {
                        self.tell_steward(|steward, state| {
                            let handler = match &next {
                                Next::Async(message) => Some(A::handler_index(message)),
                                _ => None,
                            };
                            steward.before_long_turn(state, handler);
                        });
                    }
                    return Poll::Ready(next);
                }
                Poll::Pending => {
                    self.tell_steward(|steward, state| steward.before_pause(state));
                    self.cx.vitals.begin(Work::IDLE);
                    self.desk.batch.end();
                    return Poll::Pending;
                }
            }
        }
    }

    /// Whether the mailbox is all that there is to see to.
    #[inline]
    fn is_plain(&self) -> bool {
        self.desk.extras.is_none() && !self.cx.vitals.flags().has(Flag::ATTENTION)
    }

    /// The common case of [`Self::poll_one_turn`], over and over, in a loop that stays in registers.
    /// `None` is to go on there.
    #[inline]
    fn run_plain_turns(&mut self, task: &mut task::Context<'_>) -> Option<Poll<Next<A::Message>>> {
        let Self { state, cx, turn, desk } = self;
        let (state, vitals) = (state.as_mut()?, &*cx.vitals);
        let settings = vitals.settings();
        if settings.throughput_deadline.is_some() || settings.on_block == OnBlock::Fail {
            return None;
        }
        while desk.batch.has_room(settings) && coop::has_budget_remaining() {
            let Some(envelope) = desk.inbox.try_pop() else {
                return (desk.inbox.park() == Park::Asleep).then_some(Poll::Pending);
            };
            desk.batch.count();
            let _ready = coop::poll_proceed(task).map(spend);
            match turn.begin(vitals, envelope) {
                Some((Mode::Sync, message)) => {
                    let ended = match run_caught(vitals, || A::run_sync(state, message, cx, turn)) {
                        Ok(()) => turn.end(vitals, Ok(())),
                        Err(failure) => turn.end(vitals, Err(failure.into())),
                    };
                    if let Err(interruption) = ended {
                        return Some(Poll::Ready(Next::Judge(interruption)));
                    }
                }
                Some((mode, message)) => return self.run_turn(mode, message).map(Poll::Ready),
                None => {}
            }
            if vitals.flags().has(Flag::ATTENTION) {
                break;
            }
        }
        None
    }

    /// Starts the next turn, from wherever it comes. `None` is to go on.
    #[inline(never)]
    fn poll_one_turn(&mut self, task: &mut task::Context<'_>) -> Poll<Option<Next<A::Message>>> {
        let plain = self.is_plain();
        if !plain && let Some(next) = self.attend(task) {
            self.desk.step_away();
            return Poll::Ready(Some(next));
        }
        match self.poll_steward(task) {
            Poll::Ready(true) => {}
            Poll::Ready(false) => return Poll::Ready(Some(Next::Leave(StopReason::Normal))),
            Poll::Pending => {
                self.cx.vitals.door().admit();
                return Poll::Pending;
            }
        }
        // Each try counts against the batch, so a stalled sender costs no more than that.
        let budget = task::ready!(self.desk.poll_fair_share(&self.cx.vitals, task));
        let pick = match plain {
            true => self.desk.inbox.pop().map_or_else(|| self.desk.inbox.park().into(), Pick::Turn),
            false => self.pick(task),
        };
        let Pick::Turn(envelope) = pick else { return self.poll_idle(pick, task) };
        spend(budget);
        let begun = self.turn.begin_observed(&self.cx.vitals, envelope, &self.desk);
        Poll::Ready(begun.and_then(|(mode, message)| self.run_turn(mode, message)))
    }

    /// Runs a turn that has begun, as far as that takes no await.
    #[inline]
    fn run_turn(&mut self, mode: Mode, message: A::Message) -> Option<Next<A::Message>> {
        match mode {
            Mode::Sync => {
                let state = self.state.as_mut().expect("the actor has state");
                let watch = self.turn.watch.take();
                let _entered = Watch::enter(&watch);
                let turn = || A::run_sync(state, message, &self.cx, &mut self.turn);
                let outcome = run_guarded(&self.cx.vitals, turn)
                    .inspect_err(|_| Watch::fail(&watch))
                    .map_err(Into::into);
                self.turn.end_hosted(&self.cx.vitals, outcome).err().map(Next::Judge)
            }
            Mode::Async => Some(Next::Async(message)),
            Mode::Blocking => Some(Next::Blocking(message)),
            Mode::Interleaved => Some(Next::Interleaved(message)),
            Mode::Reentrant => {
                let turn = std::mem::take(&mut self.turn);
                self.cx.vitals.door().admit();
                self.desk.extras().start_reentrant(&mut self.state, &self.cx, turn, message);
                None
            }
        }
    }

    /// Sees to signals and reentrant turns, between two other turns.
    #[inline(never)]
    fn attend(&mut self, task: &mut task::Context<'_>) -> Option<Next<A::Message>> {
        let vitals = &self.cx.vitals;
        let is_ending = vitals.is_interrupted() || vitals.flags().has(Flag::ORDERED);
        if !is_ending && let Some(extras) = &mut self.desk.extras {
            extras.lend_to_reentrants(&mut self.state, task);
        }
        if vitals.is_interrupted() {
            return Some(Next::Judge(Interruption::Ended(StopReason::Killed)));
        }
        if let Some(failure) = self.desk.extras.as_mut().and_then(|it| it.failures.pop_front()) {
            return Some(Next::Judge(failure));
        }
        if vitals.lower(Flag::ORPHANS) {
            // The handler caught the panic itself.
            vitals.rare().replies.fail_orphans(&reply::dropped());
        }
        match vitals.take_order()? {
            Order::Fail(failure) => Some(Next::Judge(Interruption::Failed(failure))),
            Order::Restart => Some(Next::Leave(StopReason::Restarting)),
            Order::Leave => {
                self.desk.extras().leaving = true;
                self.attend(task)
            }
        }
    }

    #[inline(never)]
    fn pick(&mut self, task: &task::Context<'_>) -> Pick<A> {
        let full = self.desk.extras().reentrant_turns() >= self.cx.vitals.settings().max_in_flight;
        let holds = self.desk.extras().intake() == Intake::HoldMail;
        match self.desk.pick(&self.cx, task, |mode| !((full || holds) && mode.overlaps())) {
            Pick::Unwanted => self.pick_callback(!full).map_or(Pick::Unwanted, Pick::Turn),
            Pick::Asleep => {
                self.cx.vitals.lower(Flag::SATURATED);
                Pick::Asleep
            }
            pick => pick,
        }
    }

    /// What to do when no turn can start. `None` is to look again.
    #[inline]
    fn poll_idle(
        &mut self,
        pick: Pick<A>,
        task: &mut task::Context<'_>,
    ) -> Poll<Option<Next<A::Message>>> {
        let vitals = &self.cx.vitals;
        match pick {
            Pick::Turn(_) | Pick::Again => return Poll::Ready(None),
            Pick::Asleep => {}
            Pick::Unwanted => vitals.door().admit(),
            // A kill also closes the mailbox, and a last turn may have failed the actor.
            Pick::Drained if vitals.flags().has(Flag::KILLED | Flag::ORDERED) => {
                return Poll::Ready(None);
            }
            Pick::Drained if self.desk.poll_settled(vitals, task).is_pending() => {
                vitals.door().admit()
            }
            Pick::Drained if self.desk.extras.as_ref().is_some_and(|extras| extras.leaving) => {
                return Poll::Ready(Some(Next::Leave(StopReason::Normal)));
            }
            Pick::Drained => {
                return Poll::Ready(Some(Next::Judge(Interruption::Ended(StopReason::Normal))));
            }
        }
        if self.desk.is_fed(vitals) { Poll::Ready(None) } else { Poll::Pending }
    }

    async fn blocking_turn(&mut self, message: A::Message) -> Result<(), Interruption> {
        let run = |state: &mut A, cx: &Context<A>, turn: &mut Turn| {
            let watch = turn.watch.take();
            let _entered = Watch::enter(&watch);
            A::run_sync(state, message, cx, turn);
        };
        // The activity stays, so that the turn is counted even if it never comes back.
        let turn = std::mem::take(&mut self.turn);
        self.turn.activity = turn.activity;
        let outcome = self.run_blocking(turn, run).await.and_then(|(turn, outcome)| {
            self.turn = turn;
            Ok(outcome?)
        });
        self.turn.end_hosted(&self.cx.vitals, outcome)
    }
}
