//! The task of an actor whose code is all sync. Until something rare happens it awaits nothing, and so
//! needs no room for futures. That keeps a small actor within the next smaller size of Tokio task.

use std::{
    pin::Pin,
    task::{self, Poll, ready},
};

use futures::future::BoxFuture;

use super::Life;
use crate::{Actor, dispatch::Mode, vitals::Flag};

pub(crate) enum Lean<A: Actor> {
    Turning(Life<A>),
    /// It has failed, or is stopping. `None` only on the way here.
    Boxed(Option<BoxFuture<'static, ()>>),
}

/// Nothing in it is pinned in place.
impl<A: Actor> Unpin for Lean<A> {}

impl<A: Actor> Lean<A> {
    pub(crate) const SUITS: bool = {
        let (mut rest, mut is_sync) = (A::HANDLERS, A::ON_START.is_none());
        while let [handler, others @ ..] = rest {
            is_sync &= matches!(handler.mode, Mode::Sync);
            rest = others;
        }
        is_sync
    };
}

impl<A: Actor> Future for Lean<A> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        if let Self::Turning(life) = this {
            if !life.cx.vitals.flags().has(Flag::STARTED) {
                life.set_waker(task.waker());
                life.cx.vitals.announce_start();
            }
            let rare = ready!(life.poll_sync_turns(task));
            if let Self::Turning(mut life) = std::mem::replace(this, Self::Boxed(None)) {
                *this = Self::Boxed(Some(Box::pin(async move {
                    let (reason, _) = match life.see_to(rare).await {
                        Some(verdict) => verdict,
                        None => life.serve().await,
                    };
                    let reason = life.close(reason, true).await;
                    life.end(reason);
                })));
            }
        }
        let Self::Boxed(Some(rest)) = this else { unreachable!("it has just been boxed") };
        rest.as_mut().poll(task)
    }
}
