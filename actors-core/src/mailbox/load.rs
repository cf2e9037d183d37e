//! How busy a mailbox is, and when an ask should next look at that.

use super::Mailbox;
use crate::overload::{LOOK_INTERVAL, QueueState};

/// A queue with fewer items is not worth a reading of the clock.
const SHALLOW: usize = 4;

impl<T> Mailbox<T> {
    /// One comparison, since every ask makes it.
    #[inline]
    pub(crate) fn is_due_for_a_look(&self) -> bool {
        self.queue.is_due_for_a_look()
    }

    /// Puts off the next look if the queue is shallow and not in danger, and says whether it did.
    ///
    /// The first look at a deep one is put off too. Watching takes memory, which one ask after many
    /// tells should not cost.
    #[inline]
    pub(crate) fn skip_look(&self) -> bool {
        let is_deep = self.queue.wants_every_look()
            || self.queue.depth() + (self.queue.overlapping() as usize) >= SHALLOW;
        let skips = !is_deep || !self.queue.was_deep();
        if skips {
            self.queue.look_again_after(if is_deep { 1 } else { LOOK_INTERVAL }, is_deep);
        }
        skips
    }

    pub(crate) fn look_again_after(&self, items: u64) {
        self.queue.look_again_after(items, true);
    }

    /// With the number of served items whose overlapping turns have not ended.
    pub(crate) fn state(&self) -> (QueueState, u64) {
        let line = self.line.lock();
        let waiting = self.queue.depth() + line.as_ref().map_or(0, |line| line.len());
        let (served, abandoned) = self.queue.totals();
        (QueueState { waiting: waiting as u64, served, abandoned }, self.queue.overlapping().into())
    }
}
