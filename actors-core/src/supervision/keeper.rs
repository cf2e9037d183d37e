//! The host of a supervised actor: its factory, and its wait between two states.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use futures::future::BoxFuture;
use tokio::time::Instant;

use super::{
    leash::Leash,
    policy::{Kind, Policy, RateLimit},
    supervised::Factory,
};
use crate::{
    Actor, Failure, StopReason, feed,
    task::Host,
    vitals::{Vitals, event},
};

pub(super) struct Keeper<A> {
    factory: Factory<A>,
    kind: Kind,
    /// Decides if there is no supervisor, until the first start has succeeded, and while stopping.
    policy: Policy,
    leash: Option<Arc<Leash>>,
    has_started: bool,
    /// A copy of the supervisor's limit, so that failed first starts cost no sibling a restart.
    first_starts: Option<RateLimit>,
}

impl<A: Actor> Keeper<A> {
    pub(super) fn new(
        factory: Factory<A>,
        kind: Kind,
        policy: Policy,
        leash: Option<Arc<Leash>>,
    ) -> Self {
        Self { factory, kind, policy, leash, has_started: false, first_starts: None }
    }

    /// Counts a failed first start. False if it passes the supervisor's limit.
    fn may_retry_first_start(&mut self) -> bool {
        let limit = self.first_starts.take();
        self.first_starts = limit.or_else(|| self.leash.as_ref()?.member()?.unused_limit());
        self.first_starts.as_mut().is_none_or(|limit| limit.admit(Instant::now()))
    }

    async fn wait(&mut self, vitals: &Vitals, last: Option<StopReason>) -> Result<(), StopReason> {
        let door = vitals.door();
        let mut delay = Duration::ZERO;
        if let Some(reason) = &last {
            // A stopping actor restarts only for the sake of its queue, and not if that just failed.
            let pointless = door.is_closed()
                && (door.depth() == 0 || matches!(reason, StopReason::StartFailed(_)));
            if pointless || !self.kind.restarts_after(reason) {
                return Err(final_reason(reason));
            }
            match self.leash.as_ref().filter(|_| self.has_started && !door.is_closed()) {
                Some(leash) => leash.fall(reason),
                None => delay = self.policy.delay_after(reason).ok_or_else(|| reason.clone())?,
            }
            if matches!(reason, StopReason::StartFailed(_))
                && !self.has_started
                && !self.may_retry_first_start()
            {
                return Err(reason.clone());
            }
            event!(info, vitals, reason = reason.to_string(), "actor restarting");
        }
        let mut released = pin!(async {
            pause(delay).await;
            match &self.leash {
                Some(leash) => leash.released(|| vitals.clear_orders()).await,
                None => Ok(()),
            }
        });
        // A stop cuts the wait short. `Vitals::stop` wakes the task for that.
        let outcome = poll_fn(|task| match released.as_mut().poll(task) {
            Poll::Pending if door.is_closed() => Poll::Ready(None),
            polled => polled.map(Some),
        });
        match outcome.await {
            Some(released) if self.leash.is_some() => return released,
            None if door.depth() == 0 => return Err(StopReason::Normal),
            _ => vitals.clear_orders(),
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
        false => feed::until(feed::later(Instant::now(), delay)).await,
    }
}

impl<A: Actor> Host<A> for Keeper<A> {
    fn rest<'a>(
        &'a mut self,
        vitals: &'a Vitals,
        last: Option<StopReason>,
    ) -> BoxFuture<'a, Result<(), StopReason>> {
        Box::pin(self.wait(vitals, last))
    }

    fn build(&mut self) -> BoxFuture<'_, Result<A, Failure>> {
        let factory = &self.factory;
        Box::pin(async { factory().await.map_err(|error| Failure::error("factory", error)) })
    }

    fn started(&mut self) {
        self.has_started = true;
        self.leash.iter().for_each(|leash| leash.rise());
    }
}

impl<A> Drop for Keeper<A> {
    fn drop(&mut self) {
        self.leash.iter().for_each(|leash| leash.cut());
    }
}
