//! The turn loop: one message at a time, until the state has a reason to end.

use std::{
    future::poll_fn,
    task::{self, Poll},
};

use super::{
    Life,
    desk::Pick,
    guarded::{Guarded, Interruption, run_guarded},
};
use crate::{
    Actor, Context, Directive, ErrorKind, Failure, StopReason, deadlock,
    dispatch::Mode,
    error::Fault,
    reply,
    route::Envelope,
    turn::Turn,
    vitals::{Flag, Order, Vitals, Work},
};

/// What the loop of sync turns cannot do without awaiting.
enum Next<M> {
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
        loop {
            let outcome = 'turn: {
                let message = match poll_fn(|task| self.poll_sync_turns(task)).await {
                    Next::Async(message) => message,
                    Next::Blocking(message) => {
                        break 'turn Box::pin(self.blocking_turn(message)).await;
                    }
                    Next::Interleaved(message) => {
                        Box::pin(self.interleave(message)).await;
                        break 'turn Ok(());
                    }
                    Next::Judge(interruption) => break 'turn Err(interruption),
                    Next::Leave(reason) => return (reason, Directive::Restart),
                };
                let state = self.state.as_mut().expect("the actor has state");
                let turn = A::run_async(state, message, &self.cx, &mut self.turn);
                let outcome = Guarded::new(turn, &self.cx.vitals, &mut self.desk).await;
                self.turn.end(&self.cx.vitals, outcome)
            };
            let Err(interruption) = outcome else { continue };
            if let Some(verdict) = Box::pin(self.judge(interruption)).await {
                return verdict;
            }
        }
    }

    fn poll_sync_turns(&mut self, task: &mut task::Context<'_>) -> Poll<Next<A::Message>> {
        let signals = Flag::KILLED | Flag::ABORTED | Flag::ORDERED | Flag::FED | Flag::ORPHANS;
        loop {
            let plain = self.desk.extras.is_none() && !self.cx.vitals.flags().has(signals);
            if !plain && let Some(next) = self.attend(task) {
                self.desk.step_away();
                return Poll::Ready(next);
            }
            let Poll::Ready(budget) = self.desk.poll_fair_share(&self.cx.vitals, task) else {
                break;
            };
            let pick = match plain {
                true => {
                    self.desk.inbox.pop().map_or_else(|| self.desk.inbox.park().into(), Pick::Turn)
                }
                false => self.pick(task),
            };
            let Pick::Turn(envelope) = pick else {
                match self.poll_idle(pick, task) {
                    Poll::Ready(Some(next)) => return Poll::Ready(next),
                    // Each try counts against the batch, so a stalled sender costs no more than that.
                    Poll::Ready(None) => continue,
                    Poll::Pending => break,
                }
            };
            budget.made_progress();
            drop(budget);
            let Some((mode, message)) = self.turn.begin(&self.cx.vitals, envelope) else {
                continue;
            };
            match mode {
                Mode::Sync => {
                    let state = self.state.as_mut().expect("the actor has state");
                    let turn = || A::run_sync(state, message, &self.cx, &mut self.turn);
                    let outcome = run_guarded(&self.cx.vitals, turn).map_err(Interruption::Failed);
                    if let Err(interruption) = self.turn.end(&self.cx.vitals, outcome) {
                        return Poll::Ready(Next::Judge(interruption));
                    }
                }
                Mode::Async => return Poll::Ready(Next::Async(message)),
                Mode::Blocking => return Poll::Ready(Next::Blocking(message)),
                Mode::Interleaved => return Poll::Ready(Next::Interleaved(message)),
                Mode::Reentrant => {
                    let turn = std::mem::take(&mut self.turn);
                    self.desk.extras().start_reentrant(&self.cx, turn, message);
                    self.cx.vitals.door().admit();
                }
            }
        }
        self.desk.batch.end();
        Poll::Pending
    }

    /// Sees to signals and reentrant turns, between two other turns.
    #[inline(never)]
    fn attend(&mut self, task: &mut task::Context<'_>) -> Option<Next<A::Message>> {
        let vitals = &self.cx.vitals;
        if vitals.is_interrupted() {
            return Some(Next::Judge(Interruption::Ended(StopReason::Killed)));
        }
        if let Some(extras) = &mut self.desk.extras {
            // A state that is about to fail is not lent.
            if !vitals.flags().has(Flag::ORDERED) {
                extras.lend_to_reentrants(&mut self.state, task);
            }
            if let Some(failure) = extras.failures.pop_front() {
                return Some(Next::Judge(failure));
            }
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
        let overlaps = |mode| matches!(mode, Mode::Interleaved | Mode::Reentrant);
        self.desk.pick(&self.cx, task, |mode| !(full && overlaps(mode)))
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
            A::run_sync(state, message, cx, turn);
        };
        // The activity stays, so that the turn is counted even if it never comes back.
        let turn = Turn { reply: std::mem::take(&mut self.turn.reply), unheard: None, ..self.turn };
        let outcome = self.run_blocking(turn, run).await.and_then(|(turn, outcome)| {
            self.turn = turn;
            Ok(outcome?)
        });
        self.turn.end(&self.cx.vitals, outcome)
    }
}

