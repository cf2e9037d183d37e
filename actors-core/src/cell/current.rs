//! Which actor each thread is running now.
//!
//! A task puts its actor into its thread's slot for the length of each poll. Calls read their own thread's
//! slot, to learn which turn makes them. The watchdog samples every slot.

use std::{
    cell::Cell,
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use super::{
    ActorCell,
    turn_id::{TurnId, Work},
};
use crate::{
    sys::sync::Mutex,
    telemetry::{CallChain, current_call_chain},
};

thread_local! {
    static SLOT: Arc<ThreadSlot> = new_slot();
    /// Spares callers that are not actors the slot and its lock.
    static IS_IN_ACTOR: Cell<bool> = const { Cell::new(false) };
}

/// One for each thread that has run an actor. Only the watchdog ever contends for the lock.
pub(crate) type ThreadSlot = Mutex<SlotState>;

#[derive(Default)]
pub(crate) struct SlotState {
    pub(crate) actor: Option<CurrentActor>,
    /// How often the actor changed, so that two polls of one turn differ.
    pub(crate) changes: u64,
    pub(crate) streak: Streak,
}

pub(crate) struct CurrentActor {
    pub(crate) cell: Arc<ActorCell>,
    /// On the blocking pool, the turn that runs there. The actor's task may be running others.
    pub(crate) blocking: Option<TurnId>,
}

/// Runs `code` as `actor`, which is moved in and out again to spare the reference count.
#[inline]
pub(crate) fn run_as<T>(actor: &mut Option<CurrentActor>, code: impl FnOnce() -> T) -> T {
    struct Restore<'a>(&'a mut Option<CurrentActor>);

    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            swap(self.0);
        }
    }

    swap(actor);

    let _restore = Restore(actor);
    code()
}

#[inline]
fn swap(actor: &mut Option<CurrentActor>) {
    IS_IN_ACTOR.set(actor.is_some());
    // A runtime driven from a thread-local's destructor goes unwatched.
    let _ = SLOT.try_with(|slot| {
        let mut slot = slot.lock();
        std::mem::swap(&mut slot.actor, actor);
        slot.changes += 1;
    });
}

#[inline]
pub(crate) fn is_in_actor() -> bool {
    IS_IN_ACTOR.get()
}

/// The actor that this thread is running, and which of its turns.
pub(crate) fn current() -> Option<(Arc<ActorCell>, TurnId)> {
    let read = |slot: &Arc<ThreadSlot>| {
        let slot = slot.lock();
        let CurrentActor { cell, blocking } = slot.actor.as_ref()?;
        Some((Arc::clone(cell), blocking.unwrap_or_else(|| cell.turn_id())))
    };
    is_in_actor().then(|| SLOT.try_with(read).ok())??
}

/// Whether this thread is running a blocking turn.
pub(crate) fn is_blocking() -> bool {
    let read = |slot: &Arc<ThreadSlot>| {
        slot.lock().actor.as_ref().is_some_and(|actor| actor.blocking.is_some())
    };
    SLOT.try_with(read).unwrap_or(false)
}

/// Whether this thread is running that actor.
pub(crate) fn is_running(cell: &ActorCell) -> bool {
    current().is_some_and(|(actor, _)| actor.id() == cell.id())
}

/// Every thread's slot, for the watchdog.
pub(crate) static SLOTS: LazyLock<Mutex<Vec<Weak<ThreadSlot>>>> = LazyLock::new(Mutex::default);

fn new_slot() -> Arc<ThreadSlot> {
    let slot = Arc::default();
    let mut slots = SLOTS.lock();
    slots.retain(|slot| slot.strong_count() > 0);
    slots.push(Arc::downgrade(&slot));
    slot
}

/// A run of equal samples of one slot.
#[derive(Default)]
pub(crate) struct Streak {
    pub(crate) changes: u64,
    pub(crate) turn_id: Option<TurnId>,
    pub(crate) lasted: Duration,
    pub(crate) reported: bool,
}

/// What a thread is running.
#[derive(Debug)]
pub enum CurrentWork {
    /// A turn that its host gave a call chain.
    Turn(CallChain),
    /// A feed's own code, which is no turn.
    Feed,
    /// `#[on_error]`.
    ErrorHook,
    /// Another hook, a turn without a call chain, or no actor at all.
    Other,
}

impl CurrentWork {
    /// That of this thread.
    pub fn now() -> Self {
        match current().map(|(_, turn_id)| turn_id.work()) {
            Some(Work::FEED) => Self::Feed,
            Some(Work::ON_ERROR) => Self::ErrorHook,
            _ => current_call_chain().map_or(Self::Other, Self::Turn),
        }
    }
}
