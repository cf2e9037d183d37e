//! A bounded queue with an overflow policy. It knows nothing of actors.
//!
//! Senders put items into the lock-free `queue`, and the one [`Inbox`] takes them out. Under the default
//! policy, a sender that finds the queue full leaves its item in the `wait_list`: that is backpressure.
//! Whoever finds room later *admits* it, which moves the item into the queue.
//!
//! No waiter is forgotten. The first one sets the queue's `WAITERS` flag and then tries again for room. The
//! reader frees room and then reads that flag, at the latest before it suspends. One of them sees the other.

mod control;
mod inbox;
mod load;
#[cfg(all(test, actors_loom))]
mod models;
mod overload;
mod queue;
mod wait_list;

use std::{
    sync::{Arc, atomic::AtomicU32},
    task::Waker,
};

pub(crate) use self::{
    control::{MailboxControl, WaitStatus},
    inbox::{Inbox, Popped},
    overload::Shedders,
    queue::Park,
    wait_list::WaiterId,
};
use self::{
    inbox::Ahead,
    queue::{Claim, Queue, Refusal, SenderKind},
    wait_list::{WaitList, Waiter},
};
pub use self::{
    overload::{IncomingAsk, Overloaded, QueueState, Shedder},
    queue::Position,
};
use crate::{
    Overflow,
    sys::sync::{Mutex, yield_now},
};

pub(crate) struct Mailbox<T> {
    queue: Queue<T>,
    overflow: Overflow,
    /// Items that were taken out of their order, while an older one still waits. Only readers write it.
    gaps: AtomicU32,
    wait_list: Mutex<Option<Box<WaitList<T>>>>,
    /// Present when there can be several readers: a pool's workers, or senders that evict.
    shared_reading: Option<Box<Mutex<Ahead<T>>>>,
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
    pub(crate) fn new(capacity: Option<usize>, overflow: Overflow) -> (Arc<Self>, Inbox<T>) {
        Self::build(capacity, overflow, overflow == Overflow::DropOldest)
    }

    /// A mailbox whose inbox can be [shared](Inbox::of_shared).
    pub(crate) fn shared(capacity: Option<usize>, overflow: Overflow) -> (Arc<Self>, Inbox<T>) {
        Self::build(capacity, overflow, true)
    }

    fn build(capacity: Option<usize>, overflow: Overflow, shared: bool) -> (Arc<Self>, Inbox<T>) {
        Inbox::new(Self {
            queue: Queue::new(capacity),
            overflow,
            gaps: AtomicU32::new(0),
            wait_list: Mutex::new(None),
            shared_reading: shared.then(|| Box::new(Mutex::new(None))),
        })
    }

    /// Takes the first waiting item that is `wanted` out of the wait list, as if it had been admitted.
    fn take_waiting(&self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let mut wait_list = self.wait_list.lock();
        let wait_list = wait_list.as_deref_mut().filter(|_| !self.queue.is_closed())?;
        let (waiter_id, _) = wait_list.iter().find(|(_, waiter)| wanted(&waiter.item))?;
        self.leave(wait_list, waiter_id).map(|waiter| waiter.item)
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
    pub(crate) fn send(
        self: &Arc<Self>,
        item: T,
        send_mode: SendMode<'_>,
        discard: impl FnMut(T),
    ) -> Sent<T> {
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
    fn overflow(
        self: &Arc<Self>,
        item: T,
        send_mode: SendMode<'_>,
        mut discard: impl FnMut(T),
    ) -> Sent<T> {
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

    fn push_out_oldest(self: &Arc<Self>, item: T, mut discard: impl FnMut(T)) -> Sent<T> {
        let mut inbox = Inbox::of_shared(self);
        loop {
            let oldest = inbox.evict();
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
        let mut wait_list = self.wait_list.lock();
        let wait_list = wait_list.get_or_insert_default();
        let waiter_id = wait_list.join(waiter);
        // Once there are waiters, the reader is bound to see it before it next suspends.
        if wait_list.len() == 1 {
            self.queue.set_waiters();
            self.move_in(wait_list, |_own_waker| ());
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
    fn move_in(&self, wait_list: &mut WaitList<T>, mut wake: impl FnMut(Waker)) {
        while wait_list.len() > 0 {
            let Ok(claim) = self.queue.claim(SenderKind::Admitted) else { return };
            let waiter = wait_list.pop_first().expect("the wait list is not empty");
            claim.fill(waiter.item);
            if waiter.wake_on_admission {
                wake(waiter.waker);
            }
        }
        self.queue.clear_waiters();
    }

    fn admit_if(&self, worthwhile: impl FnOnce(&WaitList<T>) -> bool) {
        if self.overflow != Overflow::Wait || !self.queue.has_waiters() {
            return;
        }
        let mut wakers = Vec::new();
        if let Some(wait_list) =
            self.wait_list.lock().as_deref_mut().filter(|wait_list| worthwhile(wait_list))
        {
            self.move_in(wait_list, |waker| wakers.push(waker));
        }
        for waker in wakers {
            waker.wake();
        }
    }

    /// Admits waiters only if room is left over for them to go on sending. Otherwise each would
    /// wake up, send one item and wait again, for ever.
    fn admit_a_batch(&self) {
        self.admit_if(|wait_list| {
            let capacity = self.queue.capacity();
            let (quarter, sixteenth) = (capacity / 4, capacity / 16);
            let wanted = (wait_list.len() * 8).clamp(quarter, 3 * (quarter + sixteenth));
            capacity.saturating_sub(self.queue.depth()) >= wanted
        });
    }
}
