//! Refuses calls that would keep a silo busy for ever while it shuts down.
//!
//! Each call then carries its call chain: the handlers that led to it (`history.rs`). There are only so
//! many handlers, so work that never ends must come back to one. Only such a repeat is ever refused.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::time::Instant;

use super::history::Visits;

/// A chain may repeat a handler this often, and for this long, whichever is more.
const REPEATS: u32 = 8;
const GRACE: Duration = Duration::from_secs(3);

/// Decides which repeats are refused.
#[derive(Default)]
pub(crate) struct LoopBreaker {
    /// When the shutdown began, and how long it may take.
    clock: OnceLock<(Instant, Duration)>,
    /// No caller is left that a loop could be working for.
    ends_loops: AtomicBool,
}

impl LoopBreaker {
    pub(crate) fn begin(&self, limit: Duration) {
        self.clock.get_or_init(|| (Instant::now(), limit));
    }

    pub(crate) fn end_loops(&self) {
        self.ends_loops.store(true, SeqCst);
    }

    /// Refuses a repeat that is part of a long loop, or that could not end before the deadline.
    /// `queue` gives the time that the callee needs for the messages that it has.
    pub(crate) fn refuses(&self, visits: Visits, queue: impl FnOnce() -> Duration) -> bool {
        let Some(&(began, limit)) = self.clock.get().filter(|_| visits.repeats > 0) else {
            return false;
        };
        let is_a_loop = visits.repeats > REPEATS
            && visits.repeating_for() >= GRACE.min(limit / 4)
            && self.ends_loops.load(SeqCst);
        // The margins are for a wrong guess, stop hooks and last writes.
        let left = (limit - limit / 30).saturating_sub(began.elapsed());
        is_a_loop || queue().max(visits.interval).mul_f32(1.5) >= left
    }
}
