//! Running an actor's task on a thread of its own.
//!
//! # Protocol
//!
//! The thread polls the same future that a Tokio task would. It has the actor's runtime entered, for timers,
//! sockets and `tokio::spawn`, but is not inside `block_on`. So it may block, as one of Tokio's blocking pool may.
//!
//! A wake-up sets `is_woken`, and the thread sleeps only while that is clear, both under one lock. From a wake-up
//! until it sleeps again it holds a paused clock, or the runtime would take a busy actor for a silent one.
//!
//! A runtime gives no notice of its shutdown, other than dropping its tasks. So one of those holds a [`Closer`].

use std::{
    future::pending,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    task::{self, Wake, Waker},
    thread,
};

use futures::{FutureExt, future::BoxFuture};
use tokio::runtime::Handle;

use super::hooks::log_failure;
use crate::{
    Failure, StartError, StopReason,
    cell::ActorCell,
    sys::{simulation, threads::hold_paused_clock},
};

#[inline(never)]
pub(super) fn spawn(cell: &ActorCell, runtime: Handle, task: BoxFuture<'static, ()>) {
    if simulation::is_active() {
        // A seed would not repeat with a second thread.
        runtime.spawn(task);
        return;
    }
    let signal = Arc::new(Signal { runtime, state: Mutex::default(), changed: Condvar::new() });
    signal.wake_by_ref();
    let closer = Closer(signal);
    // The task is sent after the thread has started, so that a failure can be recorded before it is dropped.
    let (hand_over, handed_over) = mpsc::channel();
    let thread = thread::Builder::new().name(cell.type_name().to_owned());
    match thread.spawn(move || handed_over.recv().map(|task| run(closer, task))) {
        Ok(_detached) => hand_over.send(task).unwrap_or_else(|_| unreachable!("the thread waits")),
        Err(error) => {
            let failure = Failure::error("own_thread", error.into());
            log_failure(cell, &failure);
            // The other workers of a pool go on with its mailbox.
            if cell.cold().pool.get().is_none() {
                let label = cell.label().into();
                cell.decide_end(&StopReason::StartFailed(StartError { label, failure }));
            }
        }
    }
}

/// Polls the task to its end, or drops it when the runtime shuts down.
fn run(at_end: Closer, mut task: BoxFuture<'static, ()>) {
    let signal = &at_end.0;
    let _entered = signal.runtime.enter();
    let at_shutdown = Closer(Arc::clone(signal));
    let sentinel = signal.runtime.spawn(pending::<()>().map(move |()| drop(at_shutdown)));
    let waker = Waker::from(Arc::clone(signal));
    while signal.wait() && task.poll_unpin(&mut task::Context::from_waker(&waker)).is_pending() {}
    drop(task);
    sentinel.abort();
}

struct Signal {
    runtime: Handle,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_woken: bool,
    is_closed: bool,
    clock_hold: Option<mpsc::Sender<()>>,
}

impl Signal {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps until there has been a wake-up. False if the thread is to end.
    fn wait(&self) -> bool {
        let mut state = self.lock();
        while !std::mem::take(&mut state.is_woken) && !state.is_closed {
            state.clock_hold = None;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        !state.is_closed
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = self.lock();
        if !std::mem::replace(&mut state.is_woken, true) && !state.is_closed {
            state.clock_hold = state.clock_hold.take().or_else(|| hold_paused_clock(&self.runtime));
            drop(state);
            self.changed.notify_one();
        }
    }
}

/// Dropping it ends the thread after its poll, and lets go of the clock for good.
struct Closer(Arc<Signal>);

impl Drop for Closer {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        (state.is_closed, state.clock_hold) = (true, None);
        self.0.changed.notify_one();
    }
}
