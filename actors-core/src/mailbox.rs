//! A bounded queue with an overflow policy. It knows nothing of actors.
//!
//! Senders put items into the lock-free `queue`, and the one [`Inbox`] takes them out. Under the default
//! policy, a sender that finds the queue full leaves its item in the `wait_list`: that is backpressure.
//! Whoever finds room later *admits* it, which moves the item into the queue. `admitted` says when the
//! sender is then woken.
//!
//! No waiter is forgotten. The first one sets the queue's `WAITERS` flag and then tries again for room. The
//! reader frees room and then reads that flag, at the latest before it suspends. One of them sees the other.

mod admitted;
mod control;
mod inbox;
mod load;
#[cfg(all(test, actors_loom))]
mod models;
mod overload;
mod queue;
mod wait_list;

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    task::Waker,
};

use once_cell::race::OnceBox;

use self::{
    admitted::{Admitted, Whom},
    inbox::Ahead,
    queue::{Claim, Queue, Refusal, SenderKind},
    wait_list::{WaitList, Waiter},
};
pub(crate) use self::{
    control::{MailboxControl, WaitStatus},
    inbox::{Inbox, MailboxOwner, Popped},
    overload::Shedders,
    queue::Park,
    wait_list::WaiterId,
};
pub use self::{
    overload::{IncomingAsk, Overloaded, QueueState, Shedder},
    queue::Position,
};
use crate::{
    Overflow,
    sys::{
        clock,
        sync::{Mutex, yield_now},
    },
};

/// The most items taken between two looks at waiting senders.
const LONGEST_LOOK_INTERVAL: usize = 32;

// The order keeps what the reader reads away from the end of the queue, which senders write.
#[repr(C)]
pub(crate) struct Mailbox<T> {
    cold: OnceBox<ColdState<T>>,
    overflow: Overflow,
    /// Whether there can be several readers: a pool's workers, or senders that evict.
    is_shared: bool,
    /// One less than the items taken between two looks at waiting senders, which are a power of two.
    look_mask: u8,
    /// Whether admitted senders have yet to be woken. Only the reader sets it, under the wait list's lock.
    holds_senders: AtomicBool,
    queue: Queue<T>,
}

/// What a mailbox with one reader allocates only under load.
struct ColdState<T> {
    wait_list: Mutex<WaitList<T>>,
    /// Held by each reader of a shared mailbox while it reads.
    shared_reading: Mutex<Ahead<T>>,
    /// Items that were taken out of their order, while an older one still waits. Only readers write it.
    gaps: AtomicU32,
    abandoned: AtomicU32,
    overlapping: AtomicU32,
}

impl<T> Mailbox<T> {
    fn cold(&self) -> &ColdState<T> {
        self.cold.get_or_init(|| {
            let (wait_list, shared_reading, gaps, abandoned, overlapping) = Default::default();
            Box::new(ColdState { wait_list, shared_reading, gaps, abandoned, overlapping })
        })
    }
}

