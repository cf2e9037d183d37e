//! Limits the rows that the scheduler reads again for nothing, to a steady rate and a few for each tick.

use std::time::Duration;

use tokio::time::Instant;

/// How long one such row puts off the next scan.
const PER_ROW: Duration = Duration::from_micros(250);
const ROWS_PER_TICK: u32 = 4;
/// How much of a quiet time can be saved up, so that a scan now and then never waits.
const BURST: Duration = Duration::from_millis(500);

pub(super) struct ScanBudget {
    since: Instant,
    /// The time that the rows have cost, of which [`BURST`] is free.
    debt: Duration,
}

impl ScanBudget {
    pub(super) fn new() -> Self {
        Self { since: Instant::now(), debt: Duration::ZERO }
    }

    pub(super) fn allows_at(&self) -> Instant {
        self.since + self.debt.saturating_sub(BURST)
    }

    /// A scan that doubles the queue costs nothing.
    pub(super) fn note_scan(&mut self, rows: usize, new: usize) {
        let wasted = u32::try_from(rows.saturating_sub(2 * new)).unwrap_or(u32::MAX);
        self.settle();
        self.debt += PER_ROW * wasted;
    }

    pub(super) fn note_tick(&mut self) {
        self.debt = self.debt.saturating_sub(PER_ROW * ROWS_PER_TICK);
    }

    /// Allows no scan for at least this long, whatever ticks end.
    pub(super) fn pause(&mut self, pause: Duration) {
        self.settle();
        self.since += pause;
    }

    fn settle(&mut self) {
        let now = Instant::now().max(self.since);
        self.debt = self.debt.saturating_sub(now - self.since);
        self.since = now;
    }
}
