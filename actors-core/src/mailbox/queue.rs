//! The queue under a mailbox: many senders, one reader, a list of segments, no lock.
//!
//! All of the project's unsafe code is here, in [`reader`], and in the inbox's calls of [`Queue::reader`].
//!
//! # Protocol
//!
//! One word, `tail`, holds how many slots were ever claimed, how many are left in the last segment,
//! and the flags below. Each change to it is an `AcqRel` read-modify-write, so all changes form one
//! order and each sees what came before the earlier ones. That is why claiming, closing, parking
//! and announcing waiters exclude each other.
//!
//! - A sender claims a slot by a compare-and-swap, writes it, and sets its `ready` flag (`Release`,
//!   paired with the reader's `Acquire`). It follows the segment pointer only after the swap has
//!   succeeded: the reader frees no segment that has a claimed, unread slot.
//! - A sender that finds no slot left swaps in `LINKING`, which makes it the only writer of
//!   `segment`. It clears the flag before it links the new segment, so a reader that has read every
//!   claimed slot knows that nobody is linking and that it stands in the last segment.
//! - The reader then parks, and in the same swap either rewinds a small segment or detaches a large
//!   one. A sender that read the word earlier fails its own swap, so it never sees the difference.
#![allow(unsafe_code)]

mod load;
mod reader;

use std::{mem::MaybeUninit, ptr, sync::OnceLock, task::Waker};

pub(crate) use self::reader::Park;
pub(super) use self::reader::Reader;
use crate::sys::sync::{
    UnsafeCell,
    atomic::{
        AtomicBool, AtomicPtr, AtomicU64, AtomicUsize,
        Ordering::{AcqRel, Acquire, Relaxed, Release},
    },
    yield_now,
};

/// No slot can be claimed any more.
const CLOSED: u64 = 1;
/// The reader sleeps. Whoever clears this wakes it.
const PARKED: u64 = 1 << 1;
/// Senders wait for room, and new senders may not pass them.
const WAITERS: u64 = 1 << 2;
/// A sender is adding a segment.
const LINKING: u64 = 1 << 3;
/// There is no segment, so the next one is linked from `first`.
const DETACHED: u64 = 1 << 4;
const ONE_LEFT: u64 = 1 << 8;
const LEFT: u64 = 0xff * ONE_LEFT;
/// Positions count in this unit, at the top of the word, so that they wrap by themselves.
const ONE_SLOT: u64 = 1 << 16;

fn slots_left(tail: u64) -> usize {
    ((tail & LEFT) / ONE_LEFT) as usize
}

fn position(tail: u64) -> u64 {
    tail & !(ONE_SLOT - 1)
}

/// Negative when `to` was read before `from` overtook it.
fn distance(from: u64, to: u64) -> i64 {
    position(to).wrapping_sub(from) as i64 >> ONE_SLOT.trailing_zeros()
}

/// After a swap that was lost to another sender, leaves it the shared cache lines for a microsecond or
/// two. Passing them back and forth would double the cost of each send.
#[cold]
fn back_off(expected: u64, found: u64) {
    if position(found) != position(expected) {
        (0..64).for_each(|_| std::hint::spin_loop());
    }
}

/// The end of a queue at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position(u64);

struct Slot<T> {
    ready: AtomicBool,
    item: UnsafeCell<MaybeUninit<T>>,
}

struct Segment<T> {
    next: AtomicPtr<Segment<T>>,
    slots: Box<[Slot<T>]>,
}

impl<T> Segment<T> {
    /// The longest segment that an idle queue keeps. Zero for large items.
    const KEPT: usize = if cfg!(all(test, actors_loom)) { 1 } else { Self::fit(160, 0, 2) };
    const SHORTEST: usize = if Self::KEPT == 0 { 1 } else { Self::KEPT };
    const LONGEST: usize = if cfg!(all(test, actors_loom)) { 2 } else { Self::fit(8192, 8, 128) };

    const fn fit(bytes: usize, least: usize, most: usize) -> usize {
        match bytes / size_of::<Slot<T>>() {
            slots if slots < least => least,
            slots if slots > most => most,
            slots => slots,
        }
    }

    fn new(len: usize) -> Box<Self> {
        let slot = |_| Slot {
            ready: AtomicBool::new(false),
            item: UnsafeCell::new(MaybeUninit::uninit()),
        };
        Box::new(Self {
            next: AtomicPtr::new(ptr::null_mut()),
            slots: (0..len).map(slot).collect(),
        })
    }
}

