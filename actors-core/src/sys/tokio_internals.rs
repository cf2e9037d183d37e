//! Tokio's cooperative budget, for futures that may be one of many in a `join_all`.
//!
//! Tokio wakes a future that it has refused only after the task has yielded. A `FuturesUnordered` does
//! not see that, and goes on to poll all its other ready futures in vain, for every 128 that complete.
//! It does yield when its futures wake themselves at once.

use std::task::{Context, Poll};

use tokio::task::coop;

/// As Tokio's `poll_proceed`, for a future that has been polled before.
#[inline]
pub(crate) fn poll_proceed(task: &mut Context<'_>) -> Poll<coop::RestoreOnPending> {
    let unit = coop::poll_proceed(task);
    if unit.is_pending() {
        task.waker().wake_by_ref();
    }
    unit
}

/// Call when a future that may have been refused is pending.
pub(crate) fn wake_if_spent(task: &Context<'_>) {
    if !coop::has_budget_remaining() {
        task.waker().wake_by_ref();
    }
}
