//! When a reminder is due, and the clock that says so.

use std::{
    fmt::Debug,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actors_core::__private::{host::reminder, macros::Reminder};

use crate::{store::ReminderRecord, sys::clock};

/// The start of the year 10000, in milliseconds. Later times are this one, which keeps sums in range.
const NEVER: i64 = 253_402_300_800_000;

/// When a reminder fires. Times are kept to the millisecond, rounded up.
///
/// They follow the system's clock. Under a paused Tokio clock they follow that, so tests need not wait.
///
/// ```
/// use actors_grains::Schedule;
/// use std::time::{Duration, SystemTime};
///
/// let day = Duration::from_secs(86_400);
/// let (daily, tomorrow) = (Schedule::every(day), Schedule::at(SystemTime::now() + day));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule(When);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum When {
    After(Duration),
    At(SystemTime),
    Every(Duration),
}

impl Schedule {
    /// Once, after `delay`.
    pub fn after(delay: Duration) -> Self {
        Self(When::After(delay))
    }

    /// Once, at `time`, or soon if that has passed.
    pub fn at(time: impl Into<SystemTime>) -> Self {
        Self(When::At(time.into()))
    }

    /// After each `period`, at a rate that does not drift. Missed ticks collapse into one. A reminder
    /// that has this period already keeps its times.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn every(period: Duration) -> Self {
        assert!(!period.is_zero(), "the period of a reminder must be more than zero");
        Self(When::Every(period))
    }

    pub(super) fn is_delay(self) -> bool {
        matches!(self.0, When::After(_))
    }

    /// The first due time, and the period.
    pub(super) fn starting_now(self) -> (i64, Option<i64>) {
        match self.0 {
            When::After(delay) => (rounded_up(clock::since_epoch().saturating_add(delay)), None),
            When::At(time) => {
                (rounded_up(time.duration_since(UNIX_EPOCH).unwrap_or_default()), None)
            }
            When::Every(period) => {
                (rounded_up(clock::since_epoch().saturating_add(period)), Some(rounded_up(period)))
            }
        }
    }
}

fn rounded_up(span: Duration) -> i64 {
    span.as_nanos().div_ceil(1_000_000).min(NEVER as u128) as i64
}

/// Milliseconds since the Unix epoch, rounded down.
pub(super) fn now() -> i64 {
    clock::since_epoch().as_millis().min(NEVER as u128) as i64
}

pub(super) fn span(millis: i64) -> Duration {
    Duration::from_millis(millis.clamp(0, NEVER) as u64)
}

pub(super) fn as_reminder(record: &ReminderRecord) -> Reminder {
    reminder(record.name().to_owned(), UNIX_EPOCH + span(record.due()), record.period().map(span))
}

/// The first time after `now` that is a whole number of periods after `due`.
pub(super) fn next_due(due: i64, period: i64, now: i64) -> i64 {
    let period = period.clamp(1, NEVER);
    (due + ((now - due).max(0) / period + 1) * period).min(NEVER)
}
