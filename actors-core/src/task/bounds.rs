//! Beginning and ending one turn, in whatever mode it runs.

use super::{desk::Desk, guarded::Interruption};
use crate::{
    Actor, ErrorKind, Failure, deadlock,
    dispatch::Mode,
    error::Fault,
    observe::{self, Watch},
    resident::{Residence, TurnStart},
    route::Envelope,
    turn::Turn,
    vitals::{Flag, Vitals, Work},
};

impl Turn {
    /// `None` if the message becomes a dead letter instead.
    #[inline(always)]
    pub(super) fn begin<A: Actor>(
        &mut self,
        vitals: &Vitals,
        envelope: Envelope<A>,
    ) -> Option<(Mode, A::Message)> {
        let handler = envelope.handler();
        let activity = vitals.begin(Work::handler(A::handler_index(&envelope.message)));
        if handler.opens_reply && vitals.has_no_room_for(&envelope.reply) {
            let fault = Fault::not_run(ErrorKind::Full).because("`max_in_flight` replies are open");
            envelope.into_dead_letter(vitals, fault);
            return None;
        }
        if !envelope.reply.begin(activity, handler.skip_abandoned) {
            // A tick of a reminder that has been changed is no loss.
            if !handler.is_reminder {
                envelope.into_dead_letter(vitals, Fault::not_run(ErrorKind::Dropped));
            }
            return None;
        }
        self.activity = Some(activity);
        // The last turn has left none.
        std::mem::forget(std::mem::replace(&mut self.reply, envelope.reply));
        Some((handler.mode, envelope.message))
    }

    /// As [`Self::begin`], and opens the turn's span and counts it if anybody is looking.
    #[inline]
    pub(super) fn begin_observed<A: Actor>(
        &mut self,
        vitals: &Vitals,
        mut envelope: Envelope<A>,
        desk: &Desk<A>,
    ) -> Option<(Mode, A::Message)> {
        if let Some(host) = vitals.residence() {
            return self.begin_hosted(vitals, envelope, desk, host);
        }
        if !observe::is_on() {
            return self.begin(vitals, envelope);
        }
        let (origin, handler) = (envelope.reply.take_origin(), A::handler_index(&envelope.message));
        let begun = self.begin(vitals, envelope)?;
        self.watch = Watch::begin(vitals, handler, origin, self.reply.is_ask(), None);
        Some(begun)
    }

    /// A host may give the turn a cause, whether or not anybody is looking.
    #[inline(never)]
    fn begin_hosted<A: Actor>(
        &mut self,
        vitals: &Vitals,
        mut envelope: Envelope<A>,
        desk: &Desk<A>,
        host: &dyn Residence,
    ) -> Option<(Mode, A::Message)> {
        let (follows, handler) = (host.follows_causes(), A::handler_index(&envelope.message));
        let is_watched = follows || observe::is_on();
        let mut origin = is_watched.then(|| envelope.reply.take_origin()).flatten();
        let begun = self.begin(vitals, envelope)?;
        vitals.count_begun();
        if is_watched {
            let cause = follows.then(|| {
                host.cause_of(TurnStart {
                    handler: A::HANDLERS[handler].name,
                    carried: origin.as_mut().and_then(|origin| origin.cause.take()),
                    is_fed: desk.extras.as_ref().is_some_and(|extras| extras.source.is_some()),
                    has_more_mail: vitals.door().depth() > 0,
                })
            });
            self.watch = Watch::begin(vitals, handler, origin, self.reply.is_ask(), cause);
        }
        Some(begun)
    }

    /// Counts the turn before it answers, so that an asker who reads the stats finds its own turn.
    #[inline]
    fn count(&mut self, vitals: &Vitals) {
        if let Some(activity) = self.activity.take() {
            vitals.count_handled();
            deadlock::end_turn(vitals, activity);
        }
    }

    #[inline(always)]
    pub(super) fn end(
        &mut self,
        vitals: &Vitals,
        outcome: Result<(), Interruption>,
    ) -> Result<(), Interruption> {
        self.count(vitals);
        if outcome.is_ok() && self.unheard.is_none() {
            if self.reply.is_ask() {
                vitals.release(std::mem::take(&mut self.reply));
            }
            return Ok(());
        }
        Err(self.end_badly(vitals, outcome.err()))
    }

    /// As [`Self::end`], where the actor may have a host.
    #[inline(always)]
    pub(super) fn end_hosted(
        &mut self,
        vitals: &Vitals,
        outcome: Result<(), Interruption>,
    ) -> Result<(), Interruption> {
        self.end(vitals, outcome).inspect(|()| vitals.end_step())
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
