//! The handlers that a call chain has been through, and how often.

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::CallChain;
use tokio::time::Instant;

/// A type and one of its handlers. The key is left out, as a chain may never run out of new ones.
pub(crate) type HandlerId = (&'static str, &'static str);

#[derive(Clone, Default)]
pub(crate) struct ChainHistory {
    handlers: Vec<(HandlerId, Visits)>,
    /// Whether a feed started the turn that has this history.
    pub(super) is_from_feed: bool,
}

/// A chain's calls of one handler.
#[derive(Clone, Copy)]
pub(crate) struct Visits {
    pub(super) repeats: u32,
    /// The time between the last two repeats.
    pub(super) interval: Duration,
    first_repeat: Instant,
    last: Instant,
}

impl Visits {
    pub(super) fn repeating_for(self) -> Duration {
        self.last - self.first_repeat
    }
}

impl ChainHistory {
    pub(crate) fn of(chain: CallChain) -> Option<Arc<Self>> {
        chain.downcast().ok()
    }

    /// The chain's visits of `handler`, counting a call now.
    pub(crate) fn visit(&self, handler: HandlerId) -> Visits {
        let now = Instant::now();
        let first = Visits { repeats: 0, interval: Duration::ZERO, first_repeat: now, last: now };
        let Some(&(_, earlier)) = self.handlers.iter().find(|(id, _)| *id == handler) else {
            return first;
        };
        if earlier.repeats == 0 {
            return Visits { repeats: 1, ..first };
        }
        let repeats = earlier.repeats.saturating_add(1);
        Visits { repeats, interval: now - earlier.last, last: now, ..earlier }
    }

    /// The history of a call that continues this chain.
    pub(super) fn with(&self, handler: HandlerId, visits: Visits) -> Self {
        let others = self.handlers.iter().copied().filter(|(id, _)| *id != handler);
        Self { handlers: others.chain([(handler, visits)]).collect(), is_from_feed: false }
    }

    pub(super) fn for_feed(&self) -> Self {
        Self { handlers: self.handlers.clone(), is_from_feed: true }
    }

    pub(super) fn forget_repeats(&mut self) {
        for (_, visits) in &mut self.handlers {
            visits.repeats = 0;
        }
    }
}
