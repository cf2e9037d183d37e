//! How long an actor with a backlog keeps its thread.
//!
//! Each yield costs a system call, in which Tokio looks at its timers and sockets. So by default a batch
//! of quick turns goes on for a *time slice*. The slice is on Tokio's clock, and only counts if that clock
//! has moved: under a paused clock every batch has [`TURNS`] turns, and tests stay deterministic.

use std::time::{Duration, Instant};

use crate::{config::Settings, sys::clock};

/// The shortest batch of an actor without a `throughput`, and the turns between two readings of the clock.
const TURNS: u32 = 32;
const TIME_SLICE: Duration = Duration::from_micros(25);
/// The slice begins at this turn, so that an actor without a backlog reads no clock.
const FIRST_TIMED_TURN: u32 = 4;

/// The turns since the task last gave its thread back.
#[derive(Default)]
pub(super) struct Batch {
    turns: u32,
    began: Option<Instant>,
}

impl Batch {
    /// Counts a turn, unless the batch is over.
    #[inline]
    pub(super) fn admit(&mut self, settings: &Settings) -> bool {
        match settings.throughput_deadline {
            None => self.admit_up_to(settings.throughput),
            Some(deadline) => self.admit_until(deadline, settings.throughput),
        }
    }

    /// For an actor without a `throughput_deadline`.
    #[inline]
    pub(super) fn admit_up_to(&mut self, throughput: u32) -> bool {
        let earlier = self.turns;
        self.turns += 1;
        if throughput != 0 {
            return earlier < throughput;
        }
        if self.turns == FIRST_TIMED_TURN {
            self.began = Some(clock::now().into_std());
        }
        earlier == 0 || !earlier.is_multiple_of(TURNS) || self.is_within_slice()
    }

    /// In real time, as it is a real thread that is shared.
    fn admit_until(&mut self, deadline: Duration, throughput: u32) -> bool {
        self.turns += 1;
        self.turns <= if throughput == 0 { TURNS } else { throughput }
            && match self.began {
                Some(began) => clock::real_now() - began < deadline,
                None => self.began.replace(clock::real_now()).is_none(),
            }
    }

    #[inline(never)]
    fn is_within_slice(&self) -> bool {
        let now = clock::now().into_std();
        self.began.is_some_and(|began| began < now && now - began < TIME_SLICE)
    }

    /// Whether the time slice alone limits the batch now, and not Tokio's budget.
    #[inline]
    pub(super) fn is_extended(&self, throughput: u32) -> bool {
        throughput == 0 && self.turns > TURNS
    }

    /// For a turn that was admitted, and is left to a loop that asks again.
    pub(super) fn give_back(&mut self) {
        self.turns -= 1;
    }

    #[inline]
    pub(super) fn end(&mut self) {
        *self = Self::default();
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::{Batch, Duration};

    /// The length of a batch whose 20th turn takes `pause`, and whose 90th takes a long time.
    async fn length(throughput: u32, pause: Duration) -> u32 {
        let (mut batch, mut turns) = (Batch::default(), 0);
        while batch.admit_up_to(throughput) {
            turns += 1;
            match turns {
                20 => tokio::time::advance(pause).await,
                90 => tokio::time::advance(Duration::from_secs(1)).await,
                _ => {}
            }
        }
        turns
    }

    #[tokio::test(start_paused = true)]
    async fn a_default_batch_goes_on_while_the_clock_has_moved_by_less_than_the_slice() {
        for (nanos, turns) in [(0, 32), (1, 96), (24_999, 96), (25_000, 32)] {
            assert_eq!(length(0, Duration::from_nanos(nanos)).await, turns, "after {nanos} ns");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_throughput_that_is_set_is_exact() {
        for throughput in [1, 32, 100] {
            assert_eq!(length(throughput, Duration::from_nanos(1)).await, throughput);
        }
    }
}
