//! The host of a supervised actor: its factory, and its wait between two states.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use futures::future::BoxFuture;
use tokio::time::Instant;

use super::{link::ChildLink, pool::assemble_pool};
use crate::{
    Actor, ActorRef, Failure, StopReason, Supervised,
    actor::{Factory, spawn},
    cell::{ActorCell, Flags, event},
    config::{Policy, RateLimit, RestartMode},
    runtime::{Host, Runner, launch},
    sys::clock,
};

pub(super) struct Restarter<A> {
    factory: Factory<A>,
    mode: RestartMode,
    /// Decides if there is no supervisor, until the first start has succeeded, and while stopping.
    policy: Policy,
    link: Option<Arc<ChildLink>>,
    has_started: bool,
    /// A copy of the supervisor's limit, so that failed first starts cost no sibling a restart.
    first_starts: Option<RateLimit>,
}

impl<A: Actor> Restarter<A> {
    pub(super) fn new(
        factory: Factory<A>,
        mode: RestartMode,
        policy: Policy,
        link: Option<Arc<ChildLink>>,
    ) -> Self {
        Self { factory, mode, policy, link, has_started: false, first_starts: None }
    }

    /// Counts a failed first start. False if it passes the supervisor's limit.
    fn may_retry_first_start(&mut self) -> bool {
        let limit = self.first_starts.take();
        self.first_starts = limit.or_else(|| self.link.as_ref()?.member()?.unused_limit());
        self.first_starts.as_mut().is_none_or(|limit| limit.admit(Instant::now()))
    }

    async fn wait(&mut self, cell: &ActorCell, last: Option<StopReason>) -> Result<(), StopReason> {
        let mailbox = cell.mailbox();
        let mut delay = Duration::ZERO;
        if let Some(reason) = &last {
            // A stopping actor restarts only for the sake of its queue, and not if that just failed.
            let pointless = mailbox.is_closed()
                && (mailbox.depth() == 0 || matches!(reason, StopReason::StartFailed(_)));
            if pointless || !self.mode.restarts_after(reason) {
                return Err(final_reason(reason));
            }
            match self.link.as_ref().filter(|_| self.has_started && !mailbox.is_closed()) {
                Some(link) => link.report_exit(reason),
                None => delay = self.policy.delay_after(reason).ok_or_else(|| reason.clone())?,
            }
            if matches!(reason, StopReason::StartFailed(_))
                && !self.has_started
                && !self.may_retry_first_start()
            {
                return Err(reason.clone());
            }
            event!(info, cell, reason = reason.to_string(), "actor restarting");
        }
        let mut released = pin!(async {
            pause(delay).await;
            match &self.link {
                Some(link) => link.released(|| cell.clear_requests()).await,
                None => Ok(()),
            }
        });
        // A stop cuts the wait short. `ActorCell::stop` wakes the task for that.
        let outcome = poll_fn(|task| match released.as_mut().poll(task) {
            Poll::Pending if mailbox.is_closed() => Poll::Ready(None),
            polled => polled.map(Some),
        });
        match outcome.await {
            Some(released) if self.link.is_some() => return released,
            None if mailbox.depth() == 0 => return Err(StopReason::Normal),
            _ => cell.clear_requests(),
        }
        Ok(())
    }
}

/// A restart that was called off is a normal stop.
fn final_reason(reason: &StopReason) -> StopReason {
    match reason {
        StopReason::Restarting => StopReason::Normal,
        other => other.clone(),
    }
}

/// Yields even without a delay, so that an actor that always fails cannot hog its thread.
pub(super) async fn pause(delay: Duration) {
    match delay.is_zero() {
        true => tokio::task::coop::consume_budget().await,
        false => clock::until(clock::later(Instant::now(), delay)).await,
    }
}

impl<A: Actor> Host<A> for Restarter<A> {
    fn rest<'a>(
        &'a mut self,
        cell: &'a ActorCell,
        last: Option<StopReason>,
    ) -> BoxFuture<'a, Result<(), StopReason>> {
        Box::pin(self.wait(cell, last))
    }

    fn build(&mut self) -> BoxFuture<'_, Result<A, Failure>> {
        let factory = &self.factory;
        Box::pin(async { factory().await.map_err(|error| Failure::error("factory", error)) })
    }

    fn started(&mut self) {
        self.has_started = true;
        self.link.iter().for_each(|link| link.report_started());
    }
}

impl<A> Drop for Restarter<A> {
    fn drop(&mut self) {
        self.link.iter().for_each(|link| link.report_ended());
    }
}

impl<A: Actor> Supervised<A> {
    /// Starts it without a supervisor above it.
    ///
    /// # Panics
    ///
    /// As for [`Actor::spawn_with`].
    #[track_caller]
    #[must_use = "an actor stops when its last handle is dropped"]
    pub fn spawn(self) -> A::Handle {
        let (actor, runners) = self.assemble();
        runners.into_iter().for_each(|runner| self.launch(runner, None));
        actor.into()
    }

    #[track_caller]
    pub(super) fn assemble(&self) -> (ActorRef<A>, Vec<Runner<A>>) {
        match self.workers {
            Some(size) => assemble_pool(&self.options, size),
            None => {
                let (actor, runner) = spawn::assemble(&self.options);
                (actor, vec![runner])
            }
        }
    }

    pub(super) fn launch(&self, mut runner: Runner<A>, link: Option<Arc<ChildLink>>) {
        if self.mode == RestartMode::Permanent {
            runner.cx.cell.raise(Flags::LEAVES_MAILBOX_OPEN);
        }
        let factory = Arc::clone(&self.factory);
        let mut keeper = Restarter::new(factory, self.mode, self.policy.clone(), link);
        launch(Arc::clone(&runner.cx.cell), async move { runner.live_hosted(&mut keeper).await });
    }
}
