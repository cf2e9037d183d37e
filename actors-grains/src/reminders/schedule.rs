//! When a reminder is due.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actors_core::__private::{host::reminder, macros::Reminder};

use crate::{
    store::ReminderRecord,
    sys::date::{NEVER, after, rounded_up, span},
};

/// When a reminder fires, for [`remind`](crate::GrainContext::remind).
///
/// Times follow the system's clock, and are rounded up to the millisecond. In a test that pauses Tokio's
/// clock they follow that instead, so the test need not wait.
///
/// ```
/// use actors_grains::Schedule;
/// use std::time::{Duration, SystemTime};
///
/// let day = Duration::from_secs(86_400);
/// let (daily, tomorrow) = (Schedule::every(day), Schedule::at(SystemTime::now() + day));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    first: When,
    period: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum When {
    After(Duration),
    At(SystemTime),
}

impl Schedule {
    /// Once, after `delay`.
    pub fn after(delay: Duration) -> Self {
        Self { first: When::After(delay), period: None }
    }

    /// Once, at `time`, or soon if that has passed.
    pub fn at(time: impl Into<SystemTime>) -> Self {
        Self { first: When::At(time.into()), period: None }
    }

    /// Repeatedly, once in each `period`. The first tick is one period from now.
    ///
    /// A late tick does not move the later ones. If several are missed, only one is delivered. Setting a
    /// reminder to the period that it already has keeps its times.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn every(period: Duration) -> Self {
        Self::after(period).then_every(period)
    }

    /// Repeats it in each `period` after its first tick, as [`every`](Self::every) does.
    ///
    /// Setting it again keeps its times if the period is the same. If it begins [`at`](Self::at) a time,
    /// that must also be the time of its next tick or of an earlier one. Otherwise it replaces the stored one.
    ///
    /// ```
    /// # use actors_grains::Schedule;
    /// # use std::time::Duration;
    /// let soon_and_hourly = Schedule::after(Duration::from_secs(5)).then_every(Duration::from_secs(3600));
    /// ```
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn then_every(self, period: Duration) -> Self {
        assert!(!period.is_zero(), "the period of a reminder must be more than zero");
        Self { period: Some(period), ..self }
    }

    pub(super) fn is_delay(self) -> bool {
        matches!(self.first, When::After(_))
    }

    /// The first due time, and the period.
    pub(super) fn starting_now(self) -> (i64, Option<i64>) {
        let at = |time: SystemTime| rounded_up(time.duration_since(UNIX_EPOCH).unwrap_or_default());
        let due = match self.first {
            When::After(delay) => after(delay),
            When::At(time) => at(time),
        };
        (due, self.period.map(rounded_up))
    }
}

pub(super) fn as_reminder(record: &ReminderRecord) -> Reminder {
    reminder(record.name().to_owned(), UNIX_EPOCH + span(record.due()), record.period().map(span))
}

/// The first time after `now` that is a whole number of periods after `due`.
pub(super) fn next_due(due: i64, period: i64, now: i64) -> i64 {
    let period = period.clamp(1, NEVER);
    (due + ((now - due).max(0) / period + 1) * period).min(NEVER)
}