impl Turn {
    /// `None` if the message becomes a dead letter instead.
    #[inline]
    pub(super) fn begin<A: Actor>(
        &mut self,
        vitals: &Vitals,
        envelope: Envelope<A>,
    ) -> Option<(Mode, A::Message)> {
        let handler = envelope.handler();
        let activity = vitals.begin(Work::handler(A::handler_index(&envelope.message)));
        if handler.opens_reply && vitals.rare().replies.len() >= vitals.settings().max_in_flight {
            let fault = Fault::not_run(ErrorKind::Full).because("`max_in_flight` replies are open");
            envelope.into_dead_letter(vitals, fault);
            return None;
        }
        if !envelope.reply.begin(activity, handler.skip_abandoned) {
            envelope.into_dead_letter(vitals, Fault::not_run(ErrorKind::Dropped));
            return None;
        }
        self.activity = Some(activity);
        self.reply = envelope.reply;
        Some((handler.mode, envelope.message))
    }

    /// Counts the turn before it answers, so that an asker who reads the stats finds its own turn.
    #[inline]
    fn count(&mut self, vitals: &Vitals) {
        if let Some(activity) = self.activity.take() {
            vitals.count_handled();
            deadlock::end_turn(vitals, activity);
        }
    }

    #[inline]
    pub(super) fn end(
        &mut self,
        vitals: &Vitals,
        outcome: Result<(), Interruption>,
    ) -> Result<(), Interruption> {
        self.count(vitals);
        if outcome.is_ok() && self.unheard.is_none() {
            std::mem::take(&mut self.reply).release();
            return Ok(());
        }
        Err(self.end_badly(vitals, outcome.err()))
    }

    #[cold]
    fn end_badly(&mut self, vitals: &Vitals, interruption: Option<Interruption>) -> Interruption {
        let Self { reply, unheard, .. } = std::mem::take(self);
        let unheard = unheard.map(|it| Failure::value(vitals.doing(), it.text, it.value));
        let interruption = interruption.or(unheard.map(Interruption::Unheard));
        let interruption = interruption.expect("the turn failed in one way or the other");
        match &interruption {
            Interruption::Failed(failure) => {
                let fault = Fault::maybe_run(ErrorKind::Panicked).because(failure.clone());
                if vitals.lower(Flag::ORPHANS) {
                    vitals.rare().replies.fail_orphans(&fault);
                }
                reply.fail(fault);
            }
            Interruption::Ended(_) if vitals.flags().has(Flag::RESTARTING) => {
                reply.fail(vitals.abandonment())
            }
            Interruption::Ended(reason) => {
                reply.fail(Fault::maybe_run(ErrorKind::Stopped).because(reason.to_string()));
            }
            Interruption::Unheard(_) => {}
        }
        interruption
    }

    /// Ends a turn that was dropped with its state, if there is one.
    pub(super) fn abandon(&mut self, vitals: &Vitals) {
        self.count(vitals);
        if self.reply.is_ask() {
            std::mem::take(&mut self.reply).fail(vitals.abandonment());
        }
    }
}
