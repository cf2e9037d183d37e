//! Senders whose items have been admitted, and who have yet to be woken.
//!
//! Woken all at once, most senders would find the queue full again after one item, and pay for a wait
//! with each. So a busy reader wakes [`FEW`] of them whenever it admits others or runs out of items, and
//! whoever is *overdue*: would have been held for [`LONGEST_HOLD`] by its next look, at its present pace.
//! Their items are queued already, so order does not change.
//!
//! A reader that stops reading for any other reason wakes them all.

use std::{collections::VecDeque, task::Waker, time::Duration};

use tokio::time::Instant;

/// Tokio lets a sender tell 128 times before it yields, so these fill half of the default mailbox.
const FEW: usize = if cfg!(all(test, actors_loom)) { 1 } else { 4 };
const LONGEST_HOLD: Duration = Duration::from_millis(10);

/// Which of them to wake.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Whom {
    All,
    /// The first few, and the overdue.
    Few,
    Overdue,
}

#[derive(Default)]
pub(super) struct Admitted {
    /// Oldest first, each with the time of its admission.
    senders: VecDeque<(Waker, Instant)>,
    last_look: Option<Instant>,
}

impl Admitted {
    pub(super) fn push(&mut self, waker: Waker, now: Instant) {
        self.senders.push_back((waker, now));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.senders.is_empty()
    }

    pub(super) fn take(&mut self, whom: Whom, now: Instant) -> Vec<Waker> {
        let next_look = now + self.last_look.replace(now).map_or(LONGEST_HOLD, |last| now - last);
        let is_overdue = |(_, since): &&(_, Instant)| next_look - *since >= LONGEST_HOLD;
        let overdue = self.senders.iter().take_while(is_overdue).count();
        let count = match whom {
            Whom::All => self.senders.len(),
            Whom::Few => overdue.max(FEW).min(self.senders.len()),
            Whom::Overdue => overdue,
        };
        let wakers = self.senders.drain(..count).map(|(waker, _)| waker).collect();
        if self.senders.is_empty() {
            self.senders = VecDeque::new();
        }
        wakers
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::{Admitted, Duration, Instant, Waker, Whom};

    #[test]
    fn a_busy_reader_wakes_four_and_whoever_would_be_held_for_10_ms() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        // Ten were admitted at 20 ms, and ten more at 25 ms.
        let looks = [
            (28, 28, 0, 4),
            (28, 29, 10, 10),
            (32, 33, 10, 10),
            (35, 35, 20, 20),
            (15, 25, 20, 20),
        ];
        for (last, now, overdue, few) in looks {
            for (whom, woken) in [(Whom::Overdue, overdue), (Whom::Few, few), (Whom::All, 20)] {
                let senders = (0..20).map(|n| (Waker::noop().clone(), start + ms(20 + n / 10 * 5)));
                let mut admitted =
                    Admitted { senders: senders.collect(), last_look: Some(start + ms(last)) };
                assert_eq!(admitted.take(whom, start + ms(now)).len(), woken, "at {now} ms");
                assert_eq!(admitted.is_empty(), woken == 20);
            }
        }
    }
}
