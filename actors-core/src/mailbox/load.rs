//! How busy a mailbox is, and when an ask should next check that.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    Mailbox,
    overload::{CHECK_INTERVAL, QueueState},
};

/// A queue with fewer items is not worth a reading of the clock.
const SHALLOW: usize = 4;

impl<T> Mailbox<T> {
    /// One comparison, since every ask makes it.
    #[inline]
    pub(crate) fn is_load_check_due(&self) -> bool {
        self.queue.is_load_check_due()
    }

    /// Puts off the next check if the queue is shallow and not in danger, and says whether it did.
    ///
    /// The first check of a deep one is put off too. Watching takes memory, which one ask after many
    /// tells should not cost.
    #[inline]
    pub(crate) fn skip_load_check(&self) -> bool {
        let is_deep = self.queue.wants_every_check()
            || self.queue.depth() + (self.overlapping() as usize) >= SHALLOW;
        let skips = !is_deep || !self.queue.was_deep();
        if skips {
            self.queue.check_load_after(if is_deep { 1 } else { CHECK_INTERVAL }, is_deep);
        }
        skips
    }

    pub(crate) fn check_load_after(&self, items: u64) {
        self.queue.check_load_after(items, true);
    }

    /// With the number of served items whose overlapping turns have not ended.
    pub(crate) fn state(&self) -> (QueueState, u64) {
        let cold = self.cold();
        let wait_list = cold.wait_list.lock();
        let waiting = (self.queue.depth() + wait_list.len()) as u64;
        let (served, abandoned) = (self.queue.taken(), cold.abandoned.load(Relaxed).into());
        (QueueState { waiting, served, abandoned }, self.overlapping().into())
    }

    #[inline]
    fn overlapping(&self) -> u32 {
        self.cold.get().map_or(0, |cold| cold.overlapping.load(Relaxed))
    }
}
