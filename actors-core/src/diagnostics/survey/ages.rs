//! How long the work that has an actor's state has been running.
//!
//! The turn loop reads no clock, so there are three sources. A turn that awaits has noted when it first did.
//! The watchdog times a poll that holds a worker. On a thread of its own a turn does neither, so its age
//! counts from the first survey that saw it.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use tokio::time::Instant;

use crate::{
    ActorId,
    cell::{ActorCell, TurnId},
    diagnostics::watchdog,
    sys::sync::Mutex,
};

type FirstSeen = BTreeMap<(ActorId, TurnId), Instant>;

/// As of the last survey. It has no more entries than there are threads.
static FIRST_SEEN: LazyLock<Mutex<FirstSeen>> = LazyLock::new(Mutex::default);

pub(super) struct Ages {
    first_look: Instant,
    now: Instant,
    long_polls: Vec<(ActorId, TurnId, Duration)>,
    first_seen: FirstSeen,
}

impl Ages {
    pub(super) fn new(first_look: Instant, now: Instant) -> Self {
        Self { first_look, now, long_polls: watchdog::long_polls(), first_seen: FirstSeen::new() }
    }

    /// `earlier` is what the actor was doing at the first look.
    pub(super) fn of(&mut self, cell: &ActorCell, earlier: TurnId) -> Option<Duration> {
        cell.running()?;
        let work = (cell.id(), cell.turn_id());
        cell.suspended_for(self.now).or_else(|| {
            if work.1 != earlier {
                return None;
            }
            if cell.settings().own_thread {
                let since = FIRST_SEEN.lock().get(&work).copied().unwrap_or(self.first_look);
                self.first_seen.insert(work, since);
                return Some(self.now - since);
            }
            self.long_polls
                .iter()
                .find(|(id, turn_id, _)| (*id, *turn_id) == work)
                .map(|poll| poll.2)
        })
    }

    pub(super) fn remember(self) {
        *FIRST_SEEN.lock() = self.first_seen;
    }
}
