//! What an actor's task owns, and how that is shut down and dropped.

use std::{
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker},
};

use super::{
    guarded::Guarded, hooks::log_failure, lender::Lender, own_thread, pool_worker::PoolWorker,
    scheduler::Scheduler,
};
use crate::{
    Context, StopReason,
    cell::{ActorCell, ColdState, Work},
    diagnostics::{live_actors, watchdog},
    dispatch::{ActorInbox, Handlers, Turn},
    error::{catch_panic, discard},
};

/// Spawns an actor's task on its runtime, or on a thread of its own.
#[inline]
pub(crate) fn spawn_task(cell: Arc<ActorCell>, future: impl Future<Output = ()> + Send + 'static) {
    let runtime = cell.runtime().expect("only a detached context has no runtime").clone();
    live_actors::add(Arc::clone(&cell));
    if cell.settings().own_thread {
        own_thread::spawn(&Arc::clone(&cell), runtime, Box::pin(RunAsActor { cell, future }));
    } else {
        runtime.spawn(RunAsActor { cell, future });
    }
}

pin_project_lite::pin_project! {
    /// Shows the watchdog and the deadlock detector, during each poll, which actor has the thread.
    pub(super) struct RunAsActor<F> {
        pub(super) cell: Arc<ActorCell>,
        #[pin]
        pub(super) future: F,
    }
}

impl<F: Future> Future for RunAsActor<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut std::task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        watchdog::run_watched(this.cell, None, || this.future.poll(task))
    }
}

/// Everything that an actor's task owns.
pub struct Runner<A: Handlers> {
    /// `None` between two incarnations, and while the blocking pool, reentrant turns or callers have it.
    pub(crate) state: Option<A>,
    pub(crate) cx: Context<A>,
    /// The exclusive turn.
    pub(super) turn: Turn,
    pub(super) scheduler: Scheduler<A>,
    /// Present under `caller_runs`.
    pub(crate) lender: Option<Arc<Lender<A>>>,
    pub(super) is_lent_to_callers: bool,
}

impl<A: Handlers> Runner<A> {
    pub(crate) fn new(cx: Context<A>, inbox: ActorInbox<A>) -> Self {
        let (turn, scheduler) = (Turn::default(), Scheduler::new(inbox));
        Self { state: None, cx, turn, scheduler, lender: None, is_lent_to_callers: false }
    }

    /// Makes this one of the workers of a pool.
    pub(crate) fn join_pool(&mut self, worker: PoolWorker) {
        self.scheduler.extras().worker = Some(worker);
    }

    pub(super) fn set_waker(&mut self, waker: &Waker) {
        self.scheduler.inbox.set_waker(waker);
        self.cx.cell.announce_task(self.scheduler.worker().map(|_| waker));
    }

    /// Ends the incarnation's feeds, spawned futures, overlapping turns and children. Then runs `#[on_stop]` if it had
    /// `started`.
    pub async fn run_stop_steps(&mut self, mut reason: StopReason, started: bool) -> StopReason {
        self.end_dependents().await;
        if A::ON_STOP.is_some() && started && self.state.is_some() {
            reason = self.run_on_stop(reason).await;
            self.end_dependents().await;
        }
        reason
    }

    async fn end_dependents(&mut self) {
        self.scheduler.clear(&self.cx.cell);
        // They have been aborted, so only one that blocks its thread takes long.
        poll_fn(|_| if self.cx.cell.has_tasks() { Poll::Pending } else { Poll::Ready(()) }).await;
        self.stop_children().await;
    }

    /// Whether [`Self::run_stop_steps`] has anything to await.
    pub(super) fn has_stop_steps(&self) -> bool {
        let has_children = |cold: &ColdState| cold.children.lock().is_some();
        let cell = &self.cx.cell;
        A::ON_STOP.is_some() || cell.has_tasks() || cell.cold_if_any().is_some_and(has_children)
    }

    async fn stop_children(&mut self) {
        let cell = &self.cx.cell;
        let Some(children) = cell.cold_if_any().and_then(|cold| cold.children.lock().take()) else {
            return;
        };
        cell.begin(Work::CHILDREN);
        if cell.is_interrupted()
            || Guarded::new(children.stop(), cell, &mut self.scheduler).await.is_err()
        {
            children.kill().await;
        }
    }

    /// Closes the mailbox, and makes dead letters of what is in it. A worker leaves that to its pool.
    pub(super) fn drain_mailbox(&mut self, reason: &StopReason) {
        self.cx.cell.cancel_restart();
        if self.scheduler.worker().is_none() {
            self.cx.cell.begin(Work::DROP);
            drain_to_dead_letters(&mut self.scheduler.inbox, &self.cx.cell, reason);
        }
    }

    /// Drops the state, and fails the replies that it left open. Adds a panic in its `Drop` to `reason`.
    pub fn drop_state(&mut self, reason: StopReason) -> StopReason {
        let cell = &self.cx.cell;
        self.turn.abandon(cell);
        self.scheduler.clear(cell);
        if let Some(cold) = cell.cold_if_any() {
            cold.replies.fail_all(|| cell.in_flight_error());
            // Only a runtime that shuts down leaves any.
            let children = cold.children.lock().take();
            discard(children);
        }
        match catch_panic("drop", || self.state = None) {
            Ok(()) => reason,
            Err(failure) => {
                log_failure(cell, &failure);
                reason.and_then(failure)
            }
        }
    }

    /// Closes the actor's mailbox, drops its state and wakes those who wait. A second call does nothing.
    pub fn end(&mut self, reason: StopReason) {
        if self.is_lent_to_callers {
            self.cx.cell.lend_state();
        }
        if !self.cx.cell.begin_ending() {
            return;
        }

        self.recall_for_end();
        self.drain_mailbox(&reason);
        let reason = self.drop_state(reason);
        live_actors::remove(&self.cx.cell);
        if !self.cx.cell.end_lending() {
            self.cx.cell.announce_end(reason.clone());
        }
        if let Some(worker) = self.scheduler.take_worker() {
            worker.end(&mut self.scheduler.inbox, reason);
        }
    }
}

/// Closes a mailbox, and makes dead letters of what is in it.
pub(crate) fn drain_to_dead_letters<A: Handlers>(
    inbox: &mut ActorInbox<A>,
    cell: &ActorCell,
    why: &StopReason,
) {
    cell.close_because(why);
    let mut error = None;
    inbox.drain(|envelope| {
        envelope.into_dead_letter(cell, error.get_or_insert_with(|| cell.closed_error()).clone());
    });
}

impl<A: Handlers> Drop for Runner<A> {
    /// Tokio drops an unfinished task only when its runtime shuts down. A runner that has no task yet
    /// is dropped by a panic in `spawn_cyclic`.
    fn drop(&mut self) {
        let never_spawned =
            std::thread::panicking() && self.state.is_none() && !self.is_lent_to_callers;
        self.end(if never_spawned { StopReason::Killed } else { StopReason::RuntimeShutdown });
    }
}

impl<A: Handlers> fmt::Debug for Runner<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runner").field(&self.cx.cell).finish()
    }
}
