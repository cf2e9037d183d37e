//! The words by which a queue's load is watched. They guard no memory, so all is `Relaxed`.
//!
//! `next_look` is the position from which on an ask is to look at the load, with two flags below it.

use super::{LINE, ONE_SLOT, Queue, distance, position};
use crate::sync::atomic::Ordering::Relaxed;

/// Asks look even if the queue is shallow.
const EVERY_LOOK: u64 = 1;
/// The last look did not find it shallow.
const WAS_DEEP: u64 = 1 << 1;

impl<T> Queue<T> {
    #[inline]
    pub(in crate::mailbox) fn is_due_for_a_look(&self) -> bool {
        let tail = self.tail.load(Relaxed);
        tail & LINE != 0 || distance(position(self.next_look.load(Relaxed)), tail) >= 0
    }

    #[inline]
    pub(in crate::mailbox) fn wants_every_look(&self) -> bool {
        self.next_look.load(Relaxed) & EVERY_LOOK != 0 || self.tail.load(Relaxed) & LINE != 0
    }

    pub(in crate::mailbox) fn was_deep(&self) -> bool {
        self.next_look.load(Relaxed) & WAS_DEEP != 0
    }

    #[inline]
    pub(in crate::mailbox) fn look_again_after(&self, items: u64, is_deep: bool) {
        let ahead = if items == 0 { EVERY_LOOK } else { items * ONE_SLOT };
        let ahead = if is_deep { ahead | WAS_DEEP } else { ahead };
        self.next_look.store(position(self.tail.load(Relaxed)).wrapping_add(ahead), Relaxed);
    }

    pub(in crate::mailbox) fn count_abandoned(&self) {
        self.abandoned.fetch_add(1, Relaxed);
    }

    pub(in crate::mailbox) fn count_overlapping(&self, change: i32) {
        self.overlapping.fetch_add(change as u32, Relaxed);
    }

    #[inline]
    pub(in crate::mailbox) fn overlapping(&self) -> u32 {
        self.overlapping.load(Relaxed)
    }

    /// How many items were ever taken, and how many of those were abandoned.
    pub(in crate::mailbox) fn totals(&self) -> (u64, u64) {
        (self.released.load(Relaxed) / ONE_SLOT, self.abandoned.load(Relaxed).into())
    }
}
