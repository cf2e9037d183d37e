//! The asker's side of `caller_runs`: it runs a turn on its own task, with the state that `lender` lends.
//!
//! It does so only if it finds the mailbox empty while it has the state. Whatever it sent earlier has then
//! been handled, so order holds. Any signal sends it to the queue too, which leaves the task to act on that.

use std::sync::Arc;

use tokio::runtime::{self, Handle};

use super::{
    guarded::run_guarded,
    lender::{Idle, Lender, UnfinishedTurn},
};
use crate::{
    Context, Failure,
    cell::{ActorCell, Work, reply_channel::ReplyTo},
    config::Mode,
    diagnostics::watchdog,
    dispatch::{Destination, Envelope, Handlers, RunsOnCaller, Turn, TypedCell},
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
        open_channel: &mut dyn FnMut(&mut Turn) -> ReplyTo,
    ) -> bool {
        let Some(index) = message.as_ref().map(A::handler_index) else { return false };
        let handler = &A::HANDLERS[index];
        // What the handler spawns or opens belongs to the current runtime, so that must be the actor's.
        if handler.mode != Mode::Sync
            || handler.opens_reply
            || !Handle::try_current().is_ok_and(|runtime| runtime.id() == self.runtime)
        {
            return false;
        }
        // In place, since it is large and nearly always empty.
        let mut metadata = None;
        if CallMetadata::is_wanted(true) {
            metadata = Some(CallMetadata::capture(true, None));
        }
        let cell = self.cell();
        let run = |idle: &mut Idle<A>| {
            let is_idle = idle.unfinished.is_none()
                && !cell.has_signal()
                && self.cell.own_mailbox().is_idle();
            let message = message.take_if(|_| is_idle)?;
            watchdog::run_watched(&self.cx.cell, None, || {
                turn.turn_id = Some(cell.begin(Work::handler(index)));
                cell.record_turn(A::HANDLERS[index].name);
                let handle = || A::run_sync(&mut idle.state, message, &self.cx, turn);
                let outcome = match &mut metadata {
                    None => run_guarded(cell, handle),
                    Some(metadata) => run_in_span(cell, index, metadata.take(), handle),
                };
                if outcome.is_ok() && !cell.is_exit_requested() {
                    turn.count(cell);
                    cell.begin(Work::IDLE);
                } else {
                    idle.unfinished = Some(UnfinishedTurn::new(open_channel(turn), turn, outcome));
                }
            });
            Some(idle.unfinished.is_some())
        };
        let Some(is_unfinished) = self.lender.loan.borrow(run, || self.lender.after_recall(cell))
        else {
            return false;
        };
        // The turn may have started a feed, which wakes nobody.
        if is_unfinished || cell.has_signal() {
            cell.wake();
        }
        true
    }
}

#[inline(never)]
fn run_in_span(
    cell: &ActorCell,
    index: usize,
    metadata: Option<CallMetadata>,
    handle: impl FnOnce(),
) -> Result<(), Failure> {
    let span = TurnSpan::begin(cell.actor_type(), cell.name(), index, metadata, true, None);
    let _entered = TurnSpan::enter(&span);
    run_guarded(cell, handle).inspect_err(|_| TurnSpan::fail(&span))
}
