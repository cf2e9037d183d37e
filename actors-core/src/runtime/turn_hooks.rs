//! What the turn loop asks of a host between turns. Through these a grain commits and is passivated.

use std::task::{self, Poll};

use super::runner::Runner;
use crate::dispatch::Handlers;

/// What an incarnation has begun and not ended.
#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    /// Reentrant turns.
    pub turns: bool,
    /// Open replies that a caller waits for.
    pub replies: bool,
}

/// Which overlapping turns may start. An incarnation can end only after the last of them, so each step
/// lets fewer start than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum OverlapLimit {
    /// All.
    #[default]
    Open,
    /// Timers' calls wait or are skipped. The incarnation may yet go on.
    PauseTimers,
    /// A feed that makes such a call ends.
    EndFeeds,
    /// And such calls stay in the mailbox, unless a turn has asked them.
    DeferMessages,
}

/// What a host does between the turns of one incarnation.
pub trait TurnHooks<A>: Send {
    /// Ready with whether the incarnation goes on. `in_flight` wakes the task when its result changes.
    fn poll_turn(
        &mut self,
        state: &mut A,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut task::Context<'_>,
    ) -> Poll<bool>;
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
        hooks.poll_turn(state, &|| InFlight { turns: turns > 0, replies: replies() }, task)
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