/// Where the reader stands.
struct Cursor<T> {
    segment: *mut Segment<T>,
    read: u64,
    index: u32,
    /// In slots, and only a hint.
    read_at_last_park: u32,
}

// The order keeps what the reader writes away from the cache line that senders write.
#[repr(C)]
pub(super) struct Queue<T> {
    cursor: UnsafeCell<Cursor<T>>,
    /// How many items no longer count against the capacity. Only the reader writes it.
    released: AtomicU64,
    first: AtomicPtr<Segment<T>>,
    waker: OnceLock<Waker>,
    /// The length of the next segment; only a hint.
    next_len: AtomicUsize,
    /// See [`load`].
    next_check: AtomicU64,
    capacity: i64,
    /// Any earlier value of `released`, which spares senders the reader's cache line. `Relaxed`,
    /// like `released`: the bound guards no memory, and an old value only errs towards "full".
    released_seen: AtomicU64,
    segment: AtomicPtr<Segment<T>>,
    tail: AtomicU64,
}

// SAFETY: items only move between threads, and the protocol gives each slot one owner at a time.
unsafe impl<T: Send> Send for Queue<T> {}
// SAFETY: as above; the cursor is reached only through the one `Reader`.
unsafe impl<T: Send> Sync for Queue<T> {}

/// Whether a sender comes from the head of the wait list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SenderKind {
    New,
    Admitted,
}

#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    Full,
    Closed,
}

impl<T> Queue<T> {
    pub(super) fn new(capacity: Option<usize>) -> Self {
        let cursor = Cursor { segment: ptr::null_mut(), index: 0, read: 0, read_at_last_park: 0 };
        Self {
            tail: AtomicU64::new(DETACHED),
            segment: AtomicPtr::new(ptr::null_mut()),
            released_seen: AtomicU64::new(0),
            next_check: AtomicU64::new(0),
            capacity: capacity.map_or(i64::MAX, |capacity| capacity as i64),
            first: AtomicPtr::new(ptr::null_mut()),
            next_len: AtomicUsize::new(Segment::<T>::SHORTEST),
            waker: OnceLock::new(),
            cursor: UnsafeCell::new(cursor),
            released: AtomicU64::new(0),
        }
    }

