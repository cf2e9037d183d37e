//! The workers of a pool that wait for a message. Waking it wakes the one that has waited longest.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Wake, Waker},
};

use crate::sys::sync::Mutex;

pub(crate) struct IdleWorkers(Mutex<Queue>);

struct Queue {
    /// A worker that leaves keeps its entry until that is popped, so leaving needs no search.
    order: VecDeque<usize>,
    workers: Box<[Worker]>,
    idle: usize,
}

#[derive(Clone, Default)]
struct Worker {
    /// Set while it is idle.
    waker: Option<Waker>,
    is_in_order: bool,
}

impl IdleWorkers {
    pub(crate) fn new(workers: usize) -> Self {
        let workers = vec![Worker::default(); workers].into();
        Self(Mutex::new(Queue { order: VecDeque::new(), workers, idle: 0 }))
    }

    pub(crate) fn add(&self, number: usize, waker: &Waker) {
        let Queue { order, workers, idle } = &mut *self.0.lock();
        let worker = &mut workers[number];
        if worker.waker.is_none() {
            worker.waker = Some(waker.clone());
            *idle += 1;
        }
        if !std::mem::replace(&mut worker.is_in_order, true) {
            order.push_back(number);
        }
    }

    /// Says whether any other worker is idle.
    pub(crate) fn remove(&self, number: usize) -> bool {
        let mut queue = self.0.lock();
        queue.take(number);
        queue.idle > 0
    }
}

impl Queue {
    fn take(&mut self, number: usize) -> Option<Waker> {
        self.workers[number].waker.take().inspect(|_| self.idle -= 1)
    }

    fn pop(&mut self) -> Option<Waker> {
        loop {
            let number = self.order.pop_front()?;
            self.workers[number].is_in_order = false;
            if let Some(waker) = self.take(number) {
                return Some(waker);
            }
        }
    }
}

impl Wake for IdleWorkers {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let first = self.0.lock().pop();
        if let Some(waker) = first {
            waker.wake();
        }
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::{IdleWorkers, Waker};

    #[test]
    fn a_worker_has_one_entry_however_often_it_leaves_and_is_passed_over_while_away() {
        let idle = IdleWorkers::new(3);
        for _ in 0..100 {
            (0..3).for_each(|worker| idle.add(worker, Waker::noop()));
            assert_eq!([0, 1, 2].map(|worker| idle.remove(worker)), [true, true, false]);
        }
        idle.add(1, Waker::noop());
        let mut queue = idle.0.lock();
        assert_eq!(queue.order, [0, 1, 2]);
        assert!(queue.pop().is_some() && queue.order == [2] && queue.pop().is_none());
    }
}
