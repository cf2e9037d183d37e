//! Which turns made the changes that are only in memory, and whether a failing one is among them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Only the code that has the state writes it.
#[derive(Default)]
pub(crate) struct Dirt {
    /// The present turn has made a change.
    is_touched: AtomicBool,
    /// The present turn has called `cx.fail()`.
    is_blamed: AtomicBool,
    /// An earlier turn did both.
    is_spoiled: AtomicBool,
    /// The earlier turns that made a change.
    turns: AtomicU64,
}

impl Dirt {
    pub(super) fn clear(&self) {
        for flag in [&self.is_touched, &self.is_blamed, &self.is_spoiled] {
            flag.store(false, Relaxed);
        }
    }

    #[inline]
    pub(super) fn touch(&self) {
        self.is_touched.store(true, Relaxed);
    }

    pub(crate) fn fail_step(&self) {
        self.is_blamed.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn complete_step(&self) {
        if self.is_blamed.load(Relaxed) {
            self.is_spoiled.store(self.is_suspect(), Relaxed);
            self.is_blamed.store(false, Relaxed);
        }
        self.end_turn();
    }

    /// Whether a failure may have left the state half changed.
    pub(crate) fn is_suspect(&self) -> bool {
        self.is_touched.load(Relaxed) || self.is_spoiled.load(Relaxed)
    }

    /// Notes that the state is between turns, and says how many have changed it.
    #[inline]
    pub(crate) fn end_turn(&self) -> u64 {
        let turns = self.turns.load(Relaxed) + u64::from(self.is_touched.load(Relaxed));
        self.is_touched.store(false, Relaxed);
        self.turns.store(turns, Relaxed);
        turns
    }

    /// The changes are sealed or lost. Says how many turns that have ended made them.
    pub(super) fn take_turns(&self) -> u64 {
        self.turns.swap(0, Relaxed)
    }
}