    /// One try at the common case of [`Self::claim`].
    #[inline]
    pub(super) fn try_claim(&self) -> Option<Claim<'_, T>> {
        let tail = self.tail.load(Acquire);
        // While a sender links a segment, no slot is left.
        if tail & (CLOSED | WAITERS) != 0 || slots_left(tail) == 0 || !self.has_room(tail) {
            return None;
        }
        let slot = self.claim_in_last_segment(tail, slots_left(tail))?;
        Some(Claim { queue: self, slot, wake: tail & PARKED != 0 })
    }

    /// Takes the next place. The reader gets no further until the claim is filled.
    pub(super) fn claim(&self, sender: SenderKind) -> Result<Claim<'_, T>, Refusal> {
        loop {
            let tail = self.tail.load(Acquire);
            if tail & (CLOSED | WAITERS | LINKING) != 0 {
                if tail & CLOSED != 0 {
                    return Err(Refusal::Closed);
                } else if tail & WAITERS != 0 && sender == SenderKind::New {
                    return Err(Refusal::Full);
                } else if tail & LINKING != 0 {
                    yield_now();
                    continue;
                }
            }
            if !self.has_room(tail) {
                return Err(Refusal::Full);
            }
            let slot = match slots_left(tail) {
                0 => self.claim_in_new_segment(tail),
                left => self.claim_in_last_segment(tail, left),
            };
            if let Some(slot) = slot {
                return Ok(Claim { queue: self, slot, wake: tail & PARKED != 0 });
            }
        }
    }

    #[inline]
    fn has_room(&self, tail: u64) -> bool {
        distance(self.released_seen.load(Relaxed), tail) < self.capacity || {
            let released = self.released.load(Relaxed);
            self.released_seen.store(released, Relaxed);
            distance(released, tail) < self.capacity
        }
    }

    #[inline]
    fn claim_in_last_segment(&self, tail: u64, left: usize) -> Option<*const Slot<T>> {
        // Pairs with the store below. A newer segment than `tail` describes fails the swap.
        let segment = self.segment.load(Acquire);
        let claimed = (tail.wrapping_add(ONE_SLOT) - ONE_LEFT) & !PARKED;
        self.tail
            .compare_exchange(tail, claimed, AcqRel, Relaxed)
            .inspect_err(|now| back_off(tail, *now))
            .ok()?;
        // SAFETY: the swap claimed a slot of `segment`, which lives until that slot is read.
        let slots = unsafe { &(*segment).slots };
        Some(&slots[slots.len() - left])
    }

    #[cold]
    fn claim_in_new_segment(&self, tail: u64) -> Option<*const Slot<T>> {
        // Allocated first, so that other senders wait out only a few instructions.
        let len = self.next_len.load(Relaxed);
        let segment = Segment::new(len);
        let linking = (tail.wrapping_add(ONE_SLOT) | LINKING) & !(PARKED | DETACHED);
        self.tail.compare_exchange(tail, linking, AcqRel, Relaxed).ok()?;

        let segment = Box::into_raw(segment);
        let previous = self.segment.load(Relaxed);
        self.segment.store(segment, Release);
        self.next_len.store((len * 2).min(Segment::<T>::LONGEST), Relaxed);
        self.tail.fetch_xor(LINKING | ((len as u64 - 1) * ONE_LEFT), AcqRel);
        if tail & DETACHED == 0 {
            // SAFETY: the reader frees `previous` only after it sees this link, or after it has
            // read every claimed slot, and ours is not yet filled.
            unsafe { (*previous).next.store(segment, Release) };
        } else {
            self.first.store(segment, Release);
        }
        // SAFETY: the first slot is ours, and `segment` lives until it is read.
        Some(unsafe { (*segment).slots.as_ptr() })
    }

    /// Refuses all later claims. Returns whether senders wait for room.
    pub(super) fn close(&self) -> bool {
        let tail = self.tail.fetch_or(CLOSED, AcqRel);
        if tail & PARKED != 0 {
            self.wake();
        }
        tail & WAITERS != 0
    }

    pub(super) fn is_closed(&self) -> bool {
        self.tail.load(Acquire) & CLOSED != 0
    }

    /// After this, either the caller sees the room released so far or the reader sees the waiters.
    pub(super) fn set_waiters(&self) {
        self.tail.fetch_or(WAITERS, AcqRel);
    }

    pub(super) fn clear_waiters(&self) {
        self.tail.fetch_and(!WAITERS, AcqRel);
    }

    /// The reader's half of [`Self::set_waiters`]; a plain load could miss it.
    pub(super) fn has_waiters(&self) -> bool {
        self.tail.fetch_add(0, AcqRel) & WAITERS != 0
    }

    pub(super) fn capacity(&self) -> usize {
        usize::try_from(self.capacity).unwrap_or(usize::MAX)
    }

    pub(super) fn depth(&self) -> usize {
        let tail = self.tail.load(Acquire);
        distance(self.released.load(Relaxed), tail).max(0) as usize
    }

    /// Whether it is open, and no item is in it or waits for room.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        let tail = self.tail.load(Acquire);
        tail & (CLOSED | WAITERS) == 0 && position(tail) == self.released.load(Relaxed)
    }

    /// How many items were ever taken.
    #[inline]
    pub(super) fn taken(&self) -> u64 {
        self.released.load(Relaxed) / ONE_SLOT
    }

    pub(super) fn end_position(&self) -> Position {
        Position(self.tail.load(Acquire))
    }

    /// Negative once later items have been taken too.
    pub(super) fn queued_before(&self, end: Position) -> i64 {
        distance(self.released.load(Relaxed), end.0)
    }

    /// Names whom to wake, once, before the reader first parks.
    pub(super) fn set_waker(&self, waker: &Waker) {
        self.waker.get_or_init(|| waker.clone());
    }

    pub(super) fn wake(&self) {
        if let Some(waker) = self.waker.get() {
            waker.wake_by_ref();
        }
    }

    /// # Safety
    ///
    /// No other `Reader` of this queue may exist, and the end of the last one must happen before
    /// this call.
    #[inline]
    pub(super) unsafe fn reader(&self) -> Reader<'_, T> {
        Reader(self)
    }
}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        let mut reader = Reader(self);
        while reader.pop().is_some() {}
        reader.with_cursor(|_, cursor| cursor.move_to(ptr::null_mut()));
    }
}

/// A place in the queue that is taken but still empty.
#[must_use]
pub(crate) struct Claim<'a, T> {
    queue: &'a Queue<T>,
    slot: *const Slot<T>,
    wake: bool,
}

impl<T> Claim<'_, T> {
    #[inline]
    pub(crate) fn fill(self, item: T) {
        // SAFETY: the slot is this claim's alone, and alive, until `ready` is set.
        unsafe {
            (*self.slot).item.with_mut(|place| place.write(MaybeUninit::new(item)));
            (*self.slot).ready.store(true, Release);
        }
        if self.wake {
            self.queue.wake();
        }
    }
}
