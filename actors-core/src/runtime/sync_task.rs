//! The task of a plain actor whose code is all sync. Until something rare happens it awaits nothing, and
//! so needs no room for futures.

use std::{
    pin::Pin,
    task::{self, Poll, ready},
};

use futures::future::BoxFuture;

use super::{guarded::Interruption, lifecycle::Lifecycle, runner::Runner, turn_loop::SlowPath};
use crate::{StopReason, config::Mode, dispatch::Handlers};

/// Whether an actor of this type can run as a [`SyncTask`].
pub(crate) const fn is_all_sync<A: Handlers>() -> bool {
    let (mut rest, mut is_sync) = (A::HANDLERS, A::ON_START.is_none());
    while let [handler, others @ ..] = rest {
        is_sync &= matches!(handler.mode, Mode::Sync);
        rest = others;
    }
    is_sync
}

pub(super) enum SyncTask<A: Handlers> {
    Turning(Runner<A>),
    /// It has failed, or is stopping, and gives the runner back if the actor resumes. `None` only on
    /// the way here.
    Boxed(Option<BoxFuture<'static, Option<Runner<A>>>>),
}

/// Nothing in it is pinned in place.
impl<A: Handlers> Unpin for SyncTask<A> {}

impl<A: Handlers> SyncTask<A> {
    /// Goes on with a step that may need an await.
    pub(super) fn awaiting(mut runner: Runner<A>, step: SlowPath<A::Message>) -> Self {
        Self::Boxed(Some(Box::pin(async move {
            let Some(exit) = runner.run_slow_path(step).await else { return Some(runner) };
            let reason = runner.stop(exit).await.expect("it has one incarnation");
            runner.end(reason);
            None
        })))
    }
}

impl<A: Handlers> Future for SyncTask<A> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        loop {
            match this {
                Self::Turning(runner) => {
                    if !runner.cx.cell.has_started() {
                        runner.set_waker(task.waker());
                        runner.cx.cell.announce_start();
                    }
                    let step = ready!(runner.poll_sync_turns(task));
                    if matches!(step, SlowPath::Failure(Interruption::Ended(StopReason::Normal)))
                        && !runner.has_stop_steps()
                    {
                        runner.end(StopReason::Normal);
                        return Poll::Ready(());
                    }
                    if let Self::Turning(runner) = std::mem::replace(this, Self::Boxed(None)) {
                        *this = Self::awaiting(runner, step);
                    }
                }
                Self::Boxed(rest) => {
                    let rest = rest.as_mut().expect("it was boxed without a pause");
                    let Some(runner) = ready!(rest.as_mut().poll(task)) else {
                        return Poll::Ready(());
                    };
                    *this = Self::Turning(runner);
                }
            }
        }
    }
}
