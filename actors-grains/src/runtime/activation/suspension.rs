//! Which async handlers of a type really suspend.
//!
//! The state cannot be encoded while a turn is suspended, so earlier turns' changes are staged before an
//! async turn starts. For a large state that costs far more than the turn, and it is skipped for a
//! handler that has never suspended. That is a guess, so only replies of the same handler are left to
//! wait on it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// After this many turns without suspending, a handler is expected to go on so.
const TRIAL: u8 = 8;
const HAS_SUSPENDED: u8 = u8::MAX;

/// For each handler, how many of its turns have started, up to [`TRIAL`].
pub(crate) struct Suspensions(Box<[AtomicU8]>);

impl Suspensions {
    pub(crate) fn new(handlers: usize) -> Self {
        Self((0..handlers).map(|_| AtomicU8::new(0)).collect())
    }

    /// Notes the start of a turn, and says whether it is expected to suspend.
    pub(super) fn is_likely(&self, handler: usize) -> bool {
        let count = |turns| (turns < TRIAL).then(|| turns + 1);
        self.0[handler].fetch_update(Relaxed, Relaxed, count) != Err(TRIAL)
    }

    pub(super) fn note(&self, handler: usize) {
        if self.0[handler].load(Relaxed) != HAS_SUSPENDED {
            self.0[handler].store(HAS_SUSPENDED, Relaxed);
        }
    }
}
