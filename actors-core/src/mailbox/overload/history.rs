//! The service rate of the last overload, for load that comes in bursts.
//!
//! A queue that runs empty between bursts has no measured rate when the next one arrives, and would
//! take it whole.

use std::time::Duration;

use tokio::time::Instant;

use super::service_rate::QueueState;

/// For how many timeouts after its last refusal an overload is remembered.
const TIMEOUTS: u32 = 4;

#[derive(Debug)]
pub(super) struct History {
    pub(super) timeout: Duration,
    measured_turn: Duration,
    assumed_turn: Duration,
    last_refusal: Instant,
    last_change: QueueState,
}

impl History {
    pub(super) fn new(now: Instant, queue: QueueState, timeout: Duration, turn: Duration) -> Self {
        Self {
            timeout,
            measured_turn: turn,
            assumed_turn: turn,
            last_refusal: now,
            last_change: queue,
        }
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        now - self.last_refusal > self.timeout * TIMEOUTS
    }

    /// Turns may have become quicker, which only letting more in can show.
    pub(super) fn note_empty(&mut self, queue: QueueState) {
        let before = std::mem::replace(&mut self.last_change, queue);
        if queue.abandoned != before.abandoned {
            self.assumed_turn = self.measured_turn;
        } else if queue.served != before.served {
            self.assumed_turn -= self.assumed_turn / 16;
        }
    }

    /// The wait of an ask behind `waiting` others, if it is too long.
    pub(super) fn refuses(
        &mut self,
        now: Instant,
        waiting: u64,
        timeout: Duration,
    ) -> Option<Duration> {
        let wait = self.assumed_turn.saturating_mul(u32::try_from(waiting).unwrap_or(u32::MAX));
        (wait > timeout).then(|| self.last_refusal = now).map(|()| wait)
    }
}
