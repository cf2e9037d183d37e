//! The argument of `#[on_reminder]`. It is here because `#[handlers]` can name no other crate.

use std::time::{Duration, SystemTime};

/// A grain's stored reminder, as `#[on_reminder]` and `cx.reminders()` see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reminder {
    name: String,
    due: SystemTime,
    period: Option<Duration>,
}

impl Reminder {
    /// Makes one that is not stored, for calling the hook on the bare struct in a unit test.
    pub fn new(name: impl Into<String>, due: SystemTime) -> Self {
        Self { name: name.into(), due, period: None }
    }

    /// The name that `cx.remind` was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// When the tick was, or is next, scheduled. A tick that is delivered twice has the same time.
    pub fn due(&self) -> SystemTime {
        self.due
    }

    /// The time between two ticks, if it repeats.
    pub fn period(&self) -> Option<Duration> {
        self.period
    }
}

/// Makes a reminder that may repeat.
pub fn reminder(name: String, due: SystemTime, period: Option<Duration>) -> Reminder {
    Reminder { name, due, period }
}
