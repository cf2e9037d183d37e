//! The actor's end of a mailbox.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    task::Waker,
};

use super::{
    Mailbox,
    control::MailboxControl,
    queue::{Park, Reader},
};
use crate::sys::sync::{Mutex, yield_now};

/// The most items taken between two checks for waiting senders.
const ROOM_BATCH: usize = 32;

/// Items that were read from the queue to be looked at. They are older than all that are still in
/// it, and keep their room. Each has the number of gaps that follow it. Never `Some` of nothing.
#[allow(clippy::box_collection, reason = "it is nearly always `None`, in every idle actor")]
pub(super) type Ahead<T> = Option<Box<VecDeque<(T, u32)>>>;

/// Takes items out of a mailbox.
pub(crate) struct Inbox<T> {
    mailbox: Arc<Mailbox<T>>,
    /// Unused if reading is shared.
    ahead: Ahead<T>,
    until_admission: usize,
}

pub(crate) enum Popped<T> {
    Item(T),
    /// The oldest item was not wanted, and stays where it is.
    Unwanted,
    Nothing,
}

#[inline(never)]
fn locked<T, R>(lock: &Mutex<T>, access: impl FnOnce(&mut T) -> R) -> R {
    access(&mut lock.lock())
}

/// The queue and what was read ahead, as one sequence.
struct Items<'a, T> {
    reader: Reader<'a, T>,
    ahead: &'a mut Ahead<T>,
    gaps: &'a AtomicU32,
}

impl<T> Items<'_, T> {
    #[inline]
    fn pop(&mut self) -> Option<T> {
        match self.ahead {
            None => self.reader.pop().inspect(|_| self.reader.release()),
            Some(_) => self.remove_ahead(0),
        }
    }

    fn read_ahead(&mut self) -> Option<&T> {
        let item = self.reader.pop()?;
        let ahead = self.ahead.get_or_insert_default();
        ahead.push_back((item, 0));
        ahead.back().map(|(item, _)| item)
    }

    #[cold]
    fn remove_ahead(&mut self, index: usize) -> Option<T> {
        let ahead = self.ahead.as_mut()?;
        let (item, gaps) = ahead.remove(index)?;
        if let Some(before) = index.checked_sub(1) {
            ahead[before].1 = ahead[before].1.wrapping_add(gaps).wrapping_add(1);
            self.gaps.fetch_add(1, Relaxed);
        } else {
            self.gaps.fetch_sub(gaps, Relaxed);
        }
        self.ahead.take_if(|ahead| ahead.is_empty());
        self.reader.release();
        Some(item)
    }

    fn pop_if(&mut self, wanted: impl Fn(&T) -> bool) -> Popped<T> {
        let item = match self.ahead.as_ref().and_then(|ahead| ahead.front()) {
            Some((first, _)) if wanted(first) => self.remove_ahead(0),
            Some(_) => return Popped::Unwanted,
            None => match self.reader.pop() {
                Some(item) if !wanted(&item) => {
                    *self.ahead = Some(Box::new([(item, 0)].into()));
                    return Popped::Unwanted;
                }
                item => item.inspect(|_| self.reader.release()),
            },
        };
        item.map_or(Popped::Nothing, Popped::Item)
    }
}

impl<T: Send> Inbox<T> {
    /// The first inbox. It takes the mailbox by value, which proves that there is no other.
    pub(super) fn new(mailbox: Mailbox<T>) -> (Arc<Mailbox<T>>, Self) {
        let mailbox = Arc::new(mailbox);
        (Arc::clone(&mailbox), Self { mailbox, ahead: None, until_admission: 1 })
    }

    /// Another inbox of a [shared](Mailbox::shared) mailbox.
    pub(crate) fn of_shared(mailbox: &Arc<Mailbox<T>>) -> Self {
        assert!(mailbox.shared_reading.is_some(), "this mailbox has one reader");
        Self { mailbox: Arc::clone(mailbox), ahead: None, until_admission: 1 }
    }

