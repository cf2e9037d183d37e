//! Which turns made the changes that are only in memory, and whether a failing turn is among them.
//!
//! When a turn fails, the dirty state is still staged if that turn did not change it. Otherwise it may
//! be half changed, and all of it is undone. A reentrant turn counts as one turn for each *step*: the
//! code from one await to the next.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Only the code that has the state writes these, so they need no ordering.
#[derive(Default)]
pub(crate) struct DirtyTurns {
    /// The present turn has made a change.
    turn_made_change: AtomicBool,
    /// The present turn has called `cx.fail()`.
    turn_has_failed: AtomicBool,
    /// An earlier turn both made a change and failed.
    has_failed_change: AtomicBool,
    /// The earlier turns that made a change.
    turns: AtomicU64,
}

impl DirtyTurns {
    pub(super) fn clear(&self) {
        for flag in [&self.turn_made_change, &self.turn_has_failed, &self.has_failed_change] {
            flag.store(false, Relaxed);
        }
    }

    #[inline]
    pub(super) fn note_change(&self) {
        self.turn_made_change.store(true, Relaxed);
    }

    pub(crate) fn fail_step(&self) {
        self.turn_has_failed.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn complete_step(&self) {
        if self.turn_has_failed.load(Relaxed) {
            self.has_failed_change.store(self.may_be_half_changed(), Relaxed);
            self.turn_has_failed.store(false, Relaxed);
        }
        self.end_turn();
    }

    pub(super) fn is_failing(&self) -> bool {
        self.turn_has_failed.load(Relaxed)
    }

    /// Whether a turn that has ended made a change.
    pub(super) fn has_ended_turns(&self) -> bool {
        self.turns.load(Relaxed) > 0
    }

    /// Whether a failure may have left the state half changed.
    pub(crate) fn may_be_half_changed(&self) -> bool {
        self.turn_made_change.load(Relaxed) || self.has_failed_change.load(Relaxed)
    }

    /// Notes that the state is between turns, and says how many have changed it.
    #[inline]
    pub(crate) fn end_turn(&self) -> u64 {
        let turns = self.turns.load(Relaxed) + u64::from(self.turn_made_change.load(Relaxed));
        self.turn_made_change.store(false, Relaxed);
        self.turns.store(turns, Relaxed);
        turns
    }

    /// The changes have been staged or lost. Says how many ended turns made them.
    pub(super) fn take_turns(&self) -> u64 {
        self.turns.swap(0, Relaxed)
    }
}
