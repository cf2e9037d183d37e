//! A wait that never leaves the queue of ready turns.

use std::{future::poll_fn, task::Poll};

/// Suspends and is ready again at once, which puts a turn ahead of any new one.
pub(crate) async fn stay_busy(mut polls: u32) {
    poll_fn(|task| {
        let Some(left) = polls.checked_sub(1) else { return Poll::Ready(()) };
        polls = left;
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
