//! Which call chain each piece of an activation's code continues, while its silo shuts down.
//!
//! A turn continues the chain of its message, and `#[on_error]` that of the last turn. The other hooks
//! of an incarnation continue the chain of the call that activated it. All of an incarnation's feeds
//! are one chain, to which each of their turns adds.

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::{CallChain, CurrentWork, Mutex, TurnStart};
use tokio::time::Instant;

use super::{
    ChainHistory,
    history::{HandlerId, Visits},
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
        self.histories(|chains| chains.last_arrival = history);
    }

    pub(crate) fn begin_incarnation(&self) {
        if let Some(chains) = &mut *self.0.lock() {
            chains.of_hooks = Arc::clone(&chains.last_arrival);
            chains.of_feeds = ChainHistory::clone(&chains.of_hooks);
            chains.is_in_stop_hook = false;
        }
    }

    pub(crate) fn begin_stop_hook(&self) {
        self.histories(|chains| chains.is_in_stop_hook = true);
    }

    pub(crate) fn is_in_stop_hook(&self) -> bool {
        self.histories(|chains| chains.is_in_stop_hook)
    }

    /// The call chain of a turn that starts in a grain of the type `grain`.
    pub(crate) fn begin_turn(&self, grain: &'static str, turn: TurnStart) -> CallChain {
        self.histories(|chains| {
            chains.of_last_turn = if turn.is_from_feed {
                Arc::new(chains.of_feeds.for_feed())
            } else {
                chains.turn_times.note_start(turn.has_more_messages);
                turn.carried.and_then(ChainHistory::of).unwrap_or_else(|| {
                    // Messages from before the shutdown run out, and the feeds may be working for them.
                    chains.of_feeds.forget_repeats();
                    let (none, handler) = (ChainHistory::default(), (grain, turn.handler));
                    Arc::new(none.with(handler, none.visit(handler)))
                })
            };
            Arc::clone(&chains.of_last_turn)
        })
    }

    /// How long the activation is expected to take for this many calls.
    pub(crate) fn time_for(&self, calls: usize) -> Duration {
        self.histories(|chains| chains.turn_times.time_for(calls))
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
        let from = self.histories(|chains| match work {
            CurrentWork::Turn(chain) => ChainHistory::of(chain).unwrap_or_default(),
            CurrentWork::Feed => Arc::new(chains.of_feeds.for_feed()),
            CurrentWork::ErrorHook => Arc::clone(&chains.of_last_turn),
            CurrentWork::Other => Arc::clone(&chains.of_hooks),
        });
        let visits = from.visit(handler);
        if is_refused(visits) {
            return None;
        }
        if from.is_from_feed {
            self.histories(|chains| chains.of_feeds = chains.of_feeds.with(handler, visits));
        }
        Some(Arc::new(from.with(handler, visits)))
    }
}

/// How fast an activation handles its messages, to tell whether one more would end before a deadline.
/// It counts the turns since the mailbox was last empty, each timed up to the start of the next.
#[derive(Default)]
struct TurnTimes {
    last_start: Option<Instant>,
    turns: u32,
    total: Duration,
    longest: Duration,
}

impl TurnTimes {
    fn note_start(&mut self, has_more: bool) {
        if !has_more {
            return *self = Self::default();
        }
        let now = Instant::now();
        if let Some(took) = self.last_start.replace(now).map(|last| now - last) {
            self.turns = self.turns.saturating_add(1);
            (self.total, self.longest) = (self.total + took, self.longest.max(took));
        }
    }

    /// The longest turn is left out, as one slow turn says nothing of those behind it.
    fn time_for(&self, calls: usize) -> Duration {
        let usual = (self.total - self.longest).checked_div(self.turns.saturating_sub(1));
        usual.unwrap_or_default().mul_f64(calls as f64)
    }
}
