//! The one place where this crate reads the time and sleeps.
//!
//! Timers follow Tokio's clock, so tests can pause it.

use std::time::{Duration, SystemTime};

// For the deadlines of calls, which a silo keeps in real time.
pub(crate) use actors_core::__private::platform::real_now;
pub(crate) use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio::time::{Interval, MissedTickBehavior, interval};

pub(crate) fn now() -> Instant {
    Instant::now()
}

/// For the dates in certificates.
pub(crate) fn wall_now() -> SystemTime {
    SystemTime::now()
}

/// Ticks at once, and then every `period`. It does not catch up after a pause of the process.
pub(crate) fn ticker(period: Duration) -> Interval {
    let mut ticker = interval(period);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticker
}
