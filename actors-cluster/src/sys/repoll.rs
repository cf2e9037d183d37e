//! Polls a future again in place when it is woken during its own poll.
//!
//! Tokio takes such a wake-up for a yield: it puts the task at the back of the queue, and wakes a parked
//! worker to steal it. That costs system calls and context switches, where one more poll would do.
//!
//! # Protocol
//!
//! The future is given a waker of its own, which holds a [`State`] under a lock.
//!
//! | State | Entered | A wake-up |
//! |---|---|---|
//! | `Polling` | before each poll | changes it to `Woken` |
//! | `Waiting` | after a poll that ended in `Polling` | changes it to `Woken`, and wakes the task |
//! | `Woken` | by a wake-up | does nothing |
//!
//! After a poll that ended in `Woken`, the task either polls again or wakes itself and so yields.
//!
//! # Why no wake-up is lost
//!
//! Every wake-up leaves the state `Woken`, and only the start of a poll changes that. Such a poll always
//! comes: `Woken` follows either `Waiting`, whose task is then woken, or `Polling`, whose task checks for
//! it under the same lock before it waits.
//!
//! # Fairness
//!
//! The polls share the task's cooperative budget, and stop when that is spent. A future that uses no
//! budget gets at most [`MOST_POLLS`]. `yield_now` still yields, since Tokio defers its wake-up until the
//! task has returned.

use std::{
    future::poll_fn,
    mem::replace,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use tokio::task::coop::has_budget_remaining;

use super::Mutex;

/// The most polls of the future in one poll of its task.
const MOST_POLLS: usize = 3;

enum State {
    Polling,
    Waiting(Waker),
    Woken,
}

struct RepollWaker(Mutex<State>);

impl RepollWaker {
    fn enter(&self, state: State) -> State {
        replace(&mut *self.0.lock(), state)
    }

    /// Ends a poll. Returns false if a wake-up came during it.
    fn try_wait(&self, task: &Waker) -> bool {
        let mut state = self.0.lock();
        let may_wait = matches!(*state, State::Polling);
        if may_wait {
            *state = State::Waiting(task.clone());
        }
        may_wait
    }
}

impl Wake for RepollWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let State::Waiting(task) = self.enter(State::Woken) {
            task.wake();
        }
    }
}

/// Runs `future`. If it is woken during a poll, it is polled again at once, provided `is_wanted`.
pub(crate) async fn repolling<F: Future>(future: F, is_wanted: impl Fn() -> bool) -> F::Output {
    let shared = Arc::new(RepollWaker(Mutex::new(State::Woken)));
    let (waker, mut future) = (Waker::from(Arc::clone(&shared)), pin!(future));
    poll_fn(|task| {
        for _ in 0..MOST_POLLS {
            shared.enter(State::Polling);
            let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
            if poll.is_ready() || shared.try_wait(task.waker()) {
                return poll;
            }
            if !(has_budget_remaining() && is_wanted()) {
                break;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests;
