//! The steps of an actor's life, for a host that takes them itself.

use std::{
    fmt,
    task::{self, Poll},
};

use futures::future::BoxFuture;

use super::{Life, guarded::Guarded, launch};
use crate::{
    Actor, Context, Failure, StopReason,
    error::Fault,
    failure::contain,
    resident::{Pulse, Steward, Unfinished},
    route::Envelope,
    vitals::{Flag, Work},
};

/// Everything that a hosted actor's task owns. Dropping it ends the actor.
pub struct Resident<A: Actor>(pub(crate) Life<A>);

impl<A: Actor> Resident<A> {
    /// Spawns the task, which `live` then directs.
    pub fn launch<F: Future<Output = ()> + Send + 'static>(self, live: impl FnOnce(Self) -> F) {
        launch(self.0.cx.vitals.clone(), live(self));
    }

    /// Its signals.
    pub fn pulse(&self) -> Pulse {
        Pulse::of(&self.0.cx.vitals)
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
        let life = &mut self.0;
        life.set_wakers().await;
        life.cx.vitals.begin(Work::FACTORY);
        Guarded::new(needed, &life.cx.vitals, &mut life.desk)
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
        build: impl FnOnce(&Context<A>) -> Result<A, crate::BoxError>,
    ) -> Result<(), StopReason> {
        let life = &mut self.0;
        let built = contain("factory", || build(&life.cx))
            .and_then(|built| built.map_err(|error| Failure::error("factory", error)));
        life.state = Some(built.map_err(|failure| life.failed_start(failure.into()))?);
        if A::ON_START.is_some() {
            life.run_on_start().await.map_err(|interruption| life.failed_start(interruption))?;
        }
        life.cx.vitals.announce_start();
        Ok(())
    }

    /// Runs turns until `steward` ends the state (`Normal`), it fails, or it is aborted (`Killed`).
    /// Unless `mail_first`, a feed that is ready has the first.
    pub async fn serve(&mut self, steward: Box<dyn Steward<A>>, mail_first: bool) -> StopReason {
        let extras = self.0.desk.extras();
        (extras.steward, extras.mailbox_goes_next) = (Some(steward), mail_first);
        self.0.serve().await.0
    }

    /// Ends the state's feeds, overlapping turns and children.
    pub async fn end_feeds(&mut self) {
        self.0.wind_up(StopReason::Normal, false).await;
    }

    /// Runs `#[on_stop]`.
    pub async fn run_on_stop(&mut self) -> StopReason {
        self.0.wind_up(StopReason::Normal, true).await
    }

    /// Drops the state, and fails the replies that it left open.
    pub fn drop_state(&mut self) {
        self.0.drop_state(StopReason::Normal);
    }

    /// The oldest message in the mailbox or its line, unless its sender is still writing it.
    pub fn take_mail(&mut self) -> Option<Envelope<A>> {
        self.0.cx.vitals.door().admit();
        self.0.desk.inbox.pop()
    }

    /// Makes a dead letter of a message from [`Self::take_mail`].
    pub fn refuse(&self, envelope: Envelope<A>, fault: Fault) {
        envelope.into_dead_letter(&self.0.cx.vitals, fault);
    }

    /// Forgets what was asked of the last state, and takes a new id for the next.
    pub fn renew(&mut self, after_failure: bool) {
        let vitals = &self.0.cx.vitals;
        vitals.clear_orders();
        if !vitals.residence().is_some_and(|host| host.is_leaving()) {
            vitals.lower(Flag::TOLD_TO_STOP);
        }
        if after_failure {
            vitals.count_restart();
        }
        vitals.renew_id();
    }

    /// Closes the mailbox, and makes dead letters of what is in it.
    pub fn end(&mut self) {
        self.0.end(StopReason::Normal);
    }
}

impl<A: Actor> fmt::Debug for Resident<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resident").field(&self.0.cx.vitals).finish()
    }
}

impl<A: Actor> Life<A> {
    /// Ready with whether the state goes on.
    pub(super) fn poll_steward(&mut self, task: &mut task::Context<'_>) -> Poll<bool> {
        let Some(extras) = &mut self.desk.extras else { return Poll::Ready(true) };
        extras.source = None;
        let (vitals, waker, turns) = (&self.cx.vitals, task.waker(), extras.reentrant_turns());
        let (Some(steward), Some(state)) = (&mut extras.steward, &mut self.state) else {
            return Poll::Ready(true);
        };
        let replies = || vitals.rare().replies.poll_settled(waker).is_pending();
        steward.poll_turn(state, &|| Unfinished { turns: turns > 0, replies: replies() }, task)
    }

    #[inline]
    pub(super) fn tell_steward(&mut self, tell: impl FnOnce(&mut dyn Steward<A>, &mut A)) {
        if let Some(steward) = self.desk.extras.as_mut().and_then(|it| it.steward.as_deref_mut())
            && let Some(state) = &mut self.state
        {
            tell(steward, state);
        }
    }
}
