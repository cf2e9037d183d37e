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
    /// It has failed, or is stopping, and gives the life back if that goes on. `None` only on the way here.
    Boxed(Option<BoxFuture<'static, Option<Life<A>>>>),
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
        loop {
            match this {
                Self::Turning(life) => {
                    if !life.cx.vitals.flags().has(Flag::STARTED) {
                        life.set_waker(task.waker());
                        life.cx.vitals.announce_start();
                    }
                    let rare = ready!(life.poll_sync_turns(task));
                    if let Self::Turning(mut life) = std::mem::replace(this, Self::Boxed(None)) {
                        *this = Self::Boxed(Some(Box::pin(async move {
                            let Some((reason, _)) = life.see_to(rare).await else {
                                return Some(life);
                            };
                            let reason = life.close(reason, true).await;
                            life.end(reason);
                            None
                        })));
                    }
                }
                Self::Boxed(rest) => {
                    let rest = rest.as_mut().expect("it was boxed without a pause");
                    let Some(life) = ready!(rest.as_mut().poll(task)) else {
                        return Poll::Ready(());
                    };
                    *this = Self::Turning(life);
                }
            }
        }
    }
}
