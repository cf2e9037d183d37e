//! The two clocks that are not Tokio's: the system's date, and real time.
//!
//! Timeouts inside one silo use Tokio's clock directly, so tests can pause them.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// For permits and remote deadlines, which other machines rely on.
#[inline]
pub(crate) fn real_now() -> Instant {
    Instant::now()
}

/// The system's date, for reminders. If a test has paused Tokio's clock, the date moves with that.
pub(crate) fn since_epoch() -> Duration {
    let read = || {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (real, tokio) = (Instant::now(), tokio::time::Instant::now().into_std());
        (wall + tokio.saturating_duration_since(real))
            .saturating_sub(real.saturating_duration_since(tokio))
    };
    // A thread that loses its core between the readings gets too early a time.
    read().max(read())
}
