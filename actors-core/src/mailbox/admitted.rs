//! Senders whose items have been admitted, and who have yet to be woken.
//!
//! Woken all at once, most senders would find the queue full again after one item, and pay for a wait
//! with each. So a busy reader wakes [`FEW`] of them whenever it admits others or runs out of items, and
//! whoever has been held for [`LONGEST_HOLD`]. Their items are queued already, so order does not change.
//!
//! A reader that stops reading for any other reason wakes them all.

use std::{collections::VecDeque, task::Waker, time::Duration};

use tokio::time::Instant;

/// Tokio lets a sender tell 128 times before it yields, and so many of those fit the default mailbox.
const FEW: usize = if cfg!(all(test, actors_loom)) { 1 } else { 7 };
const LONGEST_HOLD: Duration = Duration::from_millis(10);

/// Which of them to wake.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Whom {
    All,
    /// The first few, and the overdue.
    Few,
    Overdue,
}

/// Oldest first, each with the time of its admission.
#[derive(Default)]
pub(super) struct Admitted(VecDeque<(Waker, Instant)>);

impl Admitted {
    pub(super) fn push(&mut self, waker: Waker, now: Instant) {
        self.0.push_back((waker, now));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn take(&mut self, whom: Whom, now: Instant) -> Vec<Waker> {
        let overdue = self.0.iter().take_while(|(_, since)| now - *since >= LONGEST_HOLD).count();
        let count = match whom {
            Whom::All => self.0.len(),
            Whom::Few => overdue.max(FEW).min(self.0.len()),
            Whom::Overdue => overdue,
        };
        let wakers = self.0.drain(..count).map(|(waker, _)| waker).collect();
        if self.0.is_empty() {
            self.0 = VecDeque::new();
        }
        wakers
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::{Admitted, Duration, Instant, Waker, Whom};

    #[test]
    fn a_busy_reader_wakes_seven_and_whoever_has_been_held_for_10_ms() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        // Ten were admitted at the start, and ten more 5 ms later.
        for (after, overdue, few) in [(9, 0, 7), (10, 10, 10), (14, 10, 10), (15, 20, 20)] {
            for (whom, woken) in [(Whom::Overdue, overdue), (Whom::Few, few), (Whom::All, 20)] {
                let mut admitted = Admitted::default();
                (0..20).for_each(|n| admitted.push(Waker::noop().clone(), start + ms(n / 10 * 5)));
                assert_eq!(admitted.take(whom, start + ms(after)).len(), woken, "after {after} ms");
                assert_eq!(admitted.is_empty(), woken == 20);
            }
        }
    }
}
