//! Which actor each thread is running now.
//!
//! A task shows its actor in its thread's slot for the length of each poll. A poll or turn that runs within
//! another has a further slot. Calls read their own thread's innermost slot, to learn which turn makes them.
//! The watchdog samples every slot, and an outer poll counts as paused, so that it blames only the innermost.
//!
//! A slot remembers its last actor, so a thread that runs the same one again takes no lock.

use std::{
    cell::{Cell, RefCell},
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    ActorCell,
    turn_id::{TurnId, Work},
};
use crate::{
    sys::{simulation, sync::Mutex},
    telemetry::{CallChain, current_call_chain},
};

thread_local! {
    static OWN_SLOTS: RefCell<Vec<OwnSlot>> = const { RefCell::new(Vec::new()) };
    /// How many of them are in use.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Every thread's slots, for the watchdog.
pub(crate) static SLOTS: LazyLock<Mutex<Vec<Weak<Slot>>>> = LazyLock::new(Mutex::default);

/// On a cache line of its own, since its thread writes it at each poll.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Slot {
    /// Counts the beginnings and ends of polls, so it is odd during one. The actor changes only in between.
    pub(crate) changes: AtomicU64,
    /// Only the watchdog ever contends for the lock.
    pub(crate) state: Mutex<SlotState>,
}

#[derive(Default)]
pub(crate) struct SlotState {
    /// The actor of the latest poll.
    pub(crate) actor: Option<Weak<ActorCell>>,
    /// On the blocking pool, the turn that runs there. The actor's task may be running others.
    pub(crate) blocking: Option<TurnId>,
    /// Real time means nothing to that actor, so the watchdog leaves it alone.
    pub(crate) is_simulated: bool,
    pub(crate) streak: Streak,
}

/// A slot as its own thread sees it.
struct OwnSlot {
    slot: Arc<Slot>,
    /// The address of the slot's actor, which no other can have while the slot refers to it.
    actor: usize,
    blocking: Option<TurnId>,
}

impl OwnSlot {
    #[cold]
    fn new() -> Self {
        let slot = Arc::default();
        let mut slots = SLOTS.lock();
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        Self { slot, actor: 0, blocking: None }
    }

    #[inline]
    fn begin_poll(&mut self, cell: &Arc<ActorCell>, blocking: Option<TurnId>) {
        let actor = Arc::as_ptr(cell).addr();
        if (self.actor, self.blocking) != (actor, blocking) {
            (self.actor, self.blocking) = (actor, blocking);
            let mut state = self.slot.state.lock();
            (state.actor, state.blocking) = (Some(Arc::downgrade(cell)), blocking);
            if cfg!(feature = "_simulation") {
                state.is_simulated = simulation::is_active();
            }
        }
        self.count_change();
    }

    #[inline]
    fn count_change(&self) {
        self.slot.changes.store(self.slot.changes.load(Relaxed) + 1, Relaxed);
    }
}

/// Runs `code` as the actor of `cell`.
#[inline]
pub(crate) fn run_as<T>(
    cell: &Arc<ActorCell>,
    blocking: Option<TurnId>,
    code: impl FnOnce() -> T,
) -> T {
    struct EndPoll(usize);

    impl Drop for EndPoll {
        #[inline(always)]
        fn drop(&mut self) {
            DEPTH.set(self.0);
            let _ = OWN_SLOTS.try_with(|slots| {
                let slots = slots.borrow();
                slots[self.0].count_change();
                self.0.checked_sub(1).inspect(|outer| slots[*outer].count_change());
            });
        }
    }

    let depth = DEPTH.get();
    // A runtime driven from a thread-local's destructor goes unwatched.
    let _ = OWN_SLOTS.try_with(|slots| {
        let mut slots = slots.borrow_mut();
        if slots.len() == depth {
            slots.push(OwnSlot::new());
        }
        depth.checked_sub(1).inspect(|outer| slots[*outer].count_change());
        slots[depth].begin_poll(cell, blocking);
    });
    DEPTH.set(depth + 1);
    let _end_poll = EndPoll(depth);
    code()
}

#[inline]
pub(crate) fn is_in_actor() -> bool {
    DEPTH.get() > 0
}

fn read_innermost<T>(read: impl FnOnce(&OwnSlot) -> Option<T>) -> Option<T> {
    let innermost = DEPTH.get().checked_sub(1)?;
    OWN_SLOTS.try_with(|slots| read(&slots.borrow()[innermost])).ok()?
}

/// The actor that this thread is running, and which of its turns.
pub(crate) fn current() -> Option<(Arc<ActorCell>, TurnId)> {
    read_innermost(|own| {
        let cell = own.slot.state.lock().actor.as_ref()?.upgrade()?;
        let turn_id = own.blocking.unwrap_or_else(|| cell.turn_id());
        Some((cell, turn_id))
    })
}

/// Whether this thread is running a blocking turn.
pub(crate) fn is_blocking() -> bool {
    read_innermost(|own| own.blocking).is_some()
}

/// Whether this thread is running that actor.
pub(crate) fn is_running(cell: &ActorCell) -> bool {
    read_innermost(|own| Some(own.actor)) == Some(std::ptr::from_ref(cell).addr())
}

/// A run of equal samples of one slot.
#[derive(Clone, Copy, Default)]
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
