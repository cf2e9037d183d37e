//! Which call chain each piece of an activation's code continues, while its silo shuts down.
//!
//! A turn continues the chain of its message, and `#[on_error]` that of the last turn. The other hooks of
//! an incarnation continue the chain of the call that activated it. All of an incarnation's feeds are one
//! chain, to which each of their turns adds.

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::{CallChain, CurrentWork, Mutex, TurnStart};

use super::{
    history::{ChainHistory, HandlerId, Visits},
    turn_times::TurnTimes,
};

/// It is empty until the silo shuts down.
#[derive(Default)]
pub(crate) struct ChainTracker(Mutex<Option<Box<Histories>>>);

#[derive(Default)]
struct Histories {
    last_arrival: Arc<ChainHistory>,
    of_hooks: Arc<ChainHistory>,
    of_feeds: ChainHistory,
    of_last_turn: Arc<ChainHistory>,
    is_in_stop_hook: bool,
    turn_times: TurnTimes,
}

impl ChainTracker {
    fn histories<T>(&self, change: impl FnOnce(&mut Histories) -> T) -> T {
        change(self.0.lock().get_or_insert_default())
    }

    pub(crate) fn note_arrival(&self, history: Arc<ChainHistory>) {
        self.histories(|histories| histories.last_arrival = history);
    }

    pub(crate) fn begin_incarnation(&self) {
        if let Some(histories) = &mut *self.0.lock() {
            histories.of_hooks = Arc::clone(&histories.last_arrival);
            histories.of_feeds = ChainHistory::clone(&histories.of_hooks);
            histories.is_in_stop_hook = false;
        }
    }

    pub(crate) fn begin_stop_hook(&self) {
        self.histories(|histories| histories.is_in_stop_hook = true);
    }

    pub(crate) fn is_in_stop_hook(&self) -> bool {
        self.histories(|histories| histories.is_in_stop_hook)
    }

    /// The call chain of a turn that starts in a grain of the type `grain`.
    pub(crate) fn begin_turn(&self, grain: &'static str, turn: TurnStart) -> CallChain {
        self.histories(|histories| {
            histories.of_last_turn = if turn.is_from_feed {
                Arc::new(histories.of_feeds.for_feed())
            } else {
                histories.turn_times.note_start(turn.has_more_messages);
                turn.carried.and_then(ChainHistory::of).unwrap_or_else(|| {
                    // Messages from before the shutdown run out, and the feeds may be working for them.
                    histories.of_feeds.forget_repeats();
                    let (none, handler) = (ChainHistory::default(), (grain, turn.handler));
                    Arc::new(none.with(handler, none.visit(handler)))
                })
            };
            Arc::clone(&histories.of_last_turn)
        })
    }

    /// How long the activation is expected to take for this many calls.
    pub(crate) fn time_for(&self, calls: usize) -> Duration {
        self.histories(|histories| histories.turn_times.time_for(calls))
    }

    /// The history of a call that this activation's code makes now, or `None` if it `is_refused`.
    /// An outsider is a grain of a silo that is not shutting down. It may go on for ever, like a feed.
    pub(crate) fn extend(
        &self,
        handler: HandlerId,
        is_outsider: bool,
        is_refused: impl FnOnce(Visits) -> bool,
    ) -> Option<Arc<ChainHistory>> {
        let work = if is_outsider { CurrentWork::Feed } else { CurrentWork::now() };
        let from = self.histories(|histories| match work {
            CurrentWork::Turn(cause) => ChainHistory::of(cause).unwrap_or_default(),
            CurrentWork::Feed => Arc::new(histories.of_feeds.for_feed()),
            CurrentWork::ErrorHook => Arc::clone(&histories.of_last_turn),
            CurrentWork::Other => Arc::clone(&histories.of_hooks),
        });
        let visits = from.visit(handler);
        if is_refused(visits) {
            return None;
        }
        if from.is_from_feed {
            self.histories(|histories| {
                histories.of_feeds = histories.of_feeds.with(handler, visits)
            });
        }
        Some(Arc::new(from.with(handler, visits)))
    }
}
