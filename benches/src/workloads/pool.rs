//! `pool`: eight callers ask for jobs of 40,000 steps of arithmetic, on two worker threads.
//!
//! Ours is a pool of two workers, and `one-worker` a pool of one. The figure is for one job.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use actors_core::prelude::*;
use futures::future::join_all;

use crate::{
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const CALLERS: u64 = 8;
const STEPS: u64 = 40_000;

#[derive(Actor)]
struct Cruncher;

#[handlers]
impl Cruncher {
    fn crunch(&mut self, seed: u64) -> u64 {
        (0..STEPS).fold(seed, |value, step| black_box(value.rotate_left(7).wrapping_mul(31) ^ step))
    }
}

pub(super) fn measure(run: &Run) -> Result {
    let mut row = Row::new(run, "pool", Threads::Two);
    row.add_timed(Ours::NAME, CALLERS, |_, jobs| time(2, jobs));
    row.add_timed("one-worker", CALLERS, |_, jobs| time(1, jobs));
    row.measure()
}

fn time(workers: usize, jobs_each: u64) -> Duration {
    Stage::Tokio.run(Threads::Two, |tasks| async move {
        let (pool, expected) = (Cruncher::pool(workers, || Cruncher).spawn(), Cruncher.crunch(1));
        pool.started().await.expect("the pool starts");
        let start = Instant::now();
        join_all((0..CALLERS).map(|_| {
            let pool = pool.clone();
            tasks.spawn(async move {
                for _ in 0..jobs_each {
                    assert_eq!(pool.crunch(1).await.expect("a worker replies"), expected);
                }
            })
        }))
        .await;
        start.elapsed()
    })
}
