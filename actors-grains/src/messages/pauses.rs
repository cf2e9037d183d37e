//! The inboxes of one grain type that have met a failure. They outlast the activation, which the failure ends.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use actors_core::__private::host::Mutex;
use tokio::time::Instant;

use crate::sys::HashMap;

/// The pause doubles with each failure, from the first of these to the second.
const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(60);
/// An inbox that has not failed again for this long has moved to another silo, or was emptied.
const MEMORY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Pauses {
    by_key: Mutex<HashMap<Box<[u8]>, Pause>>,
    /// It spares each hint the lock.
    has_any: AtomicBool,
}

/// Why messages that had run were undone.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The last of them.
    Message,
    /// One of them, or another turn.
    Unknown,
    /// The store, an eviction or a kill. The pause stays short, since waiting for longer would not help.
    Outside,
}

struct Pause {
    length: Duration,
    until: Instant,
    suspects: u64,
}

impl Pauses {
    fn read<T>(&self, key: &[u8], read: impl FnOnce(&Pause) -> T) -> Option<T> {
        self.has_any.load(Relaxed).then(|| self.by_key.lock().get(key).map(read))?
    }

    pub(crate) fn is_paused(&self, key: &[u8]) -> bool {
        self.read(key, |pause| Instant::now() < pause.until).unwrap_or(false)
    }

    /// How many of the inbox's first messages may have caused its last failure.
    pub(crate) fn suspects(&self, key: &[u8]) -> Option<u64> {
        self.read(key, |pause| pause.suspects)
    }

    /// Notes a failure, and gives the length of the pause. The first has none, unless a message caused it.
    pub(crate) fn add(&self, key: &[u8], suspects: u64, cause: Cause) -> Duration {
        let (mut by_key, now) = (self.by_key.lock(), Instant::now());
        if by_key.len() == by_key.capacity() {
            by_key.retain(|_, pause| now < pause.until + MEMORY);
            let left = by_key.len();
            by_key.reserve(left);
        }
        let length = match by_key.get(key) {
            Some(_) if cause == Cause::Outside => SHORTEST,
            Some(last) => (last.length * 2).clamp(SHORTEST, LONGEST),
            None if cause == Cause::Message => SHORTEST,
            None => Duration::ZERO,
        };
        by_key.insert(key.into(), Pause { length, until: now + length, suspects });
        self.has_any.store(true, Relaxed);
        length
    }

    pub(crate) fn remove(&self, key: &[u8]) {
        let mut by_key = self.by_key.lock();
        by_key.remove(key);
        self.has_any.store(!by_key.is_empty(), Relaxed);
    }
}
