//! The reading end of the queue. The parent module states the protocol.

use std::ptr;

use super::{
    CLOSED, Cursor, DETACHED, LEFT, ONE_LEFT, ONE_SLOT, PARKED, Queue, Segment, Slot, WAITERS,
    position,
};
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// What a reader found when it tried to sleep.
#[derive(Debug, PartialEq)]
pub(crate) enum Park {
    /// The next claim, or closing, wakes it.
    Asleep,
    /// A claim is unread, though perhaps not filled yet.
    Busy,
    /// The queue is closed and every item was read.
    Drained,
}

/// The reading end.
pub(in crate::mailbox) struct Reader<'a, T>(pub(super) &'a Queue<T>);

impl<T> Reader<'_, T> {
    #[inline]
    pub(super) fn with_cursor<R>(
        &mut self,
        access: impl FnOnce(&Queue<T>, &mut Cursor<T>) -> R,
    ) -> R {
        // SAFETY: this is the only reader, and it is borrowed mutably.
        self.0.cursor.with_mut(|cursor| access(self.0, unsafe { &mut *cursor }))
    }

    /// The oldest item, if it is written. It counts against the capacity until [`Self::release`].
    #[inline(always)]
    pub(in crate::mailbox) fn pop(&mut self) -> Option<T> {
        self.with_cursor(|queue, cursor| {
            if cursor.index as usize == cursor.slots().len() {
                cursor.follow_link(queue)?;
            }
            let slot = &cursor.slots()[cursor.index as usize];
            if !slot.ready.load(Acquire) {
                return None;
            }
            // A sender reuses the slot only after a rewind, whose swap orders this store.
            slot.ready.store(false, Relaxed);
            // SAFETY: `ready` says that the sender wrote the item and let go, and it is read once.
            let item = slot.item.with_mut(|place| unsafe { place.read().assume_init() });
            cursor.index += 1;
            cursor.read = cursor.read.wrapping_add(ONE_SLOT);
            Some(item)
        })
    }

    /// Gives back the room of one popped item.
    #[inline]
    pub(in crate::mailbox) fn release(&mut self) {
        let released = &self.0.released;
        released.store(released.load(Relaxed).wrapping_add(ONE_SLOT), Relaxed);
    }

    /// Sleeps if every item was read, and gives back memory. Also says whether senders wait for room.
    pub(in crate::mailbox) fn park(&mut self) -> (Park, bool) {
        self.with_cursor(|queue, cursor| {
            let tail = queue.tail.load(Acquire);
            let wait_list = tail & WAITERS != 0;
            if position(tail) != cursor.read {
                return (Park::Busy, wait_list);
            }
            let len = cursor.slots().len();
            let keep = len > 0 && len <= Segment::<T>::KEPT && tail & CLOSED == 0;
            let rest = if keep { len as u64 * ONE_LEFT } else { DETACHED };
            let parked = (tail & !LEFT) | PARKED | rest;
            if queue.tail.compare_exchange(tail, parked, AcqRel, Relaxed).is_err() {
                return (Park::Busy, wait_list);
            }
            cursor.index = 0;
            let read = (cursor.read / ONE_SLOT) as u32;
            if !keep && len > 0 {
                cursor.move_to(ptr::null_mut());
                // The next burst is likely to be as long as this one.
                let burst = read.wrapping_sub(cursor.read_at_last_park) as usize;
                let len = burst.clamp(Segment::<T>::SHORTEST, Segment::<T>::LONGEST);
                queue.next_len.store(len, Relaxed);
            }
            cursor.read_at_last_park = read;
            (if tail & CLOSED == 0 { Park::Asleep } else { Park::Drained }, wait_list)
        })
    }
}

impl<T> Cursor<T> {
    #[inline]
    fn slots(&self) -> &[Slot<T>] {
        // SAFETY: only `move_to` frees the segment, and it replaces the pointer.
        unsafe { self.segment.as_ref() }.map_or(&[], |segment| &segment.slots)
    }

    #[cold]
    fn follow_link(&mut self, queue: &Queue<T>) -> Option<()> {
        // SAFETY: as in `slots`.
        let link = unsafe { self.segment.as_ref() }.map_or(&queue.first, |segment| &segment.next);
        let next = link.load(Acquire);
        if next.is_null() {
            return None;
        }
        // For `first`, which is linked again only after the swap that detaches.
        link.store(ptr::null_mut(), Relaxed);
        self.move_to(next);
        Some(())
    }

    /// Frees the current segment. Callers have read all its claimed slots, and none can be claimed.
    pub(super) fn move_to(&mut self, next: *mut Segment<T>) {
        let finished = std::mem::replace(&mut self.segment, next);
        self.index = 0;
        if !finished.is_null() {
            // SAFETY: it came from `Box::into_raw`, and no sender holds or can get a claim in it.
            drop(unsafe { Box::from_raw(finished) });
        }
    }
}
