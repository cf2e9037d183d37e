//! Beginning and ending one turn, in whatever mode it runs.

use super::{guarded::Interruption, scheduler::Scheduler};
use crate::{
    Actor, ErrorKind, Failure,
    cell::{ActorCell, ActorHost, Flags, TurnStart, Work, waits::end_turn},
    config::Mode,
    dispatch::{Envelope, Turn},
    error::CallError,
    telemetry::{self, TurnSpan},
};

impl Turn {
    /// `None` if the message becomes a dead letter instead.
    #[inline(always)]
    pub(super) fn begin<A: Actor>(
        &mut self,
        cell: &ActorCell,
        envelope: Envelope<A>,
    ) -> Option<(Mode, A::Message)> {
        let handler = envelope.handler();
        let turn_id = cell.begin(Work::handler(A::handler_index(&envelope.message)));
        if handler.opens_reply && cell.has_no_room_for(&envelope.reply) {
            let error =
                CallError::not_run(ErrorKind::Full).because("`max_in_flight` replies are open");
            envelope.into_dead_letter(cell, error);
            return None;
        }
        if !envelope.reply.begin(turn_id, handler.skip_abandoned) {
            // A tick of a reminder that has been changed is no loss.
            if !handler.is_reminder {
                envelope.into_dead_letter(cell, CallError::not_run(ErrorKind::Dropped));
            }
            return None;
        }
        self.turn_id = Some(turn_id);
        // The last turn has left none.
        std::mem::forget(std::mem::replace(&mut self.reply, envelope.reply));
        Some((handler.mode, envelope.message))
    }

    /// As [`Self::begin`], and opens the turn's span and counts it if anybody is looking.
    #[inline]
    pub(super) fn begin_observed<A: Actor>(
        &mut self,
        cell: &ActorCell,
        mut envelope: Envelope<A>,
        scheduler: &Scheduler<A>,
    ) -> Option<(Mode, A::Message)> {
        if let Some(host) = cell.host() {
            return self.begin_hosted(cell, envelope, scheduler, host);
        }
        if !telemetry::is_on() {
            return self.begin(cell, envelope);
        }
        let (metadata, handler) =
            (envelope.reply.take_origin(), A::handler_index(&envelope.message));
        let begun = self.begin(cell, envelope)?;
        self.span = TurnSpan::begin(cell, handler, metadata, self.reply.is_ask(), None);
        Some(begun)
    }

    /// A host may give the turn a cause, whether or not anybody is looking.
    #[inline(never)]
    fn begin_hosted<A: Actor>(
        &mut self,
        cell: &ActorCell,
        mut envelope: Envelope<A>,
        scheduler: &Scheduler<A>,
        host: &dyn ActorHost,
    ) -> Option<(Mode, A::Message)> {
        let (tracks, handler) = (host.tracks_call_chains(), A::handler_index(&envelope.message));
        let is_observed = tracks || telemetry::is_on();
        let mut metadata = is_observed.then(|| envelope.reply.take_origin()).flatten();
        let begun = self.begin(cell, envelope)?;
        cell.count_begun();
        if is_observed {
            let call_chain = tracks.then(|| {
                host.call_chain_of(TurnStart {
                    handler: A::HANDLERS[handler].name,
                    carried: metadata.as_mut().and_then(|metadata| metadata.call_chain.take()),
                    is_from_feed: scheduler
                        .extras
                        .as_ref()
                        .is_some_and(|extras| extras.source.is_some()),
                    has_more_messages: cell.mailbox().depth() > 0,
                })
            });
            self.span = TurnSpan::begin(cell, handler, metadata, self.reply.is_ask(), call_chain);
        }
        Some(begun)
    }

    /// Counts the turn before it answers, so that an asker who reads the stats finds its own turn.
    #[inline]
    fn count(&mut self, cell: &ActorCell) {
        if let Some(turn_id) = self.turn_id.take() {
            cell.count_handled();
            end_turn(cell, turn_id);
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
        let Self { reply, unhandled, .. } = std::mem::take(self);
        let unhandled =
            unhandled.map(|it| Failure::value(cell.current_handler(), it.text, it.value));
        let interruption = interruption.or(unhandled.map(Interruption::Unhandled));
        let interruption = interruption.expect("the turn failed in one way or the other");
        match &interruption {
            Interruption::Failed(failure) => {
                let error = CallError::maybe_run(ErrorKind::Panicked).because(failure.clone());
                if cell.lower(Flags::ORPHANS) {
                    cell.cold().replies.fail_orphans(&error);
                }
                reply.fail(error);
            }
            Interruption::Ended(_) if cell.flags().has(Flags::RESTARTING) => {
                reply.fail(cell.in_flight_error())
            }
            Interruption::Ended(reason) => {
                reply.fail(CallError::maybe_run(ErrorKind::Stopped).because(reason.to_string()));
            }
            Interruption::Unhandled(_) => {}
        }
        interruption
    }

    /// Ends a turn that was dropped with its state, if there is one.
    pub(super) fn abandon(&mut self, cell: &ActorCell) {
        self.count(cell);
        if self.reply.is_ask() {
            std::mem::take(&mut self.reply).fail(cell.in_flight_error());
        }
    }
}
