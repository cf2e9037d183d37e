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
    /// An ask's place in the target's line, if it had to wait for room.
    pub(crate) waiting_for_room: OnceLock<WaiterId>,
    /// Written under the lock of the waiter's list.
    pub(crate) unlisted: AtomicBool,
    /// Set if this wait was broken to end a cycle.
    pub(crate) broken_by: OnceLock<CallError>,
}

impl Wait {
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
            Awaited::Start => !target.flags().has(Flags::STARTED) && !target.has_ended(),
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

    pub(crate) fn change(cell: &ActorCell, remove: impl FnOnce(&mut List)) {
        let mut list = cell.cold().waits.list.lock();
        remove(&mut list);
        if list.is_empty() {
            cell.lower(Flags::WAITS);
        }
    }
}

/// A turn that has ended waits for nothing, even if a call that it polled lives on.
#[inline]
pub(crate) fn end_turn(cell: &ActorCell, turn: TurnId) {
    #[cold]
    fn unlist(cell: &ActorCell, turn: TurnId) {
        Waits::change(cell, |waits| {
            let ended = waits.remove_all(Group::OfTurn(turn));
            ended.iter().for_each(|wait| wait.unlisted.store(true, Relaxed));
        });
    }

    if cell.flags().has(Flags::WAITS) {
        unlist(cell, turn);
    }
}

#[derive(Default)]
pub(crate) struct Rank {
    pub(crate) claimed: AtomicU64,
    pub(crate) proven: AtomicU64,
}
