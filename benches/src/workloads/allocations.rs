//! `allocations-tell` and `allocations-ask`: how often one of our calls goes to the allocator.
//!
//! One task makes 100,000 calls to a counter actor, and then as many again. The figure counts the
//! whole process's allocations and reallocations from the start of the second batch until the actor
//! has handled it, divided by the number of calls.

use std::alloc::System;

use stats_alloc::{Region, StatsAlloc};

use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    resource::{Asked, Resource, Told},
    run::{Result, Run},
    stage::Threads,
};

const CALLS: u64 = 100_000;

type Allocator = &'static StatsAlloc<System>;

pub(super) fn measure(run: &Run, allocator: Allocator, threads: Threads) -> Result {
    count::<Told<Ours>>(run, allocator, Cell::new("allocations-tell", threads, Ours::NAME))?;
    count::<Asked<Ours>>(run, allocator, Cell::new("allocations-ask", threads, Ours::NAME))
}

fn count<R: Resource>(run: &Run, allocator: Allocator, cell: Cell) -> Result {
    if !run.wants(&cell) {
        return Ok(());
    }
    let change = R::STAGE.run(cell.threads, |_| async move {
        let actor = R::create().await;
        batch(&actor, CALLS).await;
        let region = Region::new(allocator);
        batch(&actor, 2 * CALLS).await;
        region.change()
    });
    let allocations = (change.allocations + change.reallocations) as f64;
    run.record_once(cell, Cost::AllocationsPerOperation(allocations / CALLS as f64))
}

async fn batch(actor: &impl Resource, total_after: u64) {
    for _ in 0..CALLS {
        actor.add(1).await;
    }
    actor.expect_total(total_after).await;
}
