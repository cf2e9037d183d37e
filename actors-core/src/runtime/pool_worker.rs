//! One worker's part in a pool.
//!
//! A sender wakes one idle worker. A worker that takes a message wakes the next if more is queued,
//! and otherwise leaves the mailbox ready to wake one. So no message waits while a worker is idle.

mod idle;

use std::{
    sync::Arc,
    task::{Wake, Waker},
};

pub(crate) use self::idle::IdleWorkers;
use super::runner::drain_to_dead_letters;
use crate::{
    StopReason,
    cell::ActorCell,
    dispatch::{ActorInbox, Handlers},
    mailbox::Park,
    sys::{sync::Mutex, tokio_internals},
};

/// How the workers are doing, together.
pub(crate) struct PoolState {
    pub(crate) starting: usize,
    pub(crate) alive: usize,
    pub(crate) worst: StopReason,
}

/// One worker's part in its pool.
pub(crate) struct PoolWorker {
    pub(crate) number: usize,
    /// Whether its first start, or its end without one, has been counted in `pool_state`.
    pub(crate) counted: bool,
    pub(crate) pool_cell: Arc<ActorCell>,
    pub(crate) idle: Arc<IdleWorkers>,
    pub(crate) pool_state: Arc<Mutex<PoolState>>,
}

impl PoolWorker {
    /// Call before parking.
    pub(crate) fn mark_idle(&mut self, waker: &Waker) {
        self.idle.add(self.number, waker);
    }

    /// Call before doing anything but wait for a message.
    pub(crate) fn mark_busy<A: Handlers>(&mut self, inbox: &mut ActorInbox<A>) {
        let others = self.idle.remove(self.number);
        if others && inbox.park() != Park::Asleep {
            self.idle.wake_by_ref();
            // Otherwise that worker would wait for the end of our turn.
            tokio_internals::empty_lifo_slot(self.pool_cell.runtime().expect("a pool has one"));
        }
    }

    /// The pool has started once no worker is still starting, and one is running.
    pub(crate) fn count_start(&mut self) {
        let mut pool_state = self.pool_state.lock();
        if !std::mem::replace(&mut self.counted, true) {
            pool_state.starting -= 1;
            if pool_state.starting == 0 && pool_state.alive > 0 {
                self.pool_cell.announce_start();
            }
        }
    }

    /// The last worker ends the pool.
    pub(crate) fn end<A: Handlers>(mut self, inbox: &mut ActorInbox<A>, reason: StopReason) {
        self.mark_busy(inbox);
        let mut pool_state = self.pool_state.lock();
        pool_state.alive -= 1;
        if !reason.is_normal() {
            pool_state.worst = reason;
        }
        let last = (pool_state.alive == 0).then(|| pool_state.worst.clone());
        drop(pool_state);
        self.count_start();
        if let Some(reason) = last {
            drain_to_dead_letters(inbox, &self.pool_cell, &reason);
            self.pool_cell.announce_end(reason);
        }
    }
}
