//! What the turn loop asks of a host between turns. Through these a grain commits and is passivated.

use std::{
    any::Any,
    task::{self, Poll, Waker},
};

use super::{runner::Runner, scheduler::Extras};
use crate::dispatch::{Envelope, Handlers};

/// What an incarnation has begun and not ended.
#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    /// Reentrant turns.
    pub turns: bool,
    /// Open replies that a caller waits for.
    pub replies: bool,
}

/// Which overlapping turns may start, while a host waits for the last of them to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum OverlapLimit {
    /// All.
    #[default]
    Open,
    /// Timers' calls wait or are skipped. The incarnation may yet go on.
    PauseTimers,
    /// Such calls wait, in their feed or in the mailbox, unless a turn has asked them.
    PauseAll,
    /// A feed that makes such a call ends.
    EndFeeds,
    /// And such calls stay in the mailbox, unless a turn has asked them.
    DeferMessages,
}

/// What follows a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextStep {
    /// The incarnation ends.
    End,
    /// A turn from the mailbox or a feed, once there is one.
    Turn,
    /// Likewise, but the host has a turn of its own too, which alternates with those.
    TurnOrOwn,
    /// The host's own turn.
    Own,
}

/// What a host does between the turns of one incarnation.
pub trait TurnHooks<A: Handlers>: Send {
    /// Ready with what follows. `in_flight` wakes the task when its result changes.
    fn poll_turn(
        &mut self,
        state: &mut A,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut task::Context<'_>,
    ) -> Poll<NextStep>;
    /// Begins the host's own turn. `None` if it has none after all.
    fn own_turn(&mut self) -> Option<Envelope<A>>;
    /// Whether a message in the mailbox that has this attachment can be taken. If not, `task` is
    /// woken when it can.
    fn may_take(&self, attachment: &dyn Any, task: &Waker) -> bool;
    /// Begins the turn of such a message, unless the host answers it instead.
    fn attached_turn(&mut self, envelope: Envelope<A>) -> Option<Envelope<A>>;
    /// A handler has returned an `Err` that no asker takes.
    fn after_error(&mut self);
    /// Whether more interleaved turns may start, which puts off [`Self::poll_turn`].
    fn may_skip_poll(&self) -> bool;
    /// As of the last [`Self::poll_turn`].
    fn overlap_limit(&self) -> OverlapLimit;
    /// A turn is about to keep the state across its awaits. An exclusive async one names its handler.
    fn before_long_turn(&mut self, state: &mut A, handler: Option<usize>);
    /// An exclusive turn or a hook waits.
    fn after_suspension(&mut self);
    /// A failure is about to end the incarnation.
    fn after_failure(&mut self, state: &mut A);
    /// The task is about to give its thread back.
    fn before_yield(&mut self, state: &mut A);
}

impl<A: Handlers> Extras<A> {
    /// The host's own turn, if it has one.
    #[inline]
    pub(super) fn take_host_turn(&mut self) -> Option<Envelope<A>> {
        let envelope = self.hooks.as_mut().filter(|_| self.host_has_turn)?.own_turn();
        (self.host_has_turn, self.host_goes_next) = (false, false);
        envelope
    }
}

impl<A: Handlers> Runner<A> {
    /// Ready with whether the incarnation goes on.
    pub(super) fn poll_hooks(&mut self, task: &mut task::Context<'_>) -> Poll<bool> {
        let Some(extras) = &mut self.scheduler.extras else { return Poll::Ready(true) };
        extras.source = None;
        let (cell, waker, turns) = (&self.cx.cell, task.waker(), extras.reentrant_turns());
        let (Some(hooks), Some(state)) = (&mut extras.hooks, &mut self.state) else {
            return Poll::Ready(true);
        };
        let replies = || cell.cold().replies.poll_drained(waker).is_pending();
        let in_flight = || InFlight { turns: turns > 0, replies: replies() };
        let next = task::ready!(hooks.poll_turn(state, &in_flight, task));
        extras.host_has_turn = matches!(next, NextStep::TurnOrOwn | NextStep::Own);
        extras.host_goes_next |= next == NextStep::Own;
        Poll::Ready(next != NextStep::End)
    }

    #[inline]
    pub(super) fn with_hooks(&mut self, tell: impl FnOnce(&mut dyn TurnHooks<A>, &mut A)) {
        if let Some(hooks) =
            self.scheduler.extras.as_mut().and_then(|extras| extras.hooks.as_deref_mut())
            && let Some(state) = &mut self.state
        {
            tell(hooks, state);
        }
    }
}
