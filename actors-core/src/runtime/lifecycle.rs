//! The one loop that takes an actor through its life. Plain, supervised and hosted actors all use it.
//! Only a plain actor whose handlers are all sync takes shortcuts, in `sync_task.rs` and `compact_task.rs`.
//!
//! An *incarnation* is one value of the actor's struct, from when it is built until it is dropped. The
//! mailbox and the handles outlive it. Each incarnation goes through these steps:
//!
//! 1. [`Lifecycle::build`] makes the state, and `#[on_start]` runs.
//! 2. The turn loop handles messages until there is a reason to end.
//! 3. [`Lifecycle::stop`] ends the incarnation, and says whether there is another.
//!
//! | Actor | `build` | `stop` |
//! |---|---|---|
//! | Plain, below | has the state already | fails the queue, runs `#[on_stop]`, and ends the actor |
//! | Supervised, in `supervision/restarter.rs` | waits out the back-off, and calls the factory | keeps the queue for a restart |
//! | A grain, in `actors-grains` | loads the state | saves it, and goes on if messages are queued |

use std::{convert::identity, future::poll_fn, sync::Arc, task::Poll};

use super::{
    guarded::{Guarded, Interruption},
    hooks::log_failure,
    runner::{Runner, spawn_task},
    start_timeout::limit_start_once_stopping,
};
use crate::{
    Context, Directive, Failure, StartError, StopReason,
    cell::Work,
    dispatch::Handlers,
    error::{BoxError, catch_panic},
};

/// Why and how an incarnation ended.
#[derive(Debug)]
pub struct Exit {
    /// The reason so far. The stop hook may add a failure to it.
    pub reason: StopReason,
    /// Whether `#[on_start]` had succeeded. Otherwise `#[on_stop]` does not run.
    pub has_started: bool,
    /// Whether a supervised actor ends for good, whatever its restart policy says.
    pub is_final: bool,
}

/// What differs between plain, supervised and hosted actors.
pub trait Lifecycle: Send + Sized + 'static {
    /// The type of the state.
    type Actor: Handlers;

    /// False if the state is there from the start. Skipping `build` then saves an allocation.
    const BUILDS_STATE: bool = true;

    /// The runner that it directs.
    fn runner(&mut self) -> &mut Runner<Self::Actor>;

    /// Waits until the next incarnation may begin, and gives the runner its state.
    fn build(&mut self) -> impl Future<Output = Result<(), Exit>> + Send;

    /// `#[on_start]` has succeeded, and turns are about to run.
    fn started(&mut self) {}

    /// Ends the incarnation. `Some` ends the actor, and `None` builds another.
    fn stop(&mut self, exit: Exit) -> impl Future<Output = Option<StopReason>> + Send;
}

/// Spawns the task that runs an actor to its end.
pub fn launch<L: Lifecycle>(mut lifecycle: L) {
    let cell = Arc::clone(&lifecycle.runner().cx.cell);
    // A block, because an `async fn` would hold its argument twice.
    spawn_task(cell, async move {
        let reason = run(&mut lifecycle).await;
        lifecycle.runner().end(reason);
    });
}

/// Returns without ending the actor, so that `spawn_joinable` can first take the state out of the runner.
pub(crate) async fn run<L: Lifecycle>(lifecycle: &mut L) -> StopReason {
    poll_fn(|task| {
        lifecycle.runner().set_waker(task.waker());
        Poll::Ready(())
    })
    .await;
    loop {
        // Starting and stopping are boxed, so that they take no room in an idle actor's task.
        let exit = 'incarnation: {
            if (L::BUILDS_STATE || L::Actor::ON_START.is_some())
                && let Err(exit) = Box::pin(start(lifecycle)).await
            {
                break 'incarnation exit;
            }
            lifecycle.runner().announce_start();
            lifecycle.started();
            lifecycle.runner().run_turns().await
        };
        lifecycle.runner().cx.cell.mailbox().wake_admitted();
        if let Some(reason) = Box::pin(lifecycle.stop(exit)).await {
            return reason;
        }
    }
}

async fn start<L: Lifecycle>(lifecycle: &mut L) -> Result<(), Exit> {
    lifecycle.build().await?;
    let runner = lifecycle.runner();
    if L::Actor::ON_START.is_some() {
        runner.run_on_start().await.map_err(|interruption| runner.failed_start(interruption))?;
    }
    Ok(())
}

/// A plain actor has one incarnation.
impl<A: Handlers> Lifecycle for Runner<A> {
    type Actor = A;

    const BUILDS_STATE: bool = false;

    fn runner(&mut self) -> &mut Self {
        self
    }

    async fn build(&mut self) -> Result<(), Exit> {
        Ok(())
    }

    /// Fails the queue first, so that no caller waits for a slow stop hook.
    async fn stop(&mut self, exit: Exit) -> Option<StopReason> {
        self.drain_mailbox(&exit.reason);
        Some(self.run_stop_steps(exit.reason, exit.has_started).await)
    }
}

impl<A: Handlers> Runner<A> {
    /// Makes the state from an async factory.
    pub(crate) async fn run_factory(
        &mut self,
        factory: impl Future<Output = Result<A, BoxError>>,
    ) -> Result<(), Exit> {
        let cell = &self.cx.cell;
        cell.begin(Work::FACTORY);
        let built =
            Guarded::new(limit_start_once_stopping(cell, factory), cell, &mut self.scheduler).await;
        self.set_state(built.map(|in_time| in_time.and_then(identity)))
    }

    /// Makes the state from a sync factory.
    ///
    /// # Errors
    ///
    /// `StartFailed`, if the factory fails or panics.
    pub fn build_state(
        &mut self,
        factory: impl FnOnce(&Context<A>) -> Result<A, BoxError>,
    ) -> Result<(), Exit> {
        self.set_state(catch_panic("factory", || factory(&self.cx)).map_err(Interruption::Failed))
    }

    fn set_state(&mut self, built: Result<Result<A, BoxError>, Interruption>) -> Result<(), Exit> {
        let built =
            built.and_then(|built| built.map_err(|error| Failure::error("factory", error).into()));
        self.state = Some(built.map_err(|interruption| self.failed_start(interruption))?);
        Ok(())
    }

    fn failed_start(&self, interruption: Interruption) -> Exit {
        let reason = match interruption {
            Interruption::Failed(failure) | Interruption::Unhandled(failure) => {
                log_failure(&self.cx.cell, &failure);
                StopReason::StartFailed(StartError { label: self.cx.cell.label().into(), failure })
            }
            Interruption::Ended(reason) => reason,
        };
        Exit { reason, has_started: false, is_final: false }
    }

    /// Tells those who await `started()`, and the pool if this is a worker.
    fn announce_start(&mut self) {
        self.cx.cell.announce_start();
        if let Some(worker) = self.scheduler.worker() {
            worker.count_start();
        }
    }

    /// The exit of an incarnation that had started.
    pub(super) fn exit(&self, reason: StopReason, directive: Directive) -> Exit {
        let is_aborted = self.cx.cell.is_interrupted() && !self.cx.cell.is_killed();
        Exit { reason, has_started: true, is_final: directive == Directive::Stop && !is_aborted }
    }
}
