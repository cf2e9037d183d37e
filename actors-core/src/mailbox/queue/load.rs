//! The words by which a queue's load is watched. They guard no memory, so all is `Relaxed`.
//!
//! `next_check` is the position from which on an ask must check the load, with two flags below it.

use super::{ONE_SLOT, Queue, WAITERS, distance, position};
use crate::sys::sync::atomic::Ordering::Relaxed;

/// Asks check even if the queue is shallow.
const EVERY_CHECK: u64 = 1;
/// The last check did not find it shallow.
const WAS_DEEP: u64 = 1 << 1;

impl<T> Queue<T> {
    #[inline]
    pub(in crate::mailbox) fn is_load_check_due(&self) -> bool {
        let tail = self.tail.load(Relaxed);
        tail & WAITERS != 0 || distance(position(self.next_check.load(Relaxed)), tail) >= 0
    }

    #[inline]
    pub(in crate::mailbox) fn wants_every_check(&self) -> bool {
        self.next_check.load(Relaxed) & EVERY_CHECK != 0 || self.tail.load(Relaxed) & WAITERS != 0
    }

    pub(in crate::mailbox) fn was_deep(&self) -> bool {
        self.next_check.load(Relaxed) & WAS_DEEP != 0
    }

    #[inline]
    pub(in crate::mailbox) fn check_load_after(&self, items: u64, is_deep: bool) {
        let ahead = if items == 0 { EVERY_CHECK } else { items * ONE_SLOT };
        let ahead = if is_deep { ahead | WAS_DEEP } else { ahead };
        self.next_check.store(position(self.tail.load(Relaxed)).wrapping_add(ahead), Relaxed);
    }
}
