//! `ping-pong` and `ring`: two or 1,000 actors in a circle tell one token on, from async handlers.
//!
//! These follow the Savina suite's Ping Pong and Thread Ring. Only one message exists at a time, so
//! the figure is the cost of one hop, which includes waking an idle actor. Every actor has answered
//! once before the clock starts, and afterwards each must have seen its share of the hops.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{latch::Latch, roster::Roster};
use crate::{
    behavior::AsyncBehavior,
    frameworks::{Framework, Workload},
    row::Row,
    stage::Threads,
};

pub(super) const ACTORS: usize = 1_000;
const HOPS_PER_ITERATION: u64 = 10_000;

#[derive(Clone, Copy)]
pub(super) struct Ring {
    /// Divides [`HOPS_PER_ITERATION`].
    pub(super) actors: usize,
}

impl Workload for Ring {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add_timed(F::NAME, HOPS_PER_ITERATION, move |threads, iterations| {
            time_hops::<F>(threads, self.actors, iterations * HOPS_PER_ITERATION)
        });
    }
}

enum Message {
    Token { hops_left: u64 },
    CountVisits,
}

struct Relay<F: Framework> {
    ring: Arc<Roster<F, Self>>,
    next: usize,
    visits: u64,
    finish: Arc<Latch>,
}

impl<F: Framework> AsyncBehavior for Relay<F> {
    type Message = Message;

    async fn handle(&mut self, message: Message) -> u64 {
        if let Message::Token { hops_left } = message {
            self.visits += 1;
            match hops_left.checked_sub(1) {
                Some(hops_left) => self.ring.tell(self.next, Message::Token { hops_left }).await,
                None => self.finish.report(0),
            }
        }
        self.visits
    }
}

/// `hops` is a whole number of laps.
pub(super) fn time_hops<F: Framework>(threads: Threads, actors: usize, hops: u64) -> Duration {
    F::STAGE.run(threads, |_| async move {
        let finish = Arc::new(Latch::expecting(1));
        let ring = Roster::<F, Relay<F>>::spawn(actors, |number, ring| Relay {
            ring,
            next: (number + 1) % actors,
            visits: 0,
            finish: finish.clone(),
        })
        .await;
        expect_visits(&ring, actors, 0).await;

        let start = Instant::now();
        ring.tell(0, Message::Token { hops_left: hops - 1 }).await;
        finish.sum().await;
        let elapsed = start.elapsed();

        expect_visits(&ring, actors, hops / actors as u64).await;
        elapsed
    })
}

async fn expect_visits<F: Framework>(ring: &Roster<F, Relay<F>>, actors: usize, laps: u64) {
    for number in 0..actors {
        assert_eq!(
            ring.ask(number, Message::CountVisits).await,
            laps,
            "hops were lost or repeated"
        );
    }
}
