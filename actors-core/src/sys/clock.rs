//! The one place where this crate reads the time and sleeps.
//!
//! Deadlines follow Tokio's clock, so tests can pause it. What concerns a real thread uses real time.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub(crate) use tokio::time::timeout;

use super::simulation;

/// A timeout this long is none, which keeps every sum of instants in range.
pub(crate) const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[inline]
pub(crate) fn now() -> Instant {
    Instant::now()
}

/// True if the clock of this thread's runtime is paused, and seldom otherwise. Tokio has no query for that.
pub(crate) fn may_be_paused() -> bool {
    let earlier = now();
    now() == earlier
}

/// Real time, which a paused Tokio clock does not stop. Only a simulation replaces it.
#[inline]
pub fn real_now() -> std::time::Instant {
    if simulation::is_active() { now().into_std() } else { std::time::Instant::now() }
}

/// Resolves `delay` after this call, or never if that is [`FOR_EVER`] or more.
pub(crate) fn sleep(delay: Duration) -> impl Future<Output = ()> {
    until(later(now(), delay))
}

/// `None` is never.
pub(crate) fn later(now: Instant, delay: Duration) -> Option<Instant> {
    (delay < FOR_EVER).then(|| now + delay)
}

pub(crate) async fn until(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due).await,
        None => std::future::pending().await,
    }
}
