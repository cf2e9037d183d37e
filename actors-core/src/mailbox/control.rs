//! Closing a mailbox, measuring it and waiting for room in it, without the type of its items.

use std::{sync::atomic::Ordering::Relaxed, task::Waker};

use super::{Mailbox, admitted::Whom, queue::Position, wait_list::WaiterId};

/// How a sender that waits for room is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WaitStatus {
    Waiting,
    Admitted,
    Closed,
}

/// A mailbox as seen by code that does not know the type of its items.
pub(crate) trait MailboxControl: Send + Sync {
    /// Refuses later items, and those in the wait list.
    fn close(&self);
    fn is_closed(&self) -> bool;
    fn depth(&self) -> usize;
    fn end_position(&self) -> Position;
    /// The number of positions from the oldest item up to `end`. Above zero as long as one before `end`
    /// waits.
    fn queued_before(&self, end: Position) -> i64;
    /// Gives all free room to waiting senders, and wakes every sender that has been admitted.
    fn admit(&self);
    /// Only the second half of [`Self::admit`].
    fn wake_admitted(&self);
    fn wait_status(&self, waiter_id: WaiterId, waker: Option<&Waker>) -> WaitStatus;
    fn wake_waiter(&self, waiter_id: WaiterId);
    fn wake_reader(&self);
    /// Notes that an item was served for nothing, as its sender had gone.
    fn count_abandoned(&self);
    /// Notes that an item's overlapping turn has begun to wait, or has ended after that.
    fn count_overlapping(&self, change: i32);
}

impl<T: Send> MailboxControl for Mailbox<T> {
    fn close(&self) {
        if self.queue.close() {
            let wait_list = self.cold().wait_list.lock();
            let wakers: Vec<_> = wait_list.iter().map(|(_, waiter)| waiter.waker.clone()).collect();
            drop(wait_list);
            wakers.into_iter().for_each(Waker::wake);
        }
    }

    fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    fn depth(&self) -> usize {
        self.queue.depth()
    }

    fn end_position(&self) -> Position {
        self.queue.end_position()
    }

    fn queued_before(&self, end: Position) -> i64 {
        self.queue.queued_before(end)
            + self.cold.get().map_or(0, |cold| cold.gaps.load(Relaxed).into())
    }

    fn admit(&self) {
        self.admit_if(|_| true, Whom::All, Whom::All);
    }

    fn wake_admitted(&self) {
        if self.holds_senders.load(Relaxed) {
            self.admit_if(|_| false, Whom::All, Whom::All);
        }
    }

    fn wait_status(&self, waiter_id: WaiterId, waker: Option<&Waker>) -> WaitStatus {
        match self.cold().wait_list.lock().get_mut(waiter_id) {
            None => WaitStatus::Admitted,
            Some(_) if self.queue.is_closed() => WaitStatus::Closed,
            Some(waiter) => {
                if let Some(waker) = waker {
                    waiter.waker.clone_from(waker);
                }
                WaitStatus::Waiting
            }
        }
    }

    fn wake_reader(&self) {
        self.queue.wake();
    }

    fn count_abandoned(&self) {
        self.cold().abandoned.fetch_add(1, Relaxed);
    }

    fn count_overlapping(&self, change: i32) {
        self.cold().overlapping.fetch_add(change as u32, Relaxed);
    }

    fn wake_waiter(&self, waiter_id: WaiterId) {
        let waker =
            self.cold().wait_list.lock().get_mut(waiter_id).map(|waiter| waiter.waker.clone());
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
