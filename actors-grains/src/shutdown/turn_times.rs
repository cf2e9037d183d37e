//! How fast an activation handles its messages, to tell whether one more would end before a deadline.

use std::time::Duration;

use tokio::time::Instant;

/// The turns since the mailbox was last empty, each timed up to the start of the next.
#[derive(Default)]
pub(super) struct TurnTimes {
    last_start: Option<Instant>,
    turns: u32,
    total: Duration,
    longest: Duration,
}

impl TurnTimes {
    pub(super) fn note_start(&mut self, has_more: bool) {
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
    pub(super) fn time_for(&self, calls: usize) -> Duration {
        let usual = (self.total - self.longest).checked_div(self.turns.saturating_sub(1));
        usual.unwrap_or_default().mul_f64(calls as f64)
    }
}
