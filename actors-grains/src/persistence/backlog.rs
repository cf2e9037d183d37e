//! Backpressure: counts the work that waits for the store, and holds senders back when there is much.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use actors_core::{
    __private::host::{CallError, PendingSend, SendMode, SendResult},
    ErrorKind,
};
use tokio::sync::Notify;

/// From this many on, a tell waits until the store has caught up.
const THROTTLED: usize = 4096;
/// From this many on, no further grain is activated.
const FULL: usize = 262_144;

/// Counts the activations that are loading or reading their inbox, and the writes that are not committed.
#[derive(Default)]
pub(crate) struct Backlog {
    count: AtomicUsize,
    shortened: Notify,
}

/// One load or write, which is counted until this is dropped.
pub(crate) struct BacklogEntry(Arc<Backlog>);

impl Backlog {
    pub(crate) fn add(self: &Arc<Self>) -> BacklogEntry {
        self.count.fetch_add(1, SeqCst);
        BacklogEntry(Arc::clone(self))
    }

    #[inline]
    pub(crate) fn is_long(&self) -> bool {
        self.count.load(SeqCst) >= THROTTLED
    }

    /// Holds back the sender of a tell that has been queued. An asker waits for the store anyway.
    #[inline]
    pub(crate) fn throttle(self: &Arc<Self>, send_mode: SendMode<'_>) -> SendResult {
        if matches!(send_mode, SendMode::Tell(_)) && self.is_long() {
            return Err(PendingSend::throttled(Box::pin(Arc::clone(self).shortened())));
        }
        Ok(())
    }

    /// Refuses a new activation if the backlog is full.
    pub(crate) fn admit(&self) -> Result<(), CallError> {
        let cause = || format!("{FULL} loads and writes wait for the store");
        if self.is_full() {
            Err(CallError::not_run(ErrorKind::Full).because(cause()))
        } else {
            Ok(())
        }
    }

    fn is_full(&self) -> bool {
        self.count.load(SeqCst) >= FULL
    }

    /// Resolves once the store has caught up, which may be at once.
    pub(crate) async fn shortened(self: Arc<Self>) {
        let shortened = self.shortened.notified();
        if self.is_long() {
            shortened.await;
        }
    }
}

impl Drop for BacklogEntry {
    fn drop(&mut self) {
        if self.0.count.fetch_sub(1, SeqCst) == THROTTLED {
            self.0.shortened.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_full_from_262144_entries_on() {
        let backlog = std::sync::Arc::<super::Backlog>::default();
        let _entries: Vec<_> = (0..262_143).map(|_| backlog.add()).collect();
        let with_one_more = (backlog.add(), backlog.is_full()).1;
        assert_eq!((backlog.is_full(), with_one_more), (false, true));
    }
}
