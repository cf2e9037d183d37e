//! Counting the futures that an actor has started with `cx.spawn`.
//!
//! An incarnation ends only once they have been dropped, and a host does not take the actor for idle while
//! one is counted. The last to go wakes the actor's task, which reads the count after it has stored its waker.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use super::ActorCell;

/// It is counted until this is dropped.
pub(crate) struct CountedTask(Arc<ActorCell>);

impl ActorCell {
    pub(crate) fn count_task(self: &Arc<Self>) -> CountedTask {
        self.cold().tasks.fetch_add(1, SeqCst);
        CountedTask(Arc::clone(self))
    }

    pub(crate) fn has_tasks(&self) -> bool {
        self.cold_if_any().is_some_and(|cold| cold.tasks.load(SeqCst) > 0)
    }
}

impl Drop for CountedTask {
    fn drop(&mut self) {
        if self.0.cold().tasks.fetch_sub(1, SeqCst) == 1 {
            self.0.wake();
        }
    }
}
