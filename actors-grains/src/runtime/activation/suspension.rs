//! Which async handlers of a type suspend.
//!
//! A suspended turn keeps the state from being encoded, so earlier turns' changes are sealed before it
//! starts. For a large state that costs far more than the turn, and is spared if it does not suspend.
//! That is a guess, so only answers of the same handler are ever left to wait on it.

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
    pub(super) fn expect(&self, handler: usize) -> bool {
        let count = |turns| (turns < TRIAL).then(|| turns + 1);
        self.0[handler].fetch_update(Relaxed, Relaxed, count) != Err(TRIAL)
    }

    pub(super) fn note(&self, handler: usize) {
        if self.0[handler].load(Relaxed) != HAS_SUSPENDED {
            self.0[handler].store(HAS_SUSPENDED, Relaxed);
        }
    }
}
