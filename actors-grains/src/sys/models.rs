//! What the loom models share.

use std::{sync::Arc, task::Wake};

use loom::sync::{MutexGuard, Notify};

pub(crate) fn model(scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS=4` goes deeper.
    builder.preemption_bound.get_or_insert(3);
    builder.check(scenario);
}

/// Loom's mutex, with the interface of the core's.
#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// A waker that a loom thread can wait for.
#[derive(Default)]
pub(crate) struct NotifyWaker(pub(crate) Notify);

impl Wake for NotifyWaker {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}
