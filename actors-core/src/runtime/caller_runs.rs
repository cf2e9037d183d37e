//! The asker's side of `caller_runs`: it runs a turn on its own task, with the state that `lender` lends.
//!
//! It does so only if it finds the mailbox empty while it has the state. Whatever it sent earlier has then
//! been handled, so order holds. Any signal sends it to the queue too, which leaves the task to act on that.

use std::sync::Arc;

use tokio::runtime::{self, Handle};

use super::{
    guarded::run_guarded,
    lender::{Idle, Lender},
    turn::panicked,
};
use crate::{
    Context,
    cell::{ActorCell, Work},
    config::Mode,
    diagnostics::watchdog,
    dispatch::{Destination, Envelope, Handlers, RunsOnCaller, Turn, TypedCell},
    error::CallError,
    mailbox::{Mailbox, MailboxOwner},
    telemetry::{CallMetadata, TurnSpan},
};

/// What the handles of an actor under `caller_runs` lead to.
pub(crate) struct CallerRuns<A: Handlers> {
    pub(crate) cell: Arc<TypedCell<A>>,
    pub(crate) cx: Context<A>,
    pub(crate) lender: Arc<Lender<A>>,
    pub(crate) runtime: runtime::Id,
}

impl<A: Handlers> Destination for CallerRuns<A> {
    type Actor = A;

    #[inline]
    fn cell(&self) -> &ActorCell {
        &*self.cell
    }

    fn shared_cell(&self) -> Arc<ActorCell> {
        self.cell.clone()
    }

    #[inline]
    fn mailbox(&self) -> Option<&Mailbox<Envelope<A>>> {
        Some(self.cell.own_mailbox())
    }

    fn caller_runs(&self) -> Option<&dyn RunsOnCaller<A>> {
        Some(self)
    }
}

impl<A: Handlers> RunsOnCaller<A> for CallerRuns<A> {
    fn try_run(
        &self,
        message: &mut Option<A::Message>,
        turn: &mut Turn,
    ) -> Option<Result<(), CallError>> {
        let (cell, index) = (self.cell(), A::handler_index(message.as_ref()?));
        let handler = &A::HANDLERS[index];
        // What the handler spawns or opens belongs to the current runtime, so that must be the actor's.
        if handler.mode != Mode::Sync
            || handler.opens_reply
            || !Handle::try_current().is_ok_and(|runtime| runtime.id() == self.runtime)
        {
            return None;
        }
        let metadata = CallMetadata::is_wanted(true).then(|| CallMetadata::capture(true, None));
        let run = |idle: &mut Idle<A>| {
            let is_idle =
                idle.failure.is_none() && !cell.has_signal() && self.cell.own_mailbox().is_idle();
            let message = message.take_if(|_| is_idle)?;
            Some(watchdog::run_watched(&self.cx.cell, None, || {
                turn.turn_id = Some(cell.begin(Work::handler(index)));
                let span = metadata.and_then(|metadata| {
                    TurnSpan::begin(cell.actor_type(), cell.name(), index, metadata, true, None)
                });
                self.run_turn(idle, message, turn, span)
            }))
        };
        let outcome = self.lender.loan.borrow(run, || self.lender.after_recall(cell))?;
        // The turn may have started a feed, which wakes nobody.
        if outcome.is_err() || cell.has_signal() {
            cell.wake();
        }
        Some(outcome)
    }
}

impl<A: Handlers> CallerRuns<A> {
    #[inline]
    fn run_turn(
        &self,
        idle: &mut Idle<A>,
        message: A::Message,
        turn: &mut Turn,
        span: Option<Box<TurnSpan>>,
    ) -> Result<(), CallError> {
        let (cell, _entered) = (self.cell(), TurnSpan::enter(&span));
        let outcome = run_guarded(cell, || A::run_sync(&mut idle.state, message, &self.cx, turn));
        let reply =
            outcome.as_ref().map(|()| ()).map_err(panicked).inspect_err(|_| TurnSpan::fail(&span));
        if let Err(interruption) = turn.end(cell, outcome.map_err(Into::into)) {
            idle.failure = Some(Box::new(interruption));
        }
        cell.begin(Work::IDLE);
        reply
    }
}
