//! A time at which some work is due, which anyone can bring forward.

use std::{
    sync::atomic::{AtomicI64, Ordering::SeqCst},
    time::Duration,
};

use tokio::{sync::Notify, time::timeout};

use crate::sys::date;

const UNSET: i64 = i64::MAX;
/// The system's clock may jump, so a long sleep is cut into sixteenths of at least this.
const SHORTEST_POLL: Duration = Duration::from_secs(10);

pub(super) struct Alarm {
    time: AtomicI64,
    brought_forward: Notify,
}

impl Alarm {
    pub(super) fn due_now() -> Self {
        Self { time: AtomicI64::new(0), brought_forward: Notify::new() }
    }

    /// Has it go off at `time`, or earlier.
    pub(super) fn set_by(&self, time: i64) {
        if self.time.load(SeqCst) > time && self.time.fetch_min(time, SeqCst) > time {
            self.brought_forward.notify_one();
        }
    }

    /// Resolves when it goes off, and unsets it. The work that follows must find what any later time was for.
    pub(super) async fn wait(&self) {
        loop {
            let time = self.time.load(SeqCst);
            let left = date::span(time - date::now());
            if time == UNSET {
                self.brought_forward.notified().await;
            } else if left.is_zero() {
                return self.time.store(UNSET, SeqCst);
            } else {
                let sleep = left.min((left / 16).max(SHORTEST_POLL));
                let _either_way = timeout(sleep, self.brought_forward.notified()).await;
            }
        }
    }
}
