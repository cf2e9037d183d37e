//! Since when the work that has an actor's state has been awaiting something.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::Instant;

use super::ActorCell;
use crate::{sys::clock, telemetry};

const TICK: Duration = Duration::from_millis(50);

/// A time in ticks, which wraps around and is never 0. While nothing is suspended it is 0.
#[derive(Default)]
pub(super) struct SuspendedSince(AtomicU32);

fn ticks(time: Instant) -> u32 {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    let since_start = time.into_std().saturating_duration_since(*START);
    ((since_start.as_millis() / TICK.as_millis()) as u32).wrapping_add(1).max(1)
}

impl ActorCell {
    /// Only the first call since [`Self::end_suspension`] reads the clock.
    #[inline]
    pub(crate) fn note_suspension(&self) {
        if telemetry::expects_surveys() && self.suspended_since.0.load(Relaxed) == 0 {
            self.suspended_since.0.store(ticks(clock::now()), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn end_suspension(&self) {
        self.suspended_since.0.store(0, Relaxed);
    }

    pub(crate) fn suspended_for(&self, now: Instant) -> Option<Duration> {
        let since = Some(self.suspended_since.0.load(Relaxed)).filter(|since| *since != 0)?;
        // It may have begun after `now` was read.
        Some(TICK * (ticks(now).wrapping_sub(since) as i32).max(0) as u32)
    }
}
