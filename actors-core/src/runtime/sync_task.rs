//! The task of an actor whose code is all sync. Until something rare happens it awaits nothing, and so
//! needs no room for futures. That keeps a small actor within the next smaller size of Tokio task.

use std::{
    pin::Pin,
    task::{self, Poll, ready},
};

use futures::future::BoxFuture;

use super::{lifecycle::Lifecycle, runner::Runner};
use crate::{config::Mode, dispatch::Handlers};

pub(crate) enum SyncTask<A: Handlers> {
    Turning(Runner<A>),
    /// It has failed, or is stopping, and gives the runner back if the actor resumes. `None` only on
    /// the way here.
    Boxed(Option<BoxFuture<'static, Option<Runner<A>>>>),
}

/// Nothing in it is pinned in place.
impl<A: Handlers> Unpin for SyncTask<A> {}

impl<A: Handlers> SyncTask<A> {
    pub(crate) const SUITS: bool = {
        let (mut rest, mut is_sync) = (A::HANDLERS, A::ON_START.is_none());
        while let [handler, others @ ..] = rest {
            is_sync &= matches!(handler.mode, Mode::Sync);
            rest = others;
        }
        is_sync
    };
}

impl<A: Handlers> Future for SyncTask<A> {
    type Output = ();

    #[inline]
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
                    if let Self::Turning(mut runner) = std::mem::replace(this, Self::Boxed(None)) {
                        *this = Self::Boxed(Some(Box::pin(async move {
                            let Some(exit) = runner.run_slow_path(step).await else {
                                return Some(runner);
                            };
                            let reason = runner.stop(exit).await.expect("it has one incarnation");
                            runner.end(reason);
                            None
                        })));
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
