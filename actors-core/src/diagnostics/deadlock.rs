//! Finding cycles of actors that wait for each other.
//!
//! Each actor lists what its turns wait for. A turn adds its wait, sets its `WAITS` flag and then
//! reads the flag of the actor that it waits for, so of the waits that close a cycle at least one
//! sees all the others. Only then is the graph searched, without a global lock.
//!
//! Whether a wait still holds is read from its object (the ask's channel, the wait list, the other
//! actor), not from the waiter, which may not have woken up yet. A wait that is over never comes
//! back. So if all waits of a cycle hold in a second pass, they all held between the two passes.

mod breaking;
mod callback;
mod rank;
mod search;
#[cfg(all(test, not(actors_loom)))]
mod tests;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

pub(crate) use self::callback::is_callback;
use self::search::Scope;
use crate::{
    cell::{
        ActorCell, current,
        reply_channel::Progress,
        waits::{Awaited, Wait},
    },
    error::CallError,
    mailbox::WaiterId,
};

/// Advances when a cycle is given time, which tells the waits that were there from later ones.
static EPOCH: AtomicU64 = AtomicU64::new(0);

/// A future's entry in the list of the turn that polls it, if a turn does.
#[derive(Default)]
pub(crate) struct WaitGuard(Option<(Arc<Wait>, usize)>);

impl WaitGuard {
    /// Call at each poll that has to wait. Gives an error if the wait was broken to end a cycle.
    #[inline]
    pub(crate) fn register(
        &mut self,
        awaited: impl FnOnce() -> Option<(Arc<ActorCell>, Awaited)>,
    ) -> Option<CallError> {
        if self.0.is_none() && !current::is_in_actor() {
            None
        } else {
            self.register_in_turn(awaited)
        }
    }

    #[inline(never)]
    fn register_in_turn(
        &mut self,
        awaited: impl FnOnce() -> Option<(Arc<ActorCell>, Awaited)>,
    ) -> Option<CallError> {
        if let Some(broken_by) = self.broken_by() {
            return Some(broken_by);
        }
        let current = current::current();
        let listed = self.0.as_ref().map(|(wait, _)| (wait.waiter.id(), wait.turn));
        if listed != current.as_ref().map(|(waiter, turn)| (waiter.id(), *turn)) {
            *self = Self::default();
            let (waiter, turn) = current?;
            let mode = waiter.mode_of(turn)?;
            let (target, awaited) = awaited()?;
            let (waiting_for_room, unlisted, broken_by) = Default::default();
            let epoch = EPOCH.load(Relaxed);
            self.list(Wait {
                waiter,
                turn,
                mode,
                target,
                awaited,
                epoch,
                waiting_for_room,
                unlisted,
                broken_by,
            });
        }
        self.broken_by()
    }

    fn list(&mut self, wait: Wait) {
        let wait = Arc::new(wait);
        let key = wait.list();
        rank::pass_on(&wait);
        if wait.target.is_waiting() {
            breaking::break_cycles_through(&wait, Scope::All);
        }
        self.0 = Some((wait, key));
    }

    #[inline]
    pub(crate) fn is_unregistered(&self) -> bool {
        self.0.is_none() && current::is_in_actor()
    }

    fn broken_by(&self) -> Option<CallError> {
        self.0.as_ref()?.0.broken_by.get().cloned()
    }

    /// Call once an ask is sent, with its place in the wait list if it has one.
    #[inline]
    pub(crate) fn sent(&self, waiting_for_room: impl FnOnce() -> Option<WaiterId>) {
        let Some((wait, _)) = &self.0 else { return };
        if let Some(waiter_id) = waiting_for_room() {
            wait.waiting_for_room.get_or_init(|| waiter_id);
        }
        // A call to go first may have come before the message was there to be found.
        let is_urgent = matches!(&wait.awaited, Awaited::Reply { channel, interleaved: true }
            if channel.unanswered() == Some(Progress::Urgent));
        if is_urgent || wait.target.is_saturated() {
            wait.target.signal_urgent();
        }
    }
}

impl Drop for WaitGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some((wait, key)) = &self.0 {
            wait.unlist(*key);
        }
    }
}
