//! What an actor's turns wait for. The deadlock detector searches these lists.

mod list;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

pub(crate) use self::list::Group;
use self::list::List;
use super::{ActorCell, ActorId, flags::Flags, reply_channel::AnyChannel, turn_id::TurnId};
use crate::{
    config::Mode,
    error::CallError,
    mailbox::{WaitStatus, WaiterId},
    sys::sync::Mutex,
};

#[cfg(all(test, not(actors_loom)))]
thread_local!(pub(crate) static READ: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

/// Counts waits that are read, for the tests of how that grows.
#[inline]
fn count_reads(_waits: usize) {
    #[cfg(all(test, not(actors_loom)))]
    READ.set(READ.get() + _waits);
}

/// What a turn waits for, of another actor.
#[derive(Clone)]
pub(crate) enum Awaited {
    Reply {
        channel: Arc<dyn AnyChannel>,
        interleaved: bool,
    },
    Room(WaiterId),
    Start,
    /// The future of `stop()`, which may resolve early.
    Stop(ActorId),
    /// The end, by a future that cannot resolve without it.
    End,
}

pub(crate) struct Wait {
    pub(crate) waiter: Arc<ActorCell>,
    pub(crate) turn: TurnId,
    pub(crate) mode: Mode,
    pub(crate) target: Arc<ActorCell>,
    pub(crate) awaited: Awaited,
    pub(crate) epoch: u64,
    /// An ask's place in the target's wait list, if it had to wait for room.
    pub(crate) waiting_for_room: OnceLock<WaiterId>,
    /// Written under the lock of the waiter's list.
    pub(crate) unlisted: AtomicBool,
    /// Set if this wait was broken to end a cycle.
    pub(crate) broken_by: OnceLock<CallError>,
}

impl Wait {
    /// Adds it to its waiter's list, and gives its key there.
    pub(crate) fn list(self: &Arc<Self>) -> usize {
        let mut list = self.waiter.cold().waits.list.lock();
        let key = list.insert(Arc::clone(self));
        self.waiter.set(Flags::WAITS);
        key
    }

    #[inline(never)]
    pub(crate) fn unlist(&self, key: usize) {
        self.waiter.remove_waits(|waits| {
            if !self.unlisted.swap(true, Relaxed) {
                waits.remove(key);
            }
        });
    }

    pub(crate) fn holds(&self) -> bool {
        if self.unlisted.load(Relaxed)
            || self.broken_by.get().is_some()
            || self.waiter.is_interrupted()
        {
            return false;
        }
        let target = &self.target;
        match &self.awaited {
            Awaited::Reply { channel, .. } => {
                let refused = |waiter_id: &_| {
                    target.mailbox().wait_status(*waiter_id, None) == WaitStatus::Closed
                };
                channel.unanswered().is_some() && !self.waiting_for_room.get().is_some_and(refused)
            }
            Awaited::Room(waiter_id) => {
                // Room that the target has not given back yet is no reason to fail a call.
                target.mailbox().admit();
                target.mailbox().wait_status(*waiter_id, None) == WaitStatus::Waiting
            }
            Awaited::Start => !target.has_started() && !target.has_ended(),
            Awaited::Stop(id) => !target.has_ended_as(*id),
            Awaited::End => !target.has_ended(),
        }
    }
}

/// The waits of one actor's turns.
#[derive(Default)]
pub(crate) struct Waits {
    pub(crate) list: Mutex<List>,
    pub(crate) rank: Rank,
}

impl Waits {
    pub(crate) fn targets(&self) -> Vec<Arc<ActorCell>> {
        let waits = self.list.lock().all();
        waits.iter().filter(|wait| wait.holds()).map(|wait| Arc::clone(&wait.target)).collect()
    }
}

#[derive(Default)]
pub(crate) struct Rank {
    pub(crate) claimed: AtomicU64,
    pub(crate) proven: AtomicU64,
}

impl ActorCell {
    /// Whether any of its turns waits for another actor.
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.has(Flags::WAITS)
    }

    /// The actors that its turns wait for, oldest first.
    pub(crate) fn awaited(&self) -> Vec<Arc<Self>> {
        let mut targets = self.cold_if_any().map(|cold| cold.waits.targets()).unwrap_or_default();
        targets.sort_unstable_by_key(|target| target.id());
        targets.dedup_by_key(|target| target.id());
        targets
    }

    /// A turn that has ended waits for nothing, even if a call that it polled lives on.
    #[inline]
    pub(crate) fn end_waits_of(&self, turn: TurnId) {
        if self.is_waiting() {
            self.remove_waits(|waits| {
                for wait in waits.remove_all(Group::OfTurn(turn)) {
                    wait.unlisted.store(true, Relaxed);
                }
            });
        }
    }

    #[inline(never)]
    fn remove_waits(&self, remove: impl FnOnce(&mut List)) {
        let mut list = self.cold().waits.list.lock();
        remove(&mut list);
        if list.is_empty() {
            self.clear(Flags::WAITS);
        }
    }
}
