//! The turn loop: one message at a time, until the actor has a reason to stop.

use std::{
    future::poll_fn,
    task::{self, Poll},
};

use tokio::task::coop;

use super::{
    Life,
    batch::wake_after_others,
    guarded::{Guarded, Interruption, run_guarded},
};
use crate::{
    Actor, Context, ErrorKind, Failure, StopReason, dispatch::Mode, error::Fault, mailbox::Park,
    route::Envelope, turn::Turn, vitals::Work,
};

/// What the loop of sync turns cannot do without awaiting.
enum Next<M> {
    Async(M),
    Blocking(M),
    Interrupted(Interruption),
}

impl<A: Actor> Life<A> {
    pub(super) async fn serve(&mut self) -> StopReason {
        loop {
            let interruption = 'turn: {
                let message = match poll_fn(|task| self.poll_sync_turns(task)).await {
                    Next::Async(message) => message,
                    Next::Blocking(message) => {
                        break 'turn Box::pin(self.blocking_turn(message)).await.err();
                    }
                    Next::Interrupted(interruption) => break 'turn Some(interruption),
                };
                let state = self.state.as_mut().expect("the actor has state");
                let turn = A::run_async(state, message, &self.cx, &mut self.turn);
                let outcome = Guarded::new(turn, &self.cx.vitals, &mut self.batch).await;
                self.end_turn(outcome).err()
            };
            let failure = match interruption {
                None => continue,
                Some(Interruption::Ended(reason)) => return reason,
                Some(Interruption::Failed(failure)) => failure,
            };
            if let Some(reason) = Box::pin(self.judge(failure)).await {
                return reason;
            }
        }
    }

    fn poll_sync_turns(&mut self, task: &mut task::Context<'_>) -> Poll<Next<A::Message>> {
        let ended = |reason| Poll::Ready(Next::Interrupted(Interruption::Ended(reason)));
        loop {
            let vitals = &*self.cx.vitals;
            if vitals.is_killed() {
                return ended(StopReason::Killed);
            }
            if !self.batch.admit(vitals.settings()) {
                wake_after_others(task);
                break;
            }
            let Poll::Ready(budget) = coop::poll_proceed(task) else { break };
            let Some(envelope) = self.inbox.pop() else {
                match self.inbox.park() {
                    Park::Asleep => break,
                    Park::Drained if !vitals.is_killed() => return ended(StopReason::Normal),
                    // Each try counts against the batch, so a stalled sender costs no more than that.
                    Park::Drained | Park::Busy => continue,
                }
            };
            budget.made_progress();
            drop(budget);
            let Some((mode, message)) = self.begin_turn(envelope) else { continue };
            match mode {
                Mode::Async => return Poll::Ready(Next::Async(message)),
                Mode::Blocking => return Poll::Ready(Next::Blocking(message)),
                Mode::Sync => {}
            }
            let state = self.state.as_mut().expect("the actor has state");
            let turn = || A::run_sync(state, message, &self.cx, &mut self.turn);
            let outcome = run_guarded(&self.cx.vitals, turn).map_err(Interruption::Failed);
            if let Err(interruption) = self.end_turn(outcome) {
                return Poll::Ready(Next::Interrupted(interruption));
            }
        }
        self.batch.end();
        Poll::Pending
    }

    /// `None` if the message is skipped.
    #[inline]
    fn begin_turn(&mut self, envelope: Envelope<A>) -> Option<(Mode, A::Message)> {
        let index = A::handler_index(&envelope.message);
        let handler = &A::HANDLERS[index];
        self.cx.vitals.begin(Work::handler(index));
        if !envelope.reply.begin(handler.skip_abandoned) {
            envelope.into_dead_letter(&self.cx.vitals, Fault::not_run(ErrorKind::Dropped));
            return None;
        }
        self.turn.reply = envelope.reply;
        self.batch.in_turn = true;
        Some((handler.mode, envelope.message))
    }

    async fn blocking_turn(&mut self, message: A::Message) -> Result<(), Interruption> {
        let run = |state: &mut A, cx: &Context<A>, turn: &mut Turn| {
            A::run_sync(state, message, cx, turn);
        };
        let turn = std::mem::take(&mut self.turn);
        let outcome = self.run_blocking(turn, run).await.and_then(|(turn, outcome)| {
            self.turn = turn;
            Ok(outcome?)
        });
        self.end_turn(outcome)
    }

    /// Answers the asker. Counts first, so that an asker who reads the stats finds its own turn.
    #[inline]
    fn end_turn(&mut self, outcome: Result<(), Interruption>) -> Result<(), Interruption> {
        self.batch.in_turn = false;
        self.cx.vitals.count_handled();
        if outcome.is_ok() && self.turn.unheard.is_none() {
            std::mem::take(&mut self.turn.reply).release();
            return Ok(());
        }
        Err(self.end_failed_turn(outcome.err()))
    }

    #[cold]
    fn end_failed_turn(&mut self, interruption: Option<Interruption>) -> Interruption {
        let Turn { reply, unheard } = std::mem::take(&mut self.turn);
        let unheard = unheard.map(|it| Failure::value(self.cx.vitals.doing(), it.text, it.value));
        let interruption = interruption.or(unheard.map(Interruption::Failed));
        let interruption = interruption.expect("the turn failed in one way or the other");
        reply.fail(match &interruption {
            Interruption::Failed(failure) => {
                Fault::maybe_run(ErrorKind::Panicked).because(failure.clone())
            }
            Interruption::Ended(reason) => {
                Fault::maybe_run(ErrorKind::Stopped).because(reason.to_string())
            }
        });
        interruption
    }
}
