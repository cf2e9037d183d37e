//! A bounded queue with an overflow policy. It knows nothing of actors.

mod door;
mod inbox;
mod line;
mod load;
#[cfg(all(test, actors_loom))]
mod models;
mod queue;

use std::{
    sync::{Arc, atomic::AtomicU32},
    task::Waker,
};

pub use self::queue::Mark;
pub(crate) use self::{
    door::{Door, Standing},
    inbox::{Inbox, Popped},
    line::Number,
    queue::Park,
};
use self::{
    inbox::Ahead,
    line::{Line, Waiter},
    queue::{Claim, Entry, Queue, Refusal},
};
use crate::{
    Overflow,
    sync::{Mutex, yield_now},
};

pub(crate) struct Mailbox<T> {
    queue: Queue<T>,
    overflow: Overflow,
    /// Items that were taken out of their order, while an older one still waits. Only readers write it.
    gaps: AtomicU32,
    line: Mutex<Option<Box<Line<T>>>>,
    /// Present when there can be several readers: a pool's workers, or senders that evict.
    shared_reading: Option<Box<Mutex<Ahead<T>>>>,
}

/// What a sender does about a full mailbox whose policy is to wait.
#[derive(Clone, Copy, Debug)]
pub enum Patience<'a> {
    /// It gives up.
    None,
    /// It waits, and is woken when its item is in.
    UntilQueued(&'a Waker),
    /// It waits, and is woken only if the mailbox closes first.
    UntilAnswered(&'a Waker),
}

pub(crate) enum Sent<T> {
    Accepted,
    InLine(Number),
    Full(T),
    Closed(T),
}

impl<T: Send> Mailbox<T> {
    pub(crate) fn new(capacity: Option<usize>, overflow: Overflow) -> (Arc<Self>, Inbox<T>) {
        Self::build(capacity, overflow, overflow == Overflow::DropOldest)
    }

    /// A mailbox whose inbox can be [shared](Inbox::share).
    pub(crate) fn shared(capacity: Option<usize>, overflow: Overflow) -> (Arc<Self>, Inbox<T>) {
        Self::build(capacity, overflow, true)
    }

    fn build(capacity: Option<usize>, overflow: Overflow, shared: bool) -> (Arc<Self>, Inbox<T>) {
        let mailbox = Arc::new(Self {
            queue: Queue::new(capacity),
            overflow,
            gaps: AtomicU32::new(0),
            line: Mutex::new(None),
            shared_reading: shared.then(|| Box::new(Mutex::new(None))),
        });
        (Arc::clone(&mailbox), Inbox::new(mailbox))
    }

    /// Takes the first waiting item that is `wanted` out of the line, as if it had been admitted.
    fn take_from_line(&self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let mut line = self.line.lock();
        let line = line.as_deref_mut().filter(|_| !self.queue.is_closed())?;
        let (number, _) = line.iter().find(|(_, waiter)| wanted(&waiter.item))?;
        self.leave(line, number).map(|waiter| waiter.item)
    }

    fn leave(&self, line: &mut Line<T>, number: Number) -> Option<Waiter<T>> {
        let waiter = line.leave(number)?;
        if line.len() == 0 {
            self.queue.end_line();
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
        patience: Patience<'_>,
        discard: impl FnMut(T),
    ) -> Sent<T> {
        match self.queue.claim(Entry::Newcomer) {
            Ok(claim) => {
                claim.fill(item);
                Sent::Accepted
            }
            Err(Refusal::Closed) => Sent::Closed(item),
            Err(Refusal::Full) => self.overflow(item, patience, discard),
        }
    }

    #[cold]
    fn overflow(
        self: &Arc<Self>,
        item: T,
        patience: Patience<'_>,
        mut discard: impl FnMut(T),
    ) -> Sent<T> {
        match (self.overflow, patience) {
            (Overflow::Reject, _) | (Overflow::Wait, Patience::None) => Sent::Full(item),
            (Overflow::Wait, Patience::UntilQueued(waker)) => self.join_line(item, waker, true),
            (Overflow::Wait, Patience::UntilAnswered(waker)) => self.join_line(item, waker, false),
            (Overflow::DropNewest, _) => {
                discard(item);
                Sent::Accepted
            }
            (Overflow::DropOldest, _) => self.push_out_oldest(item, discard),
        }
    }

    fn push_out_oldest(self: &Arc<Self>, item: T, mut discard: impl FnMut(T)) -> Sent<T> {
        let mut inbox = Inbox::new(Arc::clone(self));
        loop {
            let oldest = inbox.evict();
            let sent = match self.queue.claim(Entry::Newcomer) {
                Ok(claim) => claim,
                Err(Refusal::Closed) => {
                    oldest.into_iter().for_each(discard);
                    return Sent::Closed(item);
                }
                Err(Refusal::Full) => {
                    oldest.map_or_else(yield_now, &mut discard);
                    continue;
                }
            };
            sent.fill(item);
            oldest.into_iter().for_each(discard);
            return Sent::Accepted;
        }
    }

    fn join_line(&self, item: T, waker: &Waker, wake_on_admission: bool) -> Sent<T> {
        let waiter = Waiter { item, waker: waker.clone(), wake_on_admission };
        let mut line = self.line.lock();
        let line = line.get_or_insert_default();
        let number = line.join(waiter);
        // Once there is a line, the reader is bound to see it before it next suspends.
        if line.len() == 1 {
            self.queue.form_line();
            self.move_in(line, |_own_waker| ());
        }
        if line.len() == 0 {
            Sent::Accepted
        } else if self.queue.is_closed()
            && let Some(waiter) = line.leave(number)
        {
            Sent::Closed(waiter.item)
        } else {
            Sent::InLine(number)
        }
    }

    /// Moves waiters into the queue while there is room.
    fn move_in(&self, line: &mut Line<T>, mut wake: impl FnMut(Waker)) {
        while line.len() > 0 {
            let Ok(claim) = self.queue.claim(Entry::Admitted) else { return };
            let waiter = line.pop_first().expect("the line is not empty");
            claim.fill(waiter.item);
            if waiter.wake_on_admission {
                wake(waiter.waker);
            }
        }
        self.queue.end_line();
    }

    fn admit_if(&self, worthwhile: impl FnOnce(&Line<T>) -> bool) {
        if self.overflow != Overflow::Wait || !self.queue.has_line() {
            return;
        }
        let mut wakers = Vec::new();
        if let Some(line) = self.line.lock().as_deref_mut().filter(|line| worthwhile(line)) {
            self.move_in(line, |waker| wakers.push(waker));
        }
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Admits waiters only if room is left over for them to go on sending. Otherwise each would
    /// wake up, send one item and rejoin the line, for ever.
    fn admit_a_batch(&self) {
        self.admit_if(|line| {
            let capacity = self.queue.capacity();
            let (quarter, sixteenth) = (capacity / 4, capacity / 16);
            let wanted = (line.len() * 8).clamp(quarter, 3 * (quarter + sixteenth));
            capacity.saturating_sub(self.queue.depth()) >= wanted
        });
    }
}
