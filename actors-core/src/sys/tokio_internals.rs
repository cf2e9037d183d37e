//! Everything that relies on how Tokio behaves beyond what it documents. Each has a test here that
//! fails if Tokio changes.

use std::{
    pin::{Pin, pin},
    sync::LazyLock,
    task::{Context, Poll, Waker},
};

use tokio::{
    runtime::Handle,
    task::coop,
    time::{Instant, Sleep, sleep_until},
};

/// As Tokio's `poll_proceed`, for a future that has been polled before.
///
/// When the budget is spent, Tokio wakes the future only after its task has yielded. A `FuturesUnordered`
/// does not see that, and polls all its other ready futures in vain, for every 128 that complete. It does
/// yield when its futures wake themselves at once, so this does that.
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

/// Keeps a unit of Tokio's budget spent. As `made_progress`, without the call of the guard's `Drop`.
#[inline]
pub(crate) fn spend(unit: coop::RestoreOnPending) {
    std::mem::forget(unit);
}

/// Whether this thread is in a task or `block_on`, which have a finite budget. Threads that may block
/// have an endless one. Nothing else in Tokio's API tells a worker from a thread of the blocking pool.
pub(crate) fn is_async_code() -> bool {
    /// Twice the budget that Tokio gives a task.
    const MORE_THAN_ANY_BUDGET: usize = 256;

    let mut task = Context::from_waker(Waker::noop());
    // Dropping this first unit unspent restores the budget as it was.
    let _restore = coop::poll_proceed(&mut task);
    (0..MORE_THAN_ANY_BUDGET).any(|_| coop::poll_proceed(&mut task).map(spend).is_pending())
}

/// Arranges for the task to be polled again after Tokio has looked at its timers and sockets.
/// Waking the task directly would let them wait for 61 more batches.
pub(crate) fn wake_after_others(task: &mut Context<'_>) {
    let _pending = pin!(tokio::task::yield_now()).poll(task);
}

/// Lets other threads take the task that this one woke last. Tokio keeps that in this thread's LIFO slot,
/// where it would wait for the running task. A newer task pushes it out.
pub(crate) fn empty_lifo_slot(runtime: &Handle) {
    runtime.spawn(async {});
}

/// Registers a timer that calls `waker` at `at`, with no task behind it. `None` if that time has come.
///
/// The waker may drop the timer, since Tokio calls wakers after it has released its timer lock.
pub(crate) fn start_timer(at: Instant, waker: &Waker) -> Option<Pin<Box<Sleep>>> {
    let mut sleep = Box::pin(sleep_until(at));
    // The caller's budget must not prevent the one poll that registers it.
    let polled = pin!(coop::unconstrained(sleep.as_mut())).poll(&mut Context::from_waker(waker));
    polled.is_pending().then_some(sleep)
}

/// Panics if the current runtime has no timers. Tokio has no query for that, but making one panics and
/// says how to enable them.
pub(crate) fn assert_timers_enabled() {
    static ANY_TIME: LazyLock<Instant> = LazyLock::new(Instant::now);
    drop(sleep_until(*ANY_TIME));
}

#[cfg(all(test, not(actors_loom)))]
mod tests;
