//! Which trail each piece of an activation's code goes on from.
//!
//! A turn goes on from its message, and `#[on_error]` from the last turn. The other hooks of a state that
//! began during the shutdown go on from the call that woke it. All the feeds of a state are one chain,
//! to which each of their turns adds.

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::{CallChain, CurrentWork, Mutex, TurnStart};

use super::{Step, Trail, Visits, pace::Pace};

/// It is empty until the silo shuts down.
#[derive(Default)]
pub(crate) struct Tracker(Mutex<Option<Box<Notes>>>);

#[derive(Default)]
struct Notes {
    last_arrival: Arc<Trail>,
    of_hooks: Arc<Trail>,
    of_feeds: Trail,
    of_last_turn: Arc<Trail>,
    is_in_stop_hook: bool,
    pace: Pace,
}

impl Tracker {
    fn notes<T>(&self, change: impl FnOnce(&mut Notes) -> T) -> T {
        change(self.0.lock().get_or_insert_default())
    }

    pub(crate) fn note_arrival(&self, trail: Arc<Trail>) {
        self.notes(|notes| notes.last_arrival = trail);
    }

    pub(crate) fn begin_state(&self) {
        if let Some(notes) = &mut *self.0.lock() {
            notes.of_hooks = Arc::clone(&notes.last_arrival);
            notes.of_feeds = Trail::clone(&notes.of_hooks);
            notes.is_in_stop_hook = false;
        }
    }

    pub(crate) fn begin_stop_hook(&self) {
        self.notes(|notes| notes.is_in_stop_hook = true);
    }

    pub(crate) fn is_in_stop_hook(&self) -> bool {
        self.notes(|notes| notes.is_in_stop_hook)
    }

    /// The trail of a turn of the type `grain`.
    pub(crate) fn begin_turn(&self, grain: &'static str, turn: TurnStart) -> CallChain {
        self.notes(|notes| {
            notes.of_last_turn = if turn.is_from_feed {
                Arc::new(notes.of_feeds.fed())
            } else {
                notes.pace.note_start(turn.has_more_messages);
                turn.carried.and_then(Trail::of).unwrap_or_else(|| {
                    // Mail from before the shutdown runs out, and the feeds may be working for it.
                    notes.of_feeds.forget_repeats();
                    let (none, step) = (Trail::default(), (grain, turn.handler));
                    Arc::new(none.with(step, none.visit(step)))
                })
            };
            Arc::clone(&notes.of_last_turn)
        })
    }

    pub(crate) fn time_for(&self, calls: usize) -> Duration {
        self.notes(|notes| notes.pace.time_for(calls))
    }

    /// The trail of a call that this activation's code makes now, unless it `is_refused`.
    /// Each call of an outsider, which may go on for ever, counts as one of a feed.
    pub(crate) fn extend(
        &self,
        step: Step,
        is_outsider: bool,
        is_refused: impl FnOnce(Visits) -> bool,
    ) -> Option<Arc<Trail>> {
        let doing = if is_outsider { CurrentWork::Feed } else { CurrentWork::now() };
        let from = self.notes(|notes| match doing {
            CurrentWork::Turn(cause) => Trail::of(cause).unwrap_or_default(),
            CurrentWork::Feed => Arc::new(notes.of_feeds.fed()),
            CurrentWork::ErrorHook => Arc::clone(&notes.of_last_turn),
            CurrentWork::Other => Arc::clone(&notes.of_hooks),
        });
        let visits = from.visit(step);
        if is_refused(visits) {
            return None;
        }
        if from.is_from_feed {
            self.notes(|notes| notes.of_feeds = notes.of_feeds.with(step, visits));
        }
        Some(Arc::new(from.with(step, visits)))
    }
}
