//! What a host's [`Lifecycle`](super::Lifecycle) can do with its runner.

use futures::future::BoxFuture;

use super::{guarded::Guarded, runner::Runner, turn_hooks::TurnHooks};
use crate::{
    Failure,
    cell::Work,
    dispatch::{CellRef, Envelope, Handlers},
    error::CallError,
};

impl<A: Handlers> Runner<A> {
    /// Its signals.
    pub fn cell_ref(&self) -> CellRef {
        CellRef::of(self.cx.cell.clone())
    }

    /// The state, between its start and [`Self::drop_state`].
    pub fn state(&mut self) -> Option<&mut A> {
        self.state.as_mut()
    }

    /// Waits for something that the next incarnation needs. `None` if that is aborted first.
    pub async fn wait_for<T: Send>(
        &mut self,
        needed: BoxFuture<'_, T>,
    ) -> Option<Result<T, Failure>> {
        self.cx.cell.begin(Work::FACTORY);
        Guarded::new(needed, &self.cx.cell, &mut self.scheduler).await.map_or_else(
            |interruption| interruption.into_failure().map(Err),
            |value| Some(Ok(value)),
        )
    }

    /// Sets the hooks of the incarnation that has just started. Unless `mailbox_first`, a feed that is
    /// ready has the first turn.
    pub fn set_hooks(&mut self, hooks: Box<dyn TurnHooks<A>>, mailbox_first: bool) {
        let extras = self.scheduler.extras();
        (extras.hooks, extras.mailbox_goes_next) = (Some(hooks), mailbox_first);
    }

    /// The oldest message in the mailbox or its wait list, unless its sender is still writing it.
    pub fn take_message(&mut self) -> Option<Envelope<A>> {
        self.cx.cell.mailbox().admit();
        self.scheduler.inbox.pop()
    }

    /// Drops the reminders' ticks that were withdrawn while they were queued.
    pub fn drop_withdrawn_ticks(&mut self) {
        let is_withdrawn = |envelope: &Envelope<A>| {
            envelope.handler().is_reminder
                && envelope.header.channel().is_some_and(|it| it.is_abandoned())
        };
        while self.scheduler.inbox.extract(is_withdrawn).is_some() {}
    }

    /// Makes a dead letter of a message from [`Self::take_message`].
    pub fn refuse(&self, envelope: Envelope<A>, error: CallError) {
        envelope.into_dead_letter(&self.cx.cell, error);
    }

    /// Forgets what was asked of the last incarnation, and takes a new id for the next.
    pub fn next_incarnation(&mut self, after_failure: bool) {
        let cell = &self.cx.cell;
        cell.clear_exit_requests();

        if after_failure {
            cell.count_restart();
        }
        cell.renew_id();
    }
}