    #[inline]
    fn read<R>(&mut self, access: impl FnOnce(&mut Items<'_, T>, &Mailbox<T>) -> R) -> R {
        let mailbox = &*self.mailbox;
        let read = |ahead: &mut Ahead<T>| {
            #[allow(unsafe_code)]
            // SAFETY: this is the mailbox's only inbox, borrowed mutably, or else all take the lock.
            let reader = unsafe { mailbox.queue.reader() };
            access(&mut Items { reader, ahead, gaps: &mailbox.gaps }, mailbox)
        };
        match &mailbox.shared_reading {
            None => read(&mut self.ahead),
            Some(lock) => locked(lock, read),
        }
    }

    pub(crate) fn set_waker(&self, waker: &Waker) {
        self.mailbox.queue.set_waker(waker);
    }

    /// The oldest item, whose room is free from now on.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let item = self.read(|items, _| items.pop())?;
        self.count_room();
        Some(item)
    }

    /// The common case of [`Self::pop`], which moves the item only once. `None` in every other case.
    #[inline(always)]
    pub(crate) fn try_pop(&mut self) -> Option<T> {
        if self.mailbox.shared_reading.is_some() || self.ahead.is_some() {
            return None;
        }
        #[allow(unsafe_code)]
        // SAFETY: this is the mailbox's only inbox, borrowed mutably.
        let mut reader = unsafe { self.mailbox.queue.reader() };
        let item = reader.pop()?;
        reader.release();
        self.count_room();
        Some(item)
    }

    pub(crate) fn pop_if(&mut self, wanted: impl Fn(&T) -> bool) -> Popped<T> {
        let popped = self.read(|items, _| items.pop_if(wanted));
        if let Popped::Item(_) = popped {
            self.count_room();
        }
        popped
    }

    #[inline]
    fn count_room(&mut self) {
        self.until_admission -= 1;
        if self.until_admission == 0 {
            self.admit_waiters();
        }
    }

    #[inline(never)]
    fn admit_waiters(&mut self) {
        self.until_admission = (self.mailbox.queue.capacity() / 2).clamp(1, ROOM_BATCH);
        self.mailbox.admit_a_batch();
    }

    /// Takes a `wanted` item out of its order, wherever it waits.
    pub(crate) fn extract(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        // The wait list first, because items move from there to the queue.
        self.mailbox.take_waiting(&wanted).or_else(|| {
            self.read(|items, mailbox| {
                let depth = mailbox.queue.depth();
                while items.ahead.as_ref().map_or(0, |ahead| ahead.len()) < depth {
                    if items.read_ahead().is_none() {
                        yield_now();
                    }
                }
                let index = items.ahead.as_ref()?.iter().position(|(item, _)| wanted(item))?;
                items.remove_ahead(index)
            })
        })
    }

    /// Takes the oldest item if the mailbox is still full.
    pub(super) fn evict(&mut self) -> Option<T> {
        self.read(|items, Mailbox { queue, .. }| {
            (queue.depth() >= queue.capacity()).then(|| items.pop())?
        })
    }

    /// Sleeps until the next item or the close, unless there is more to do.
    pub(crate) fn park(&mut self) -> Park {
        let (park, wait_list) = self.read(|items, _| match items.ahead {
            None => items.reader.park(),
            Some(_) => (Park::Busy, false),
        });
        if wait_list {
            // An admitted item wakes the reader like any other.
            self.mailbox.admit();
        }
        park
    }

    /// Closes the mailbox and hands over every item that it ever accepted and still holds.
    pub(crate) fn drain(&mut self, mut discard: impl FnMut(T)) {
        self.mailbox.close();
        loop {
            match self.pop() {
                Some(item) => discard(item),
                None if self.park() == Park::Drained => return,
                None => yield_now(),
            }
        }
    }
}
