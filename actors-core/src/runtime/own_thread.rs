//! Running an actor's task on a thread of its own.
//!
//! # Protocol
//!
//! The thread polls the same future that a Tokio task would. It has the actor's runtime entered, for timers,
//! sockets and `tokio::spawn`, but is not inside `block_on`. So it may block, as one of Tokio's blocking pool may.
//!
//! A wake-up sets `is_woken`, and the thread sleeps only while that is clear, both under one lock. From a wake-up
//! until it sleeps again it holds a paused clock, or a test would take a busy actor for a silent one.
//!
//! A runtime gives no notice of its shutdown, other than dropping its tasks. So one of those holds a
//! [`JoinOnDrop`] for as long as the thread runs.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    task::{self, Wake, Waker},
    thread,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use tokio::{runtime::Handle, sync::oneshot};

use super::hooks::log_failure;
use crate::{
    Failure, StartError, StopReason,
    cell::ActorCell,
    sys::{clock, simulation, threads::hold_paused_clock},
};

/// How long a runtime's shutdown waits for the thread, whose turn may never end.
const TIME_TO_DROP: Duration = Duration::from_secs(1);

#[inline(never)]
pub(super) fn spawn(cell: &ActorCell, runtime: Handle, task: BoxFuture<'static, ()>) {
    if simulation::is_active() {
        // A seed would not repeat with a second thread.
        runtime.spawn(task);
        return;
    }
    let signal = Arc::new(Signal { runtime, state: Mutex::default(), changed: Condvar::new() });
    let ((running, ended), (joinable, joined)) = (oneshot::channel::<()>(), mpsc::channel());
    let join = JoinOnDrop { signal: Arc::clone(&signal), joined };
    // The task is sent after the thread has started, so that a failure can be recorded before it is dropped.
    let (hand_over, handed_over) = mpsc::channel();
    let theirs = Arc::clone(&signal);
    let spawned = thread::Builder::new().name(cell.type_name().to_owned()).spawn(move || {
        // Dropped in this order, so that the task that wakes finds nothing to wait for.
        let _until_the_end = (joinable, running);
        handed_over.recv().map(|task| run(&theirs, task))
    });
    if let Err(error) = spawned {
        return fail_start(cell, Failure::error("own_thread", error.into()));
    }
    signal.wake_by_ref();
    hand_over.send(task).unwrap_or_else(|_| unreachable!("the thread waits for it"));
    signal.runtime.spawn(ended.map(move |_| drop(join)));
}

fn fail_start(cell: &ActorCell, failure: Failure) {
    log_failure(cell, &failure);
    // The other workers of a pool go on with its mailbox.
    if cell.cold().pool.get().is_none() {
        let label = cell.label().into();
        cell.decide_end(&StopReason::StartFailed(StartError { label, failure }));
    }
}

/// Polls the task to its end, or drops it when the runtime shuts down.
fn run(signal: &Arc<Signal>, mut task: BoxFuture<'static, ()>) {
    let (_entered, waker) = (signal.runtime.enter(), Waker::from(Arc::clone(signal)));
    while signal.wait() && task.poll_unpin(&mut task::Context::from_waker(&waker)).is_pending() {}
    drop(task);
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
        if std::mem::replace(&mut state.is_woken, true) || state.is_closed {
            return;
        }
        // A hold takes a thread of the blocking pool, so a clock that runs gets none.
        if state.clock_hold.is_none() && clock::may_be_paused() {
            state.clock_hold = hold_paused_clock(&self.runtime);
        }
        drop(state);
        self.changed.notify_one();
    }
}

/// Dropping it ends the thread after its poll, and waits until the actor's state has been dropped.
struct JoinOnDrop {
    signal: Arc<Signal>,
    joined: mpsc::Receiver<()>,
}

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        let mut state = self.signal.lock();
        (state.is_closed, state.clock_hold) = (true, None);
        drop(state);
        self.signal.changed.notify_one();
        let _ended_or_blocked = self.joined.recv_timeout(TIME_TO_DROP);
    }
}
