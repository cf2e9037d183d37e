//! `spawn`: start an actor and get its first reply.
//!
//! One spawned task starts 1,000 actors in turn, asks each once and checks the reply. The actors
//! stay alive until the clock has stopped, and each thousand has a new runtime, so stopping them is
//! not timed. actix starts them on the caller's own arbiter. The figure is the median of ten
//! criterion samples.

use std::time::{Duration, Instant};

use crate::{
    behavior::Counter,
    figure::Cell,
    frameworks::{Framework, Workload},
    run::{Result, Run},
    stage::Threads,
};

const ACTORS: usize = 1_000;

pub(super) struct Spawn<'a> {
    pub(super) run: &'a Run,
    pub(super) threads: Threads,
}

impl Workload for Spawn<'_> {
    fn measure<F: Framework>(&self) -> Result {
        self.run.sample(Cell::new("spawn", self.threads, F::NAME), ACTORS as u64, |iterations| {
            (0..iterations).map(|_| time_spawns::<F>(self.threads)).sum()
        })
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
