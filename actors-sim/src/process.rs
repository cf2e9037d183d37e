//! A simulated process: a Tokio runtime with a paused clock, which runs only while it is stepped.
//!
//! # Protocol
//!
//! A *step* is one `block_on`, in up to three parts.
//!
//! 1. **Catch up.** The clock is moved to the present, if the process was paused or busy.
//! 2. **Run** the tasks until none is ready. Tokio is then about to park, and its hook wakes the step. A runtime
//!    that has been woken does not move its clock.
//! 3. **Wait**, if the caller gives a horizon. Tokio moves the clock to its next timer, or to the horizon if that
//!    is sooner. The hook after the park wakes the step, which returns before the timer's task has run.
//!
//! Tokio has no query for its next timer, and this is how the scheduler learns of it. `tests.rs` fails if Tokio
//! changes any of the behaviour above.
//!
//! Tasks that keep each other busy would stop time. So a step also ends after [`BUDGET`] turns. A task that spins
//! without any turn is found by `monitor.rs`.

mod monitor;
#[cfg(test)]
mod tests;

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use actors_core::__private::host::Mutex;
use futures::{future::LocalBoxFuture, task::AtomicWaker};
use tokio::{
    runtime::{Builder, Runtime},
    time::{Instant, advance, sleep_until},
};

pub(crate) use self::monitor::monitored;
use crate::history::Millis;

/// The most turns, and polls of the test, in one step.
const BUDGET: u32 = 1000;
/// A step that the monitor has woken this often is taken to spin.
const MOST_PROBES: u32 = 3;

/// What the running step shares with Tokio's hooks and the monitor. One process is stepped at a time.
#[derive(Default)]
pub(crate) struct Steps {
    waker: AtomicWaker,
    count: AtomicU64,
    /// The clock as it was when the step began to wait.
    waits_since: Mutex<Option<Instant>>,
    is_idle: AtomicBool,
    spent: AtomicU32,
    is_probed: AtomicBool,
    /// The seed that is running, for the monitor to name.
    pub(crate) seed: AtomicU64,
}

impl Steps {
    /// Counts a turn against the step's budget.
    pub(crate) fn spend(&self) {
        if self.spent.fetch_add(1, SeqCst) + 1 == BUDGET {
            self.waker.wake();
        }
    }

    fn before_park(&self) {
        if self.waits_since.lock().is_none() {
            self.is_idle.store(true, SeqCst);
            self.waker.wake();
        }
    }

    fn after_park(&self) {
        if self.waits_since.lock().is_some_and(|since| Instant::now() > since) {
            self.waker.wake();
        }
    }
}

/// The test's future. It need not be `Send`, so it is no task, and each step of its process polls it.
pub(crate) struct Main<'a, T> {
    future: LocalBoxFuture<'a, T>,
    woken: Arc<Woken>,
}

struct Woken(AtomicBool, Arc<Steps>);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
        self.1.waker.wake();
    }
}

impl<'a, T> Main<'a, T> {
    pub(crate) fn new(future: LocalBoxFuture<'a, T>, steps: &Arc<Steps>) -> Self {
        Self { future, woken: Arc::new(Woken(AtomicBool::new(true), Arc::clone(steps))) }
    }

    /// `None` unless it had been woken.
    fn poll(&mut self) -> Option<Poll<T>> {
        self.woken.0.swap(false, SeqCst).then(|| {
            self.woken.1.spend();
            let waker = Waker::from(Arc::clone(&self.woken));
            self.future.as_mut().poll(&mut Context::from_waker(&waker))
        })
    }
}

/// How a step ended.
#[derive(Debug, PartialEq)]
pub(crate) enum Step<T> {
    Idle,
    /// It has spent its budget.
    Busy,
    Spinning,
    /// The test's future has resolved.
    Done(T),
}

pub(crate) struct Process {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    steps: Arc<Steps>,
    started: Instant,
    /// The state of `fastrand` while it runs.
    random: u64,
}

impl Process {
    pub(crate) fn new(steps: &Arc<Steps>, random: u64) -> Self {
        let (before, after) = (Arc::clone(steps), Arc::clone(steps));
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .on_thread_park(move || before.before_park())
            .on_thread_unpark(move || after.after_park())
            .build()
            .expect("a runtime without I/O needs no resource");
        let started = runtime.block_on(async { Instant::now() });
        Self { runtime: Some(runtime), steps: Arc::clone(steps), started, random }
    }

    /// Runs `code` as this process, without running its tasks.
    pub(crate) fn enter<T>(&mut self, code: impl FnOnce() -> T) -> T {
        self.with_runtime(|runtime| {
            let _entered = runtime.enter();
            code()
        })
    }

    fn with_runtime<T>(&mut self, code: impl FnOnce(&Runtime) -> T) -> T {
        fastrand::seed(self.random);
        let outcome = code(self.runtime.as_ref().expect("it has not been dropped"));
        self.random = fastrand::get_seed();
        outcome
    }

    /// Also gives the clock afterwards. All three times are on this process's clock.
    pub(crate) fn step<T>(
        &mut self,
        now: Millis,
        mut main: Option<&mut Main<'_, T>>,
        horizon: impl FnOnce() -> Option<Millis>,
    ) -> (Step<T>, Millis) {
        let (steps, started, mut probes) = (Arc::clone(&self.steps), self.started, 0);
        let instant = |time| started + Duration::from_millis(time);
        steps.count.fetch_add(1, SeqCst);
        steps.spent.store(0, SeqCst);
        // Ready if the step ends early.
        let mut poll_work = |task: &mut Context<'_>| {
            steps.waker.register(task.waker());
            match main.as_mut().and_then(|main| main.poll()) {
                Some(Poll::Ready(outcome)) => return Poll::Ready(Step::Done(outcome)),
                Some(Poll::Pending) => steps.is_idle.store(false, SeqCst),
                None => {}
            }
            probes += u32::from(steps.is_probed.swap(false, SeqCst));
            match (steps.spent.load(SeqCst), probes) {
                (BUDGET.., _) => Poll::Ready(Step::Busy),
                (_, MOST_PROBES..) => Poll::Ready(Step::Spinning),
                _ => Poll::Pending,
            }
        };
        let step = async {
            let behind = instant(now).saturating_duration_since(Instant::now());
            if !behind.is_zero() {
                advance(behind).await;
            }
            steps.is_idle.store(false, SeqCst);
            let ran = poll_fn(|task| match poll_work(task) {
                Poll::Pending if steps.is_idle.load(SeqCst) => Poll::Ready(Step::Idle),
                other => other,
            });
            let (ran, since) = (ran.await, Instant::now());
            let horizon = matches!(ran, Step::Idle).then(horizon).flatten().map(instant);
            let Some(horizon) = horizon.filter(|horizon| *horizon > since) else { return ran };
            *steps.waits_since.lock() = Some(since);
            let mut timer = pin!(sleep_until(horizon));
            poll_fn(|task| {
                if Instant::now() > since || timer.as_mut().poll(task).is_ready() {
                    return Poll::Ready(Step::Idle);
                }
                poll_work(task)
            })
            .await
        };
        let ended = self.with_runtime(|runtime| {
            runtime.block_on(async { (step.await, started.elapsed().as_millis() as Millis) })
        });
        *steps.waits_since.lock() = None;
        steps.waker.take();
        ended
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It does not wait for what a test has put in the real blocking pool.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
