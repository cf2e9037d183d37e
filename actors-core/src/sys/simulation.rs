//! Where `actors-sim` takes the system's place, on one thread at a time.
//!
//! Without the feature `_simulation`, [`is_active`] is a constant, and so all that depends on it compiles to
//! nothing. With it, a thread that has no [`Simulator`] behaves as in production.

use std::{
    cell::RefCell,
    sync::Arc,
    task::{Poll, Waker},
    time::{Duration, SystemTime},
};

use futures::future::BoxFuture;

/// What runs a thread's runtimes under simulated time. It has seeded that thread's `fastrand`.
pub trait Simulator: Send + Sync {
    /// The date, as the running process sees it.
    fn date(&self) -> SystemTime;

    /// A turn begins.
    fn on_turn(&self, actor: &'static str, name: Option<&str>, handler: &'static str);

    /// Adds a line to the history.
    fn record(&self, kind: Record, text: String);

    /// Runs `job` on another thread, while nothing else runs.
    fn run_blocking(&self, job: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()>;

    /// Lets all else run until `poll` is ready or the time is up. Only such a job may call this.
    fn block_on(&self, timeout: Option<Duration>, poll: &mut dyn FnMut(&Waker) -> Poll<()>);
}

/// What a line of a history is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record {
    /// A message or a change that is gone, though it had been accepted.
    Loss,
    /// Anything else.
    Other,
}

thread_local!(static CURRENT: RefCell<Option<Arc<dyn Simulator>>> = const { RefCell::new(None) });

/// Sets this thread's simulator, and gives the last.
pub fn replace(simulator: Option<Arc<dyn Simulator>>) -> Option<Arc<dyn Simulator>> {
    CURRENT.replace(simulator)
}

/// Whether this thread has a simulator.
#[inline(always)]
pub fn is_active() -> bool {
    cfg!(feature = "_simulation") && CURRENT.try_with(|it| it.borrow().is_some()) == Ok(true)
}

/// This thread's simulator.
#[inline(always)]
pub fn current() -> Option<Arc<dyn Simulator>> {
    if is_active() { CURRENT.with_borrow(Clone::clone) } else { None }
}

/// Adds a line to the history, if there is one.
#[inline(always)]
pub fn record(kind: Record, text: impl FnOnce() -> String) {
    if let Some(simulator) = current() {
        simulator.record(kind, text());
    }
}
