//! The handlers that a chain of calls has been through.

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::CallChain;
use tokio::time::Instant;

/// A type and one of its handlers. The key is left out, as a chain may never run out of new ones.
pub(crate) type HandlerId = (&'static str, &'static str);

#[derive(Clone, Default)]
pub(crate) struct ChainHistory {
    handlers: Vec<(HandlerId, Visits)>,
    /// It is that of a turn which a timer or a stream has started.
    pub(super) is_from_feed: bool,
}

/// A chain's calls of one handler.
#[derive(Clone, Copy)]
pub(crate) struct Visits {
    pub(super) repeats: u32,
    /// The time between the last two repeats.
    pub(super) lap: Duration,
    first_repeat: Instant,
    last: Instant,
}

impl Visits {
    pub(super) fn repeating_for(self) -> Duration {
        self.last - self.first_repeat
    }
}

impl ChainHistory {
    pub(crate) fn of(cause: CallChain) -> Option<Arc<Self>> {
        cause.downcast().ok()
    }

    /// What the visits of `step` come to with a call now.
    pub(crate) fn visit(&self, handler: HandlerId) -> Visits {
        let now = Instant::now();
        let first = Visits { repeats: 0, lap: Duration::ZERO, first_repeat: now, last: now };
        match self.handlers.iter().find(|entry| entry.0 == handler).map(|entry| entry.1) {
            None => first,
            Some(Visits { repeats: 0, .. }) => Visits { repeats: 1, ..first },
            Some(earlier) => Visits {
                repeats: earlier.repeats.saturating_add(1),
                lap: now - earlier.last,
                last: now,
                ..earlier
            },
        }
    }

    /// The trail of a call that is made from this one.
    pub(super) fn with(&self, handler: HandlerId, visits: Visits) -> Self {
        let others = self.handlers.iter().copied().filter(|entry| entry.0 != handler);
        Self { handlers: others.chain([(handler, visits)]).collect(), is_from_feed: false }
    }

    pub(super) fn for_feed(&self) -> Self {
        Self { handlers: self.handlers.clone(), is_from_feed: true }
    }

    pub(super) fn forget_repeats(&mut self) {
        self.handlers.iter_mut().for_each(|(_, visits)| visits.repeats = 0);
    }
}
