//! The smallest form of a [`SyncTask`]: only the inbox and the state.
//!
//! Tokio's tasks grow in steps of 128 bytes, and the smallest has room for 24 of ours. Between two polls
//! of the fast loop the rest of a [`Runner`] is empty, so this makes it anew for each. The first time that
//! the fast loop does not suffice, the actor moves into a box with a whole runner, and stays there.

use std::{
    future::pending,
    pin::Pin,
    sync::Arc,
    task::{self, Poll},
};

use futures::{FutureExt, future::BoxFuture};

use super::{
    batch::Batch,
    lifecycle::launch,
    plain_turns::{Stopped, run_plain_turns},
    runner::{RunAsActor, Runner, spawn_task},
    sync_task::{SyncTask, is_all_sync},
    turn_loop::SlowPath,
};
use crate::{
    Context,
    cell::{ActorCell, Work},
    diagnostics::{live_actors, watchdog},
    dispatch::{ActorInbox, Handlers, Turn},
};

pub(crate) struct CompactTask<A: Handlers>(Form<A>);

enum Form<A: Handlers> {
    Compact(ActorInbox<A>, A),
    Boxed(BoxFuture<'static, ()>),
}

/// Nothing in it is pinned in place.
impl<A: Handlers> Unpin for CompactTask<A> {}

/// Spawns the task of a plain actor that has a runner already.
pub(crate) fn spawn_runner<A: Handlers>(runner: Runner<A>) {
    if const { !is_all_sync::<A>() } {
        return launch(runner);
    }
    let cell = Arc::clone(&runner.cx.cell);
    if cell.settings().own_thread {
        return spawn_task(cell, SyncTask::Turning(runner));
    }
    let future = RunAsActor { cell: Arc::clone(&cell), future: SyncTask::Turning(runner) };
    CompactTask::<A>(Form::Boxed(Box::pin(future))).start(cell);
}

impl<A: Handlers> CompactTask<A> {
    /// The cell must have the route of the actor's handles.
    #[inline]
    pub(crate) fn spawn(inbox: ActorInbox<A>, state: A) {
        let cell = inbox.owner().clone();
        Self(Form::Compact(inbox, state)).start(cell);
    }

    #[inline]
    fn start(self, cell: Arc<ActorCell>) {
        let runtime = cell.runtime().expect("only a detached context has no runtime").clone();
        live_actors::add(cell);
        runtime.spawn(self);
    }

    /// `None` if it is boxed.
    fn take_runner(&mut self) -> Option<Runner<A>> {
        // A box of nothing is no allocation.
        let Form::Compact(inbox, state) =
            std::mem::replace(&mut self.0, Form::Boxed(Box::pin(pending())))
        else {
            return None;
        };
        let mut runner = Runner::new(Context::of_cell(inbox.owner().clone()), inbox);
        runner.state = Some(state);
        Some(runner)
    }

    /// Goes on from where the fast loop has stopped. An actor that ends at once is never boxed.
    #[inline(never)]
    fn expand(
        &mut self,
        stopped: Stopped<A::Message>,
        batch: Batch,
        task: &mut task::Context<'_>,
    ) -> Poll<()> {
        let mut runner = self.take_runner().expect("it is compact");
        runner.scheduler.batch = batch;
        let cell = Arc::clone(&runner.cx.cell);
        let mut future = match stopped {
            Stopped::Failed(interruption) => {
                SyncTask::awaiting(runner, SlowPath::Failure(interruption))
            }
            Stopped::NotPlain => SyncTask::Turning(runner),
            Stopped::Pending | Stopped::Begun(..) => unreachable!("every handler is sync"),
        };
        if future.poll_unpin(task).is_ready() {
            return Poll::Ready(());
        }
        self.0 = Form::Boxed(Box::pin(RunAsActor { cell, future }));
        Poll::Pending
    }
}

impl<A: Handlers> Future for CompactTask<A> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let cx = match &mut this.0 {
            Form::Compact(inbox, _) => Context::of_cell(inbox.owner().clone()),
            Form::Boxed(future) => return future.poll_unpin(task),
        };
        watchdog::run_watched(&cx.cell, None, || {
            let Form::Compact(inbox, state) = &mut this.0 else { unreachable!() };
            if !cx.cell.has_started() {
                inbox.set_waker(task.waker());
                cx.cell.announce_task(None);
                cx.cell.announce_start();
            }
            let mut turn = Turn::NONE;
            let mut batch = Batch::default();
            match run_plain_turns((state, &cx, &mut turn), inbox, &mut batch, task) {
                Stopped::Pending => {
                    // It is empty between turns, so this only spares the code that would drop it.
                    std::mem::forget(turn);
                    cx.cell.begin(Work::IDLE);
                    Poll::Pending
                }
                stopped => this.expand(stopped, batch, task),
            }
        })
    }
}

impl<A: Handlers> Drop for CompactTask<A> {
    /// The runner's own `Drop` ends the actor.
    fn drop(&mut self) {
        self.take_runner();
    }
}
