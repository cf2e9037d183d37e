//! The steps of an actor's life, for a host that takes them itself.

use std::fmt;

use futures::future::BoxFuture;

use super::{
    guarded::Guarded,
    runner::{Runner, launch},
    turn_hooks::TurnHooks,
};
use crate::{
    Actor, Context, Failure, StopReason,
    cell::{Flags, Work},
    dispatch::{CellRef, Envelope},
    error::{BoxError, CallError, contain},
};

/// Everything that a hosted actor's task owns. Dropping it ends the actor.
pub struct HostedActor<A: Actor>(pub(crate) Runner<A>);

impl<A: Actor> HostedActor<A> {
    /// Spawns the task, which `live` then directs.
    pub fn launch<F: Future<Output = ()> + Send + 'static>(self, live: impl FnOnce(Self) -> F) {
        launch(self.0.cx.cell.clone(), live(self));
    }

    /// Its signals.
    pub fn cell_ref(&self) -> CellRef {
        CellRef::of(&self.0.cx.cell)
    }

    /// The state, between its start and [`Self::drop_state`].
    pub fn state(&mut self) -> Option<&mut A> {
        self.0.state.as_mut()
    }

    /// Waits for something that a state needs. `None` if the state is aborted first.
    pub async fn wait_for<T: Send>(
        &mut self,
        needed: BoxFuture<'_, T>,
    ) -> Option<Result<T, Failure>> {
        let runner = &mut self.0;
        runner.set_wakers().await;
        runner.cx.cell.begin(Work::FACTORY);
        Guarded::new(needed, &runner.cx.cell, &mut runner.scheduler)
            .await
            .map_or_else(|interruption| interruption.into_failure().map(Err), |it| Some(Ok(it)))
    }

    /// Builds a state and runs its `#[on_start]`.
    ///
    /// # Errors
    ///
    /// `StartFailed`, or `Killed` if the state is aborted first.
    pub async fn start(
        &mut self,
        build: impl FnOnce(&Context<A>) -> Result<A, BoxError>,
    ) -> Result<(), StopReason> {
        let runner = &mut self.0;
        let built = contain("factory", || build(&runner.cx))
            .and_then(|built| built.map_err(|error| Failure::error("factory", error)));
        runner.state = Some(built.map_err(|failure| runner.failed_start(failure.into()))?);
        if A::ON_START.is_some() {
            runner
                .run_on_start()
                .await
                .map_err(|interruption| runner.failed_start(interruption))?;
        }
        runner.cx.cell.announce_start();
        Ok(())
    }

    /// Runs turns until `hooks` ends the state (`Normal`), it fails, or it is aborted (`Killed`).
    /// Unless `mailbox_first`, a feed that is ready has the first.
    pub async fn run_turns(
        &mut self,
        hooks: Box<dyn TurnHooks<A>>,
        mailbox_first: bool,
    ) -> StopReason {
        let extras = self.0.scheduler.extras();
        (extras.hooks, extras.mailbox_goes_next) = (Some(hooks), mailbox_first);
        self.0.run_turns().await.0
    }

    /// Ends the state's feeds, overlapping turns and children.
    pub async fn end_feeds(&mut self) {
        self.0.shut_down(StopReason::Normal, false).await;
    }

    /// Runs `#[on_stop]`.
    pub async fn run_on_stop(&mut self) -> StopReason {
        self.0.shut_down(StopReason::Normal, true).await
    }

    /// Drops the state, and fails the replies that it left open.
    pub fn drop_state(&mut self) {
        self.0.drop_state(StopReason::Normal);
    }

    /// The oldest message in the mailbox or its line, unless its sender is still writing it.
    pub fn take_message(&mut self) -> Option<Envelope<A>> {
        self.0.cx.cell.mailbox().admit();
        self.0.scheduler.inbox.pop()
    }

    /// Makes a dead letter of a message from [`Self::take_message`].
    pub fn refuse(&self, envelope: Envelope<A>, error: CallError) {
        envelope.into_dead_letter(&self.0.cx.cell, error);
    }

    /// Forgets what was asked of the last state, and takes a new id for the next.
    pub fn next_incarnation(&mut self, after_failure: bool) {
        let cell = &self.0.cx.cell;
        cell.clear_requests();
        if !cell.host().is_some_and(|host| host.is_stopping()) {
            cell.lower(Flags::TOLD_TO_STOP);
        }
        if after_failure {
            cell.count_restart();
        }
        cell.renew_id();
    }

    /// Closes the mailbox, and makes dead letters of what is in it.
    pub fn end(&mut self) {
        self.0.end(StopReason::Normal);
    }
}

impl<A: Actor> fmt::Debug for HostedActor<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostedActor").field(&self.0.cx.cell).finish()
    }
}
