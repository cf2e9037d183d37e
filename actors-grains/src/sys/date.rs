//! Stored times, which are milliseconds since the Unix epoch.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// The start of the year 10000. No stored time is later.
pub(crate) const NEVER: i64 = 253_402_300_800_000;

/// The system's date. If a test has paused Tokio's clock, the date moves with that.
pub(crate) fn since_epoch() -> Duration {
    if let Some(simulator) = super::simulation::current() {
        return simulator.date().duration_since(UNIX_EPOCH).unwrap_or_default();
    }
    let read = || {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (real, tokio) = (Instant::now(), tokio::time::Instant::now().into_std());
        (wall + tokio.saturating_duration_since(real))
            .saturating_sub(real.saturating_duration_since(tokio))
    };
    // A thread that loses its core between the readings gets too early a time.
    read().max(read())
}

/// Rounded down.
pub(crate) fn now() -> i64 {
    since_epoch().as_millis().min(NEVER as u128) as i64
}

/// The time after `delay`, rounded up so that nothing is early.
pub(crate) fn after(delay: Duration) -> i64 {
    rounded_up(since_epoch().saturating_add(delay))
}

pub(crate) fn rounded_up(span: Duration) -> i64 {
    span.as_nanos().div_ceil(1_000_000).min(NEVER as u128) as i64
}

pub(crate) fn span(millis: i64) -> Duration {
    Duration::from_millis(millis.clamp(0, NEVER) as u64)
}
