//! Which actor a thread is running now.

use std::sync::Arc;

use super::watchdog::{self, Streak};
use crate::{sync::Mutex, vitals::Vitals};

thread_local! {
    static SEAT: Arc<Seat> = watchdog::new_seat();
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
    /// True on the blocking pool.
    pub(crate) may_block: bool,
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
    // A runtime driven from a thread-local's destructor goes unwatched.
    let _ = SEAT.try_with(|seat| {
        let mut seat = seat.lock();
        std::mem::swap(&mut seat.occupant, occupant);
        seat.changes += 1;
    });
}

/// Whether this thread is running that actor.
pub(crate) fn is_taken_by(vitals: &Vitals) -> bool {
    let is_it = |occupant: &Occupant| occupant.vitals.id() == vitals.id();
    SEAT.try_with(|seat| seat.lock().occupant.as_ref().is_some_and(is_it)).unwrap_or(false)
}
