//! `heap-fresh` and `heap-burst`: the heap that an idle actor holds, its task included.
//!
//! Both count live bytes as requested from the allocator, without its overhead, in a program of
//! their own so that counting slows no timed workload. The actor's state is eight bytes.
//!
//! `heap-fresh` is the growth from 10,000 actors that have each answered one ask, divided by their
//! number. `heap-burst` is the growth from one actor that has been told a million messages, as fast
//! as one task can send them, and has handled them all. It is the median of nine such actors,
//! which leaves out what is allocated only once for the runtime or for a thread.

use std::{alloc::System, time::Duration};

use stats_alloc::StatsAlloc;

use super::{spawn::spawn_and_ask, statistics::percentile};
use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Workload},
    resource::{Resource, Told},
    run::{Result, Run},
    stage::{Callers, Threads},
};

const FRESH_ACTORS: usize = 10_000;
const BURST_ACTORS: usize = 9;
const BURST: u64 = 1_000_000;

type Allocator = &'static StatsAlloc<System>;

pub(super) struct Heap<'a> {
    pub(super) run: &'a Run,
    pub(super) allocator: Allocator,
    pub(super) threads: Threads,
}

impl Workload for Heap<'_> {
    fn measure<F: Framework>(&self) -> Result {
        let Self { run, allocator, threads } = *self;
        let cell = Cell::new("heap-fresh", threads, F::NAME);
        if run.wants(&cell) {
            run.record(cell, F::STAGE.run(threads, |_| fresh::<F>(allocator)))?;
        }
        let cell = Cell::new("heap-burst", threads, F::NAME);
        if run.wants(&cell) {
            run.record(cell, F::STAGE.run(threads, |tasks| after_burst::<F>(allocator, tasks)))?;
        }
        Ok(())
    }
}

async fn fresh<F: Framework>(allocator: Allocator) -> Cost {
    let mut actors = Vec::with_capacity(FRESH_ACTORS);
    let before = live_bytes_when_idle(allocator).await;
    for _ in 0..FRESH_ACTORS {
        actors.push(spawn_and_ask::<F>().await);
    }
    let growth = live_bytes_when_idle(allocator).await - before;
    Cost::Bytes(growth as f64 / FRESH_ACTORS as f64)
}

async fn after_burst<F: Framework>(allocator: Allocator, tasks: Callers) -> Cost {
    let mut actors = Vec::with_capacity(BURST_ACTORS);
    let mut growths = Vec::with_capacity(BURST_ACTORS);
    for _ in 0..BURST_ACTORS {
        let before = live_bytes_when_idle(allocator).await;
        let actor = Told::<F>::create().await;
        let sender = actor.clone();
        tasks
            .spawn(async move {
                for _ in 0..BURST {
                    sender.add(1).await;
                }
            })
            .await;
        actor.expect_total(BURST).await;
        actors.push(actor);
        growths.push(live_bytes_when_idle(allocator).await - before);
    }
    Cost::Bytes(percentile(growths, 50) as f64)
}

pub(super) async fn live_bytes_when_idle(allocator: Allocator) -> i64 {
    // An actor that has just replied may still be on its way back to sleep.
    tokio::time::sleep(Duration::from_millis(20)).await;
    let stats = allocator.stats();
    stats.bytes_allocated as i64 - stats.bytes_deallocated as i64
}
