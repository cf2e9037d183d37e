//! Tells a workload that its actors have finished.

use std::{
    sync::atomic::{
        AtomicU64,
        Ordering::{AcqRel, Relaxed},
    },
    time::Duration,
};

use tokio::{sync::Notify, time::timeout};

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Latch {
    missing: AtomicU64,
    sum: AtomicU64,
    complete: Notify,
}

impl Latch {
    pub(super) fn expecting(results: u64) -> Self {
        Self { missing: results.into(), sum: 0.into(), complete: Notify::new() }
    }

    pub(super) fn report(&self, result: u64) {
        self.sum.fetch_add(result, Relaxed);
        if self.missing.fetch_sub(1, AcqRel) == 1 {
            self.complete.notify_one();
        }
    }

    /// Waits for every result and returns their sum.
    pub(super) async fn sum(&self) -> u64 {
        timeout(PATIENCE, self.complete.notified()).await.expect("the actors finish");
        self.sum.load(Relaxed)
    }
}
