//! The actor's end of a mailbox.

use std::{sync::Arc, task::Waker};

use super::{
    Door, Mailbox,
    queue::{Park, Reader},
};
use crate::sync::yield_now;

/// The most items taken between two looks at the line.
const ROOM_BATCH: usize = 32;

/// Takes items out of a mailbox.
pub(crate) struct Inbox<T> {
    mailbox: Arc<Mailbox<T>>,
    until_next_look: usize,
}

impl<T: Send> Inbox<T> {
    /// A mailbox whose reading is not shared gets exactly one, from its constructor.
    pub(super) fn new(mailbox: Arc<Mailbox<T>>) -> Self {
        Self { mailbox, until_next_look: 1 }
    }

    #[inline]
    fn read<R>(&mut self, access: impl FnOnce(&mut Reader<'_, T>) -> R) -> R {
        let _exclusive = self.mailbox.shared_reading.as_ref().map(|lock| lock.lock());
        #[allow(unsafe_code)]
        // SAFETY: either this is the mailbox's only inbox, borrowed mutably, or all take that lock.
        access(&mut unsafe { self.mailbox.queue.reader() })
    }

    pub(crate) fn set_waker(&self, waker: &Waker) {
        self.mailbox.queue.set_waker(waker);
    }

    /// The oldest item, whose room is free from now on.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let item = self.read(|reader| reader.pop().inspect(|_| reader.release()))?;
        self.until_next_look -= 1;
        if self.until_next_look == 0 {
            self.until_next_look = (self.mailbox.queue.capacity() / 2).clamp(1, ROOM_BATCH);
            self.mailbox.admit_a_batch();
        }
        Some(item)
    }

    /// Takes the oldest item if the mailbox is still full.
    pub(super) fn evict(&mut self) -> Option<T> {
        let mailbox = Arc::clone(&self.mailbox);
        self.read(|reader| {
            let full = mailbox.queue.depth() >= mailbox.queue.capacity();
            full.then(|| reader.pop())?.inspect(|_| reader.release())
        })
    }

    /// Sleeps until the next item or the close, unless there is more to do.
    pub(crate) fn park(&mut self) -> Park {
        let (park, line) = self.read(|reader| reader.park());
        if line {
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
