//! What a host can see of a hosted actor, and signal to it, from any thread.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;

use crate::{Stats, cell::ActorCell, mailbox::Position};

/// Signals to a hosted actor, and what can be seen of it from outside.
#[derive(Clone, Debug)]
pub struct CellRef(Arc<ActorCell>);

#[allow(missing_docs)]
impl CellRef {
    pub(crate) fn of(cell: Arc<ActorCell>) -> Self {
        Self(cell)
    }

    pub fn into_cell(self) -> Arc<ActorCell> {
        self.0
    }

    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    /// Messages that are queued or in a turn.
    pub fn unfinished_messages(&self) -> usize {
        self.0.unfinished_messages()
    }

    pub fn has_messages(&self) -> bool {
        self.0.mailbox().admit();
        self.0.mailbox().depth() > 0
    }

    /// Whether a timer or a stream may have a call for it.
    pub fn is_feed_ready(&self) -> bool {
        self.0.is_feed_ready()
    }

    /// Whether a future of `cx.spawn` is running, or its output is yet to be delivered.
    pub fn has_tasks(&self) -> bool {
        self.0.has_tasks()
    }

    /// The end of what is queued now.
    pub fn end_position(&self) -> Position {
        self.0.mailbox().end_position()
    }

    /// The number of positions from the oldest queued message up to `end`. Above zero while one before
    /// it waits.
    pub fn queued_before(&self, end: Position) -> i64 {
        self.0.mailbox().queued_before(end)
    }

    /// Whether a caller waits for an open reply.
    pub fn owes_replies(&self) -> bool {
        self.0.cold().replies.is_any_awaited()
    }

    pub fn stop_timeout(&self) -> Duration {
        self.0.settings().stop_timeout
    }

    pub fn wake(&self) {
        self.0.wake();
    }

    /// Ends this incarnation at its next await.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Resolves once this incarnation has ended, or at once in its own turn.
    pub fn incarnation_ended(&self) -> BoxFuture<'static, ()> {
        Box::pin(Arc::clone(&self.0).wait_for_stop())
    }

    /// As [`Self::incarnation_ended`], but waits for later incarnations too until `is_enough`.
    ///
    /// It has to be made before that can hold, which must be before the incarnation's end is announced.
    pub fn incarnations_ended(
        &self,
        is_enough: impl Fn() -> bool + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let (cell, mut id) = (Arc::clone(&self.0), self.0.id());
        Box::pin(async move {
            loop {
                // A stop may have come by no handle of this incarnation: from another silo, or before
                // it began.
                if !is_enough() {
                    cell.note_told_to_stop();
                }
                Arc::clone(&cell).wait_for_end_of(id).await;
                let last = std::mem::replace(&mut id, cell.id());
                if id == last || cell.has_ended() || is_enough() {
                    return;
                }
            }
        })
    }
}
