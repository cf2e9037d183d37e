//! Since when an actor's turns have been awaiting something. Only surveys need to know.

use std::{
    collections::BTreeMap,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::Instant;

use super::{ActorCell, TurnId};
use crate::{
    sys::{clock, sync::Mutex},
    telemetry,
};

const TICK: Duration = Duration::from_millis(50);

/// A time in ticks, which wraps around and is never 0. While nothing is suspended it is 0.
#[derive(Default)]
pub(super) struct SuspendedSince(AtomicU32);

/// For each overlapping turn that has awaited, the tick at which it first did.
#[derive(Default)]
pub(super) struct OverlappingSince(Mutex<BTreeMap<TurnId, u32>>);

fn age(since: u32, now: Instant) -> Duration {
    // It may have begun after `now` was read.
    TICK * (ticks(now).wrapping_sub(since) as i32).max(0) as u32
}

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
        Some(age(since, now))
    }

    /// Call when an overlapping turn first awaits. If this says so, call [`Self::end_overlapping`] at its end.
    #[inline]
    pub(crate) fn note_overlapping(&self, turn: TurnId) -> bool {
        let is_noted = telemetry::expects_surveys();
        if is_noted {
            let turns = self.cold().overlapping_since.get_or_init(Box::default);
            turns.0.lock().insert(turn, ticks(clock::now()));
        }
        is_noted
    }

    pub(crate) fn end_overlapping(&self, turn: TurnId) {
        if let Some(turns) = self.cold().overlapping_since.get() {
            turns.0.lock().remove(&turn);
        }
    }

    /// The handler and the age of the oldest overlapping turn.
    pub(crate) fn oldest_overlapping(&self, now: Instant) -> Option<(&'static str, Duration)> {
        let turns = self.cold_if_any()?.overlapping_since.get()?.0.lock();
        turns
            .iter()
            .map(|(turn, since)| (self.name_of(*turn), age(*since, now)))
            .max_by_key(|(_, age)| *age)
    }
}
