//! `spawn`: start an actor and get its first reply.
//!
//! One spawned task starts 1,000 actors in turn, asks each once and checks the reply. The actors
//! stay alive until the clock has stopped, and each thousand has a new runtime, so stopping them is
//! not timed.

use std::time::{Duration, Instant};

use crate::{
    behavior::Counter,
    frameworks::{Framework, Workload},
    row::Row,
    stage::Threads,
};

const ACTORS: usize = 1_000;

#[derive(Clone, Copy)]
pub(super) struct Spawn;

impl Workload for Spawn {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add_timed(F::NAME, ACTORS as u64, |threads, iterations| {
            (0..iterations).map(|_| time_spawns::<F>(threads)).sum()
        });
    }
}

fn time_spawns<F: Framework>(threads: Threads) -> Duration {
    F::STAGE.run(threads, |_| async {
        let mut actors = Vec::with_capacity(ACTORS);
        let start = Instant::now();
        for _ in 0..ACTORS {
            actors.push(spawn_and_ask::<F>().await);
        }
        start.elapsed()
    })
}

pub(super) async fn spawn_and_ask<F: Framework>() -> F::Handle<Counter> {
    let actor = F::spawn(Counter::default()).await;
    assert_eq!(F::ask::<Counter>(&actor, 1).await, 1, "a new counter starts from zero");
    actor
}
