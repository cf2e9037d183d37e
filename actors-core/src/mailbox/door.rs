//! Closing a mailbox, measuring it and waiting in its line, without the type of its items.

use std::{sync::atomic::Ordering::Relaxed, task::Waker};

use super::{Line, Mailbox, Mark, Number};

/// How a sender in line is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    Waiting,
    Admitted,
    Closed,
}

/// A mailbox as seen by code that does not know the type of its items.
pub(crate) trait Door: Send + Sync {
    /// Refuses later items, and the ones in line.
    fn close(&self);
    fn is_closed(&self) -> bool;
    fn depth(&self) -> usize;
    fn mark(&self) -> Mark;
    /// The places from the oldest item up to `mark`. Above zero as long as one before `mark` waits.
    fn queued_before(&self, mark: Mark) -> i64;
    /// Gives all free room to senders in line.
    fn admit(&self);
    fn standing(&self, number: Number, waker: Option<&Waker>) -> Standing;
    /// Takes an item out of the line and drops it. False if it was admitted first.
    fn leave_line(&self, number: Number) -> bool;
    fn wake_in_line(&self, number: Number);
    fn wake_reader(&self);
    /// Notes that an item was served for nothing, as its sender had gone.
    fn count_abandoned(&self);
    /// Notes that an item's overlapping turn has begun to wait, or has ended after that.
    fn count_overlapping(&self, change: i32);
}

impl<T: Send> Door for Mailbox<T> {
    fn close(&self) {
        if self.queue.close() {
            let wakers = |line: &Line<T>| line.iter().map(|(_, it)| it.waker.clone()).collect();
            let wakers: Vec<_> = self.line.lock().as_deref().map(wakers).unwrap_or_default();
            wakers.into_iter().for_each(Waker::wake);
        }
    }

    fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    fn depth(&self) -> usize {
        self.queue.depth()
    }

    fn mark(&self) -> Mark {
        self.queue.mark()
    }

    fn queued_before(&self, mark: Mark) -> i64 {
        self.queue.queued_before(mark) + i64::from(self.gaps.load(Relaxed))
    }

    fn admit(&self) {
        self.admit_if(|_| true);
    }

    fn standing(&self, number: Number, waker: Option<&Waker>) -> Standing {
        match self.line.lock().as_mut().and_then(|line| line.get_mut(number)) {
            None => Standing::Admitted,
            Some(_) if self.queue.is_closed() => Standing::Closed,
            Some(waiter) => {
                if let Some(waker) = waker {
                    waiter.waker.clone_from(waker);
                }
                Standing::Waiting
            }
        }
    }

    fn leave_line(&self, number: Number) -> bool {
        // Bound first, so that the item is dropped after the lock is.
        let waiter = self.line.lock().as_mut().and_then(|line| self.leave(line, number));
        waiter.is_some()
    }

    fn wake_reader(&self) {
        self.queue.wake();
    }

    fn count_abandoned(&self) {
        self.queue.count_abandoned();
    }

    fn count_overlapping(&self, change: i32) {
        self.queue.count_overlapping(change);
    }

    fn wake_in_line(&self, number: Number) {
        let waker =
            self.line.lock().as_mut().and_then(|it| Some(it.get_mut(number)?.waker.clone()));
        waker.into_iter().for_each(Waker::wake);
    }
}
