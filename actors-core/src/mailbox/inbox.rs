//! The actor's end of a mailbox.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::Waker,
};

use super::{
    Mailbox,
    control::MailboxControl,
    queue::{Park, Reader},
};
use crate::sys::sync::yield_now;

/// Items that were read from the queue to be looked at. They are older than all that are still in
/// it, and keep their room. Each has the number of gaps that follow it. Never `Some` of nothing.
#[allow(clippy::box_collection, reason = "it is nearly always `None`, in every idle actor")]
pub(super) type Ahead<T> = Option<Box<VecDeque<(T, u32)>>>;

/// What a mailbox is a field of, so that the two are one allocation.
pub(crate) trait MailboxOwner {
    type Item: Send;

    /// That field. The inbox's unsafe code relies on no other owner giving the same mailbox.
    fn own_mailbox(&self) -> &Mailbox<Self::Item>;
}

/// Takes items out of a mailbox.
pub(crate) struct Inbox<O: MailboxOwner> {
    owner: Arc<O>,
    /// Unused if reading is shared.
    ahead: Ahead<O::Item>,
}

pub(crate) enum Popped<T> {
    Item(T),
    /// The oldest item was not wanted, and stays where it is.
    Unwanted,
    Nothing,
}

/// The queue and what was read ahead, as one sequence.
struct Items<'a, T> {
    reader: Reader<'a, T>,
    ahead: &'a mut Ahead<T>,
    mailbox: &'a Mailbox<T>,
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
            self.mailbox.cold().gaps.fetch_add(1, Relaxed);
        } else if gaps > 0 {
            self.mailbox.cold().gaps.fetch_sub(gaps, Relaxed);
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

impl<T> Mailbox<T> {
    /// Reads a shared mailbox.
    #[inline(never)]
    fn read_locked<R>(&self, access: impl FnOnce(&mut Items<'_, T>) -> R) -> R {
        assert!(self.is_shared, "this mailbox has one reader");
        let ahead = &mut *self.cold().shared_reading.lock();
        #[allow(unsafe_code)]
        // SAFETY: every reader of a shared mailbox takes the lock.
        let reader = unsafe { self.queue.reader() };
        access(&mut Items { reader, ahead, mailbox: self })
    }

    /// Takes the oldest item if the mailbox is still full.
    pub(super) fn evict(&self) -> Option<T> {
        self.read_locked(|items| {
            (self.queue.depth() >= self.queue.capacity()).then(|| items.pop())?
        })
    }
}

impl<T: Send, O: MailboxOwner<Item = T>> Inbox<O> {
    /// The first inbox. It takes the owner by value, which proves that there is no other.
    #[inline]
    pub(crate) fn new(owner: O) -> Self {
        Self { owner: Arc::new(owner), ahead: None }
    }

    /// Another inbox of a [shared](Mailbox::shared) mailbox.
    pub(crate) fn of_shared(owner: &Arc<O>) -> Self {
        assert!(owner.own_mailbox().is_shared, "this mailbox has one reader");
        Self { owner: Arc::clone(owner), ahead: None }
    }

    #[inline]
    pub(crate) fn owner(&self) -> &Arc<O> {
        &self.owner
    }

    #[inline]
    pub(crate) fn mailbox(&self) -> &Mailbox<T> {
        self.owner.own_mailbox()
    }

    #[inline]
    fn read<R>(&mut self, access: impl FnOnce(&mut Items<'_, T>) -> R) -> R {
        let mailbox = self.owner.own_mailbox();
        if mailbox.is_shared {
            return mailbox.read_locked(access);
        }
        #[allow(unsafe_code)]
        // SAFETY: this is the mailbox's only inbox, borrowed mutably.
        let reader = unsafe { mailbox.queue.reader() };
        access(&mut Items { reader, ahead: &mut self.ahead, mailbox })
    }

    pub(crate) fn set_waker(&self, waker: &Waker) {
        self.mailbox().queue.set_waker(waker);
    }

    /// The oldest item, whose room is free from now on.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let item = self.read(|items| items.pop())?;
        self.count_room();
        Some(item)
    }

    /// The common case of [`Self::pop`], which moves the item only once. `None` in every other case.
    #[inline(always)]
    pub(crate) fn try_pop(&mut self) -> Option<T> {
        if !self.can_try_pop() {
            return None;
        }
        #[allow(unsafe_code)]
        // SAFETY: this is the mailbox's only inbox, borrowed mutably.
        let mut reader = unsafe { self.mailbox().queue.reader() };
        let item = reader.pop()?;
        reader.release();
        self.count_room();
        Some(item)
    }

    /// Whether [`Self::try_pop`] finds the items that there are.
    #[inline]
    pub(crate) fn can_try_pop(&self) -> bool {
        !self.mailbox().is_shared && self.ahead.is_none()
    }

    pub(crate) fn pop_if(&mut self, wanted: impl Fn(&T) -> bool) -> Popped<T> {
        let popped = self.read(|items| items.pop_if(wanted));
        if let Popped::Item(_) = popped {
            self.count_room();
        }
        popped
    }

    #[inline]
    fn count_room(&self) {
        let mailbox = self.mailbox();
        if mailbox.queue.taken() as u8 & mailbox.look_mask == 0 {
            mailbox.admit_a_batch();
        }
    }

    /// Takes a `wanted` item out of its order, wherever it waits.
    pub(crate) fn extract(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        // The wait list first, because items move from there to the queue.
        self.mailbox().take_waiting(&wanted).or_else(|| {
            self.read(|items| {
                let depth = items.mailbox.queue.depth();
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

    /// Sleeps until the next item or the close, unless there is more to do.
    #[inline]
    pub(crate) fn park(&mut self) -> Park {
        let (park, has_waiters) = self.read(|items| match items.ahead {
            None => items.reader.park(),
            Some(_) => (Park::Busy, false),
        });
        if has_waiters || self.mailbox().holds_senders.load(Relaxed) {
            self.mailbox().admit_when_empty();
        }
        park
    }

    /// Closes the mailbox and hands over every item that it ever accepted and still holds.
    pub(crate) fn drain(&mut self, mut discard: impl FnMut(T)) {
        self.mailbox().close();
        self.mailbox().wake_admitted();
        loop {
            match self.pop() {
                Some(item) => discard(item),
                None if self.park() == Park::Drained => return,
                None => yield_now(),
            }
        }
    }
}
