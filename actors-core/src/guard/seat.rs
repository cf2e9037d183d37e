//! Which actor a thread is running now.

use std::{cell::Cell, sync::Arc};

use super::watchdog::{self, Streak};
use crate::{
    sync::Mutex,
    vitals::{Activity, Vitals},
};

thread_local! {
    static SEAT: Arc<Seat> = watchdog::new_seat();
    /// Spares callers that are not actors the seat and its lock.
    static TAKEN: Cell<bool> = const { Cell::new(false) };
}

/// One for each thread that has run an actor. Only the watchdog ever contends for the lock.
pub(super) type Seat = Mutex<Occupancy>;

#[derive(Default)]
pub(super) struct Occupancy {
    pub(super) occupant: Option<Occupant>,
    /// How often the occupant changed, so that two polls of one turn differ.
    pub(super) changes: u64,
    pub(super) streak: Streak,
}

pub(crate) struct Occupant {
    pub(crate) vitals: Arc<Vitals>,
    /// On the blocking pool, the turn that runs there. The actor's task may be running others.
    pub(crate) blocking: Option<Activity>,
}

/// Runs `code` as `occupant`, which is moved in and out again to spare the reference count.
#[inline]
pub(crate) fn occupy<T>(occupant: &mut Option<Occupant>, code: impl FnOnce() -> T) -> T {
    struct Leave<'a>(&'a mut Option<Occupant>);

    impl Drop for Leave<'_> {
        fn drop(&mut self) {
            swap(self.0);
        }
    }

    swap(occupant);
    watchdog::rouse();
    let _leave = Leave(occupant);
    code()
}

#[inline]
fn swap(occupant: &mut Option<Occupant>) {
    TAKEN.set(occupant.is_some());
    // A runtime driven from a thread-local's destructor goes unwatched.
    let _ = SEAT.try_with(|seat| {
        let mut seat = seat.lock();
        std::mem::swap(&mut seat.occupant, occupant);
        seat.changes += 1;
    });
}

#[inline]
pub(crate) fn is_taken() -> bool {
    TAKEN.get()
}

/// The actor that this thread is running, and which of its turns.
pub(crate) fn current() -> Option<(Arc<Vitals>, Activity)> {
    let read = |seat: &Arc<Seat>| {
        let seat = seat.lock();
        let Occupant { vitals, blocking } = seat.occupant.as_ref()?;
        Some((Arc::clone(vitals), blocking.unwrap_or_else(|| vitals.activity())))
    };
    is_taken().then(|| SEAT.try_with(read).ok())??
}

/// Whether this thread is running a blocking turn.
pub(crate) fn is_blocking() -> bool {
    let read =
        |seat: &Arc<Seat>| seat.lock().occupant.as_ref().is_some_and(|it| it.blocking.is_some());
    SEAT.try_with(read).unwrap_or(false)
}

/// Whether this thread is running that actor.
pub(crate) fn is_taken_by(vitals: &Vitals) -> bool {
    current().is_some_and(|(occupant, _)| occupant.id() == vitals.id())
}
