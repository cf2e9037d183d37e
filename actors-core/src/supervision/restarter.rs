//! How a supervised actor restarts: the [`Lifecycle`] of an actor that has a factory.
//!
//! 1. A handler panics, or the start fails. `runtime/guarded.rs` catches the panic.
//!    Unless `#[on_error]` resumes, the turn loop gives an [`Exit`].
//! 2. `stop` runs `#[on_stop]`, unless the start failed, and drops the state. The mailbox keeps its messages.
//! 3. `build` waits for the back-off. An actor on its own takes the delay from its [`Policy`], and ends once
//!    that is past its restart limit. A supervisor's child reports its exit, and waits to be released.
//! 4. `build` calls the factory, `#[on_start]` runs, and the new incarnation goes on with the queue.
//!
//! All of it happens in the actor's one task, so two incarnations never run at once.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use super::{link::ChildLink, pool::assemble_pool, shared::run_until};
use crate::{
    Actor, ActorRef, StopReason, Supervised,
    actor::{Factory, spawn},
    cell::{ActorCell, Work, event},
    config::{Policy, RateLimit, RestartMode},
    runtime::{Exit, Lifecycle, Runner, launch},
    sys::clock,
};

struct Restarter<A: Actor> {
    runner: Runner<A>,
    /// Why the last incarnation ended, if there was one.
    last_exit: Option<StopReason>,
    factory: Factory<A>,
    mode: RestartMode,
    /// The back-off and limit that the actor applies to itself. A supervisor's child uses them only before
    /// its first successful start and while it stops, and otherwise leaves the decision to the supervisor.
    policy: Policy,
    link: Option<Arc<ChildLink>>,
    has_started: bool,
    /// Limits the retries of a first start. It is a copy of the supervisor's limit, so that those retries
    /// do not use up the restarts of the other children.
    first_starts: Option<RateLimit>,
}

impl<A: Actor> Lifecycle for Restarter<A> {
    type Actor = A;

    fn runner(&mut self) -> &mut Runner<A> {
        &mut self.runner
    }

    async fn build(&mut self) -> Result<(), Exit> {
        let (cell, last) = (Arc::clone(&self.runner.cx.cell), self.last_exit.take());
        let is_restart = last.is_some();
        // While it waits, a snapshot shows no handler running, and senders may use the room in its mailbox.
        cell.begin(Work::IDLE);
        cell.mailbox().admit();
        let killed = poll_fn(|_| if cell.is_killed() { Poll::Ready(()) } else { Poll::Pending });
        let waited = run_until(killed, self.wait(&cell, last)).await;
        if let Err(reason) = waited.unwrap_or(Err(StopReason::Killed)) {
            return Err(Exit { reason, has_started: false, is_final: true });
        }
        if is_restart {
            cell.count_restart();
        }
        self.runner.run_factory(async { (self.factory)().await }).await
    }

    fn started(&mut self) {
        self.has_started = true;
        if let Some(link) = &self.link {
            link.report_started();
        }
    }

    async fn stop(&mut self, exit: Exit) -> Option<StopReason> {
        if exit.is_final {
            return self.runner.stop(exit).await;
        }
        self.runner.cx.cell.begin_restart();
        let reason = self.runner.run_stop_steps(exit.reason, exit.has_started).await;
        self.last_exit = Some(self.runner.drop_state(reason));
        None
    }
}

impl<A: Actor> Drop for Restarter<A> {
    fn drop(&mut self) {
        // If the actor has not ended, its runtime is shutting down.
        self.runner.end(StopReason::RuntimeShutdown);
        if let Some(link) = &self.link {
            link.report_ended();
        }
    }
}

impl<A: Actor> Restarter<A> {
    /// Counts a failed first start. False if it passes the supervisor's limit.
    fn may_retry_first_start(&mut self) -> bool {
        let limit = self.first_starts.take();
        self.first_starts = limit.or_else(|| self.link.as_ref()?.entry()?.fresh_restart_limit());
        self.first_starts.as_mut().is_none_or(|limit| limit.admit(clock::now()))
    }

    /// Waits until the next incarnation may be built. `Err` ends the actor.
    async fn wait(&mut self, cell: &ActorCell, last: Option<StopReason>) -> Result<(), StopReason> {
        let mailbox = cell.mailbox();
        let mut delay = Duration::ZERO;
        if let Some(reason) = &last {
            // A stopping actor restarts only to handle its queued messages, and not after a failed start.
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
                Some(link) => link.released(|| cell.clear_exit_requests()).await,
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
            // The delay is over, or the actor is stopping and still has messages to handle.
            _ => cell.clear_exit_requests(),
        }
        Ok(())
    }
}

/// An actor that was to restart with a sibling, but is stopping or is temporary, has stopped normally.
fn final_reason(reason: &StopReason) -> StopReason {
    match reason {
        StopReason::Restarting => StopReason::Normal,
        other => other.clone(),
    }
}

/// Yields even without a delay, so that an actor that always fails cannot hog its thread.
pub(super) async fn pause(delay: Duration) {
    if delay.is_zero() {
        tokio::task::coop::consume_budget().await;
    } else {
        clock::sleep(delay).await;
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
        for runner in runners {
            self.launch(runner, None);
        }
        actor.into()
    }

    pub(super) fn launch(&self, runner: Runner<A>, link: Option<Arc<ChildLink>>) {
        if self.mode == RestartMode::Permanent {
            runner.cx.cell.keep_mailbox_open();
        }
        launch(Restarter {
            runner,
            last_exit: None,
            factory: Arc::clone(&self.factory),
            mode: self.mode,
            policy: self.policy.clone(),
            link,
            has_started: false,
            first_starts: None,
        });
    }

    /// Makes the handle, and a runner for the actor or for each worker of a pool. Nothing runs yet.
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
}
