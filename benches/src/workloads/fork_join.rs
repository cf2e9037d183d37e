//! `fork-join`: the whole life of an actor that does one small job.
//!
//! This follows the Savina suite's Fork Join (actor creation). One task starts 1,000 actors, tells
//! each a number to square and lets it go. The clock runs until the last one's state has been
//! dropped, and the squares must add up. actix starts them on the caller's own arbiter. The figure
//! is for one actor, and is the median of ten criterion samples.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::latch::Latch;
use crate::{
    behavior::Behavior,
    figure::Cell,
    frameworks::{Framework, Workload},
    run::{Result, Run},
    stage::Threads,
};

const ACTORS: u64 = 1_000;

pub(super) struct ForkJoin<'a> {
    pub(super) run: &'a Run,
    pub(super) threads: Threads,
}

impl Workload for ForkJoin<'_> {
    fn measure<F: Framework>(&self) -> Result {
        self.run.sample(Cell::new("fork-join", self.threads, F::NAME), ACTORS, |rounds| {
            time_rounds::<F>(self.threads, rounds)
        })
    }
}

struct Worker {
    result: u64,
    join: Arc<Latch>,
}

impl Behavior for Worker {
    type Message = u64;

    fn handle(&mut self, number: u64) -> u64 {
        self.result += number * number;
        self.result
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.join.report(self.result);
    }
}

fn time_rounds<F: Framework>(threads: Threads, rounds: u64) -> Duration {
    F::STAGE.run(threads, |_| async move {
        let squares: u64 = (1..=ACTORS).map(|number| number * number).sum();
        let start = Instant::now();
        for _ in 0..rounds {
            let join = Arc::new(Latch::expecting(ACTORS));
            for number in 1..=ACTORS {
                let worker = F::spawn(Worker { result: 0, join: join.clone() }).await;
                F::tell::<Worker>(&worker, number).await;
                F::retire::<Worker>(worker);
            }
            assert_eq!(join.sum().await, squares, "jobs were lost or repeated");
        }
        start.elapsed()
    })
}
