//! What the loom models share.

use std::{sync::Arc, task::Wake};

use loom::sync::Notify;

pub(crate) fn model(scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS=3` goes deeper, and takes minutes.
    builder.preemption_bound.get_or_insert(2);
    builder.check(scenario);
}

/// A waker that a loom thread can wait for.
#[derive(Default)]
pub(crate) struct NotifyWaker(pub(crate) Notify);

impl Wake for NotifyWaker {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}
