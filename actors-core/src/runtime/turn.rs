//! Beginning and ending one turn, in whatever mode it runs.

use super::{guarded::Interruption, scheduler::Scheduler};
use crate::{
    ErrorKind, Failure,
    cell::{ActorCell, ActorHost, TurnStart, Work},
    config::Mode,
    dispatch::{Envelope, Handlers, Turn},
    error::CallError,
    telemetry::{self, TurnSpan},
};

/// What the asker of a turn that has failed gets.
fn panicked(failure: &Failure) -> CallError {
    CallError::maybe_run(ErrorKind::Panicked).because(failure.clone())
}

impl Turn {
    /// `None` if the message becomes a dead letter instead.
    #[inline(always)]
    pub(super) fn begin<A: Handlers>(
        &mut self,
        cell: &ActorCell,
        envelope: Envelope<A>,
    ) -> Option<(Mode, A::Message)> {
        let handler = envelope.handler();
        let turn_id = cell.begin(Work::handler(A::handler_index(&envelope.message)));
        if handler.opens_reply && cell.has_no_room_for(envelope.header.channel()) {
            let error =
                CallError::not_run(ErrorKind::Full).because("`max_in_flight` replies are open");
            envelope.into_dead_letter(cell, error);
            return None;
        }
        let (message, reply) = (envelope.message, envelope.header.into_reply());
        if !reply.begin(turn_id, handler.skip_abandoned) {
            // A tick of a reminder that has been changed is no loss.
            if !handler.is_reminder {
                Envelope::<A>::new(message, reply)
                    .into_dead_letter(cell, CallError::not_run(ErrorKind::Dropped));
            }
            return None;
        }
        self.turn_id = Some(turn_id);
        // The last turn has left none.
        std::mem::forget(std::mem::replace(&mut self.reply, reply));
        Some((handler.mode, message))
    }

    /// As [`Self::begin`], and also tells the actor's host and opens the turn's span, if it has those.
    #[inline]
    pub(super) fn begin_observed<A: Handlers>(
        &mut self,
        cell: &ActorCell,
        envelope: Envelope<A>,
        scheduler: &Scheduler<A>,
    ) -> Option<(Mode, A::Message)> {
        let tracker = cell.host().filter(|host| host.tracks_call_chains());
        if tracker.is_some() || telemetry::is_on() {
            return self.begin_in_span(cell, envelope, scheduler, tracker);
        }
        let begun = self.begin(cell, envelope)?;
        cell.count_begun();
        Some(begun)
    }

    #[inline(never)]
    fn begin_in_span<A: Handlers>(
        &mut self,
        cell: &ActorCell,
        envelope: Envelope<A>,
        scheduler: &Scheduler<A>,
        tracker: Option<&dyn ActorHost>,
    ) -> Option<(Mode, A::Message)> {
        let index = A::handler_index(&envelope.message);
        let (reply, mut metadata) = envelope.header.into_parts();
        let mut envelope = Envelope::<A>::new(envelope.message, reply);
        if let Some(slot) = metadata.as_mut().and_then(|metadata| metadata.return_slot.take()) {
            envelope.header = envelope.header.with_return_slot(slot);
        }
        let begun = self.begin(cell, envelope)?;
        cell.count_begun();
        cell.record_turn(A::HANDLERS[index].name);
        let call_chain = tracker.map(|host| {
            host.call_chain_of(TurnStart {
                handler: A::HANDLERS[index].name,
                carried: metadata.as_mut().and_then(|metadata| metadata.call_chain.take()),
                is_from_feed: scheduler
                    .extras
                    .as_ref()
                    .is_some_and(|extras| extras.source.is_some()),
                has_more_messages: cell.mailbox().depth() > 0,
            })
        });
        let (actor_type, is_ask) = (cell.actor_type(), self.reply.is_ask());
        self.span = TurnSpan::begin(actor_type, cell.name(), index, metadata, is_ask, call_chain);
        Some(begun)
    }

    /// Counts the turn before it answers, so that an asker who reads the stats finds its own turn.
    #[inline]
    pub(super) fn count(&mut self, cell: &ActorCell) {
        if let Some(turn_id) = self.turn_id.take() {
            cell.count_handled();
            cell.end_waits_of(turn_id);
        }
    }

    #[inline(always)]
    pub(super) fn end(
        &mut self,
        cell: &ActorCell,
        outcome: Result<(), Interruption>,
    ) -> Result<(), Interruption> {
        self.count(cell);
        if outcome.is_ok() && self.unhandled.is_none() {
            if self.reply.is_ask() {
                cell.release(std::mem::take(&mut self.reply));
            }
            return Ok(());
        }
        Err(self.end_with_failure(cell, outcome.err()))
    }

    /// As [`Self::end`], where the actor may have a host.
    #[inline(always)]
    pub(super) fn end_hosted(
        &mut self,
        cell: &ActorCell,
        outcome: Result<(), Interruption>,
    ) -> Result<(), Interruption> {
        self.end(cell, outcome).inspect(|()| cell.complete_step())
    }

    #[cold]
    fn end_with_failure(
        &mut self,
        cell: &ActorCell,
        interruption: Option<Interruption>,
    ) -> Interruption {
        let (reply, unhandled) = (std::mem::take(&mut self.reply), self.unhandled.take());
        self.span = None;
        let unhandled =
            unhandled.map(|error| Failure::value(cell.current_handler(), error.text, error.value));
        let interruption = interruption.or(unhandled.map(Interruption::Unhandled));
        let interruption = interruption.expect("the turn failed in one way or the other");
        match &interruption {
            Interruption::Failed(failure) => {
                let error = panicked(failure);
                cell.fail_orphans(|| error.clone());
                reply.fail(error);
            }
            Interruption::Ended(_) if cell.is_restarting() => reply.fail(cell.in_flight_error()),
            Interruption::Ended(reason) => {
                reply.fail(CallError::maybe_run(ErrorKind::Stopped).because(reason.to_string()));
            }
            Interruption::Unhandled(_) => {}
        }
        interruption
    }

    /// Ends a turn that was dropped with its incarnation, if there is one.
    pub(super) fn abandon(&mut self, cell: &ActorCell) {
        self.count(cell);
        if self.reply.is_ask() {
            std::mem::take(&mut self.reply).fail(cell.in_flight_error());
        }
    }
}
