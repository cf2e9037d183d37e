//! The one place where this crate reads the time and sleeps.
//!
//! Deadlines follow Tokio's clock, so tests can pause it. What concerns a real thread uses real time.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::config::CallTimeout;

/// A timeout this long is none, which keeps every sum of instants in range.
pub(crate) const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// `None` is never.
pub(crate) fn later(now: Instant, delay: Duration) -> Option<Instant> {
    CallTimeout::After(delay).or(|| None).map(|delay| now + delay)
}

pub(crate) async fn until(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due).await,
        None => std::future::pending().await,
    }
}
