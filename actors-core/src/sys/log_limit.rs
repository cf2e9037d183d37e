//! Keeps an event that repeats from flooding the log.

use std::{
    collections::HashMap,
    hash::BuildHasher,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::{runtime, time::Instant};

use super::clock;

const EVENTS_PER_WINDOW: u32 = 10;
const WINDOW: Duration = Duration::from_secs(1);
/// A subject that has been quiet for this long may be forgotten, in real time.
const MEMORY: Duration = Duration::from_secs(600);

/// Logs as `tracing`'s macro of that level does, but at most ten times a second for each `subject`,
/// which is usually an actor's type. The next event that is logged has the field `left_out`.
#[doc(hidden)]
#[macro_export]
macro_rules! __log_limited {
    ($level:ident, $target:literal, $subject:expr, $($rest:tt)*) => {{
        static LIMIT: $crate::__private::telemetry::LogLimit = $crate::__private::telemetry::LogLimit::new();
        if let Some(left_out) = LIMIT.admit($subject) {
            let left_out = (left_out > 0).then_some(left_out);
            ::tracing::$level!(target: $target, left_out, $($rest)*);
        }
    }};
}

/// The limit of one place in the code. Each runtime counts by itself, as each may have its own clock.
#[derive(Debug, Default)]
pub struct LogLimit(Mutex<Option<HashMap<u64, Window>>>);

#[derive(Debug)]
struct Window {
    began: Instant,
    logged: u32,
    left_out: u64,
    last_used: std::time::Instant,
}

impl LogLimit {
    /// One that has logged nothing.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `None` if this event is to be left out. Otherwise how many were, since the last one.
    pub fn admit(&self, subject: &str) -> Option<u64> {
        let (now, last_used) = (clock::now(), std::time::Instant::now());
        let mut windows = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let windows = windows.get_or_insert_default();
        if windows.len() == windows.capacity() {
            windows.retain(|_, window| last_used - window.last_used < MEMORY);
            windows.reserve(windows.len());
        }
        let runtime = runtime::Handle::try_current().ok().map(|runtime| runtime.id());
        let key = windows.hasher().hash_one((runtime, subject));
        let fresh = Window { began: now, logged: 0, left_out: 0, last_used };
        let window = windows.entry(key).or_insert(fresh);
        if now.duration_since(window.began) >= WINDOW {
            (window.began, window.logged, window.last_used) = (now, 0, last_used);
        }
        if window.logged == EVENTS_PER_WINDOW {
            window.left_out += 1;
            return None;
        }
        window.logged += 1;
        Some(std::mem::take(&mut window.left_out))
    }
}