/// What a sender does if the mailbox is full and its policy is to wait.
#[derive(Clone, Copy, Debug)]
pub enum SendMode<'a> {
    /// It gives up.
    Try,
    /// It waits, and is woken when its item is in.
    Tell(&'a Waker),
    /// It waits, and is woken only if the mailbox closes first.
    Ask(&'a Waker),
}

pub(crate) enum Sent<T> {
    Accepted,
    WaitingForRoom(WaiterId),
    Full(T),
    Closed(T),
}

impl<T: Send> Mailbox<T> {
    #[inline]
    pub(crate) fn new(capacity: Option<usize>, overflow: Overflow) -> Self {
        let interval = (capacity.unwrap_or(usize::MAX) / 2).clamp(1, LONGEST_LOOK_INTERVAL);
        let mailbox = Self {
            cold: OnceBox::new(),
            overflow,
            is_shared: overflow == Overflow::DropOldest,
            look_mask: (1 << interval.ilog2()) - 1,
            holds_senders: AtomicBool::new(false),
            queue: Queue::new(capacity),
        };
        // Loom cannot see a `OnceBox`, so it could not order what is made in one.
        #[cfg(all(test, actors_loom))]
        mailbox.cold();
        mailbox
    }

    /// A mailbox whose inbox can be [shared](Inbox::of_shared).
    pub(crate) fn shared(capacity: Option<usize>, overflow: Overflow) -> Self {
        Self { is_shared: true, ..Self::new(capacity, overflow) }
    }

    /// Whether it is open, and no item is in it or waits for room.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.queue.is_idle()
    }

    /// Takes the first waiting item that is `wanted` out of the wait list, as if it had been admitted.
    fn take_waiting(&self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let mut wait_list = self.cold().wait_list.lock();
        let is_open = !self.queue.is_closed();
        let (waiter_id, _) =
            wait_list.iter().find(|(_, waiter)| is_open && wanted(&waiter.item))?;
        self.leave(&mut wait_list, waiter_id).map(|waiter| waiter.item)
    }

    /// Takes an item out of the wait list. `None` if it was admitted first.
    pub(crate) fn cancel_wait(&self, waiter_id: WaiterId) -> Option<T> {
        // Bound first, so that the waker is dropped after the lock is.
        let waiter = self.leave(&mut self.cold().wait_list.lock(), waiter_id);
        waiter.map(|waiter| waiter.item)
    }

    fn leave(&self, wait_list: &mut WaitList<T>, waiter_id: WaiterId) -> Option<Waiter<T>> {
        let waiter = wait_list.leave(waiter_id)?;
        if wait_list.len() == 0 {
            self.queue.clear_waiters();
        }
        Some(waiter)
    }

    /// A place in the queue, if one can be had in the quickest way. Otherwise use [`Self::send`].
    #[inline]
    pub(crate) fn try_claim(&self) -> Option<Claim<'_, T>> {
        self.queue.try_claim()
    }

    /// Offers an item. Each item that the policy drops goes to `discard`, under no lock.
    #[inline]
    pub(crate) fn send(&self, item: T, send_mode: SendMode<'_>, discard: impl FnMut(T)) -> Sent<T> {
        match self.queue.claim(SenderKind::New) {
            Ok(claim) => {
                claim.fill(item);
                Sent::Accepted
            }
            Err(Refusal::Closed) => Sent::Closed(item),
            Err(Refusal::Full) => self.overflow(item, send_mode, discard),
        }
    }

    #[cold]
    fn overflow(&self, item: T, send_mode: SendMode<'_>, mut discard: impl FnMut(T)) -> Sent<T> {
        match (self.overflow, send_mode) {
            (Overflow::Reject, _) | (Overflow::Wait, SendMode::Try) => Sent::Full(item),
            (Overflow::Wait, SendMode::Tell(waker)) => self.wait_for_room(item, waker, true),
            (Overflow::Wait, SendMode::Ask(waker)) => self.wait_for_room(item, waker, false),
            (Overflow::DropNewest, _) => {
                discard(item);
                Sent::Accepted
            }
            (Overflow::DropOldest, _) => self.push_out_oldest(item, discard),
        }
    }

    fn push_out_oldest(&self, item: T, mut discard: impl FnMut(T)) -> Sent<T> {
        loop {
            let oldest = self.evict();
            let sent = match self.queue.claim(SenderKind::New) {
                Ok(claim) => claim,
                Err(Refusal::Closed) => {
                    if let Some(oldest) = oldest {
                        discard(oldest);
                    }
                    return Sent::Closed(item);
                }
                Err(Refusal::Full) => {
                    oldest.map_or_else(yield_now, &mut discard);
                    continue;
                }
            };
            sent.fill(item);
            if let Some(oldest) = oldest {
                discard(oldest);
            }
            return Sent::Accepted;
        }
    }

    fn wait_for_room(&self, item: T, waker: &Waker, wake_on_admission: bool) -> Sent<T> {
        let waiter = Waiter { item, waker: waker.clone(), wake_on_admission };
        let wait_list = &mut *self.cold().wait_list.lock();
        let waiter_id = wait_list.join(waiter);
        // Once there are waiters, the reader is bound to see it before it next suspends.
        if wait_list.len() == 1 {
            self.queue.set_waiters();
            self.move_in(wait_list, |_, _own_waker| ());
        }
        if wait_list.len() == 0 {
            Sent::Accepted
        } else if self.queue.is_closed()
            && let Some(waiter) = wait_list.leave(waiter_id)
        {
            Sent::Closed(waiter.item)
        } else {
            Sent::WaitingForRoom(waiter_id)
        }
    }

    /// Moves waiters into the queue while there is room.
    fn move_in(&self, wait_list: &mut WaitList<T>, mut hold: impl FnMut(&mut Admitted, Waker)) {
        while wait_list.len() > 0 {
            let Ok(claim) = self.queue.claim(SenderKind::Admitted) else { return };
            let waiter = wait_list.pop_first().expect("the wait list is not empty");
            claim.fill(waiter.item);
            if waiter.wake_on_admission {
                hold(&mut wait_list.admitted, waiter.waker);
            }
        }
        self.queue.clear_waiters();
    }

    /// Admits waiters if there are any and that is `worthwhile`, and then wakes `whom`. Without an
    /// admission it wakes `otherwise`.
    #[inline]
    fn admit_if(&self, worthwhile: impl FnOnce(&WaitList<T>) -> bool, whom: Whom, otherwise: Whom) {
        if self.overflow != Overflow::Wait
            || !(self.queue.has_waiters() || self.holds_senders.load(Relaxed))
        {
            return;
        }
        let (mut wait_list, now) = (self.cold().wait_list.lock(), clock::now());
        let admits = wait_list.len() > 0 && worthwhile(&wait_list);
        if admits {
            self.move_in(&mut wait_list, |admitted, waker| admitted.push(waker, now));
        }
        let wakers = wait_list.admitted.take(if admits { whom } else { otherwise }, now);
        self.holds_senders.store(!wait_list.admitted.is_empty(), Relaxed);
        drop(wait_list);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Whom a reader that reads on wakes. One of several cannot know that the others will.
    fn whom_a_reader_wakes(&self) -> Whom {
        if self.is_shared { Whom::All } else { Whom::Few }
    }

    /// Admits waiters only if room is left over for them to go on sending. Otherwise each would
    /// wake up, send one item and wait again, for ever.
    #[inline(never)]
    fn admit_a_batch(&self) {
        let has_room = |wait_list: &WaitList<T>| {
            let capacity = self.queue.capacity();
            let (quarter, sixteenth) = (capacity / 4, capacity / 16);
            let wanted = (wait_list.len() * 8).clamp(quarter, 3 * (quarter + sixteenth));
            capacity.saturating_sub(self.queue.depth()) >= wanted
        };
        self.admit_if(has_room, self.whom_a_reader_wakes(), Whom::Overdue);
    }

    /// For a reader that has run out of items.
    #[inline(never)]
    fn admit_when_empty(&self) {
        let whom = self.whom_a_reader_wakes();
        // An admitted item wakes the reader like any other.
        self.admit_if(|_| true, whom, whom);
        if self.holds_senders.load(Relaxed) {
            // Those that were woken may send nothing more.
            self.queue.wake();
        }
    }
}
