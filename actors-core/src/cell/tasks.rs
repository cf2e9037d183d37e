//! Counting the futures that an actor has started with `cx.spawn`.
//!
//! Each is counted twice: as a *task* until it has been dropped, and as an *output* until that has been delivered
//! or given up. An incarnation ends only once both counts are zero, and a host does not take the actor for idle
//! before that. Whoever lowers a count to zero wakes the actor's task, which reads it after storing its waker.
//!
//! An actor that stops first delivers the outputs that are ready. It *closes* before that, so that their turns
//! cannot keep it going with new futures.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
};

use super::ActorCell;

#[derive(Default)]
pub(crate) struct Tasks {
    running: AtomicU32,
    outputs: AtomicU32,
    is_closed: AtomicBool,
}

pub(crate) struct CountedTask(Arc<ActorCell>);

pub(crate) struct CountedOutput(pub(crate) Arc<ActorCell>);

impl ActorCell {
    /// Each is counted until it is dropped. `None` if the actor has closed.
    pub(crate) fn count_task(self: &Arc<Self>) -> Option<(CountedTask, CountedOutput)> {
        if self.has_closed_tasks() {
            return None;
        }
        self.cold().tasks.running.fetch_add(1, SeqCst);
        self.cold().tasks.outputs.fetch_add(1, SeqCst);
        Some((CountedTask(Arc::clone(self)), CountedOutput(Arc::clone(self))))
    }

    pub(crate) fn has_tasks(&self) -> bool {
        self.cold_if_any().map(|cold| &cold.tasks).is_some_and(
            |Tasks { running, outputs, .. }| running.load(SeqCst) > 0 || outputs.load(SeqCst) > 0,
        )
    }

    /// Closes, and says whether an output is ready or about to be. Its feed wakes the task.
    pub(crate) fn close_tasks(&self) -> bool {
        let Some(tasks) = self.cold_if_any().map(|cold| &cold.tasks) else { return false };
        tasks.is_closed.store(true, SeqCst);
        tasks.outputs.load(SeqCst) > tasks.running.load(SeqCst)
    }

    pub(crate) fn has_closed_tasks(&self) -> bool {
        self.cold().tasks.is_closed.load(SeqCst)
    }
}

impl Tasks {
    /// Call once the incarnation's feeds have been dropped.
    pub(crate) fn reopen(&self) {
        self.is_closed.store(false, SeqCst);
    }
}

fn count_down(cell: &ActorCell, count: &AtomicU32) {
    if count.fetch_sub(1, SeqCst) == 1 {
        cell.wake();
    }
}

impl Drop for CountedTask {
    fn drop(&mut self) {
        count_down(&self.0, &self.0.cold().tasks.running);
    }
}

impl Drop for CountedOutput {
    fn drop(&mut self) {
        count_down(&self.0, &self.0.cold().tasks.outputs);
    }
}
