//! The life of an actor that has a factory: one state after another, behind one mailbox.

use std::{future::poll_fn, pin::pin, task::Poll};

use futures::future::BoxFuture;

use super::{
    guarded::{Guarded, Interruption},
    runner::Runner,
    start_timeout::unless_overdue,
};
use crate::{
    Actor, Directive, Failure, StopReason,
    cell::{ActorCell, Flags, Work},
};

/// Builds an actor's states, and decides whether there is another.
pub(crate) trait Host<A>: Send {
    /// Waits until a state may be built after one that ended for `last`. `Err` ends the actor.
    fn rest<'a>(
        &'a mut self,
        cell: &'a ActorCell,
        last: Option<StopReason>,
    ) -> BoxFuture<'a, Result<(), StopReason>>;

    fn build(&mut self) -> BoxFuture<'_, Result<A, Failure>>;

    fn started(&mut self);
}

impl<A: Actor> Runner<A> {
    pub(crate) async fn live_hosted(&mut self, host: &mut dyn Host<A>) {
        self.set_wakers().await;
        let mut last = None;
        let reason = loop {
            let is_restart = last.is_some();
            if let Err(reason) = self.rest(host, last).await {
                break reason;
            }
            if is_restart {
                self.cx.cell.count_restart();
            }
            let (reason, started) = match self.start(host).await {
                Ok(()) => {
                    let (reason, next) = self.run_turns().await;
                    if next == Directive::Stop && !self.was_aborted() {
                        self.drain_mailbox(&reason);
                        return self.end_after_hook(reason).await;
                    }
                    (reason, true)
                }
                Err(interruption) => (self.failed_start(interruption), false),
            };
            self.cx.cell.raise(Flags::RESTARTING);
            let reason = self.shut_down(reason, started).await;
            last = Some(self.drop_state(reason));
        };
        self.end(reason);
    }

    /// Whether only the state was ended, as opposed to the actor.
    fn was_aborted(&self) -> bool {
        let flags = self.cx.cell.flags();
        flags.has(Flags::ABORTED) && !flags.has(Flags::KILLED)
    }

    async fn end_after_hook(&mut self, reason: StopReason) {
        let reason = self.shut_down(reason, true).await;
        self.end(reason);
    }

    async fn rest(
        &mut self,
        host: &mut dyn Host<A>,
        last: Option<StopReason>,
    ) -> Result<(), StopReason> {
        let cell = &*self.cx.cell;
        cell.begin(Work::IDLE);
        cell.mailbox().admit();
        let mut rest = pin!(host.rest(cell, last));
        poll_fn(|task| match cell.flags().has(Flags::KILLED) {
            true => Poll::Ready(Err(StopReason::Killed)),
            false => rest.as_mut().poll(task),
        })
        .await
    }

    async fn start(&mut self, host: &mut dyn Host<A>) -> Result<(), Interruption> {
        let cell = &self.cx.cell;
        cell.begin(Work::FACTORY);
        let built =
            Guarded::new(unless_overdue(cell, host.build()), cell, &mut self.scheduler).await?;
        self.state = Some(built.map_err(|overdue| Failure::error("factory", overdue))??);
        if A::ON_START.is_some() {
            self.run_on_start().await?;
        }
        self.cx.cell.announce_start();
        if let Some(worker) = self.scheduler.worker() {
            worker.count_start();
        }
        host.started();
        Ok(())
    }
}

impl ActorCell {
    /// Forgets what was asked of the last state. A host calls it before it lets a new one be built.
    pub(crate) fn clear_requests(&self) {
        self.take_exit_request();
        self.lower(Flags::ABORTED | Flags::RESTARTING);
    }
}
