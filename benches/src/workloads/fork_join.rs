//! `fork-join`: the whole life of an actor that does one small job.
//!
//! This follows the Savina suite's Fork Join (actor creation). One task starts 1,000 actors, tells
//! each a number to square and lets it go. The clock runs until the last one's state has been
//! dropped, and the squares must add up. The figure is for one actor.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::latch::Latch;
use crate::{
    behavior::Behavior,
    frameworks::{Framework, Workload},
    row::Row,
    stage::Threads,
};

const ACTORS: u64 = 1_000;

#[derive(Clone, Copy)]
pub(super) struct ForkJoin;

impl Workload for ForkJoin {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add_timed(F::NAME, ACTORS, time_batches::<F>);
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

fn time_batches<F: Framework>(threads: Threads, batches: u64) -> Duration {
    F::STAGE.run(threads, |_| async move {
        let squares: u64 = (1..=ACTORS).map(|number| number * number).sum();
        let start = Instant::now();
        for _ in 0..batches {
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
