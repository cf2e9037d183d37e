//! `heap-fresh-*` and `heap-burst`: the heap that an idle actor holds, its task included.
//!
//! Both count live bytes as requested from the allocator, without its overhead, in a program of
//! their own so that counting slows no timed workload.
//!
//! `heap-fresh-8b` is the growth from 10,000 actors with 8 bytes of state that have each answered one
//! ask, divided by their number. It has several sizes of state because Tokio rounds the size of a task
//! up, so any one size favours some framework.
//!
//! `heap-burst` is the growth from one actor with 8 bytes of state that has been told 100,000 messages,
//! as fast as one task can send them, and has handled them all. It is the median of nine such actors,
//! which leaves out what is allocated only once for the runtime or for a thread.

use std::{alloc::System, time::Duration};

use stats_alloc::StatsAlloc;

use crate::{
    behavior::Behavior,
    figure::Cost,
    frameworks::{Framework, Ours, Workload},
    resource::{Resource, Told},
    row::Row,
    run::{Result, Run},
    stage::{Callers, Threads},
    statistics::percentile,
};

const FRESH_ACTORS: usize = 10_000;
const BURST_ACTORS: usize = 9;
const BURST: u64 = 100_000;

type Allocator = &'static StatsAlloc<System>;

pub(super) fn measure(run: &Run, allocator: Allocator, threads: Threads) -> Result {
    let row = |name| Row::new(run, name, threads).max_rounds(1);
    Fresh::<8>(allocator).measure::<Ours>(row("heap-fresh-8b"))?;
    Fresh::<16>(allocator).measure::<Ours>(row("heap-fresh-16b"))?;
    Fresh::<64>(allocator).measure::<Ours>(row("heap-fresh-64b"))?;
    Fresh::<256>(allocator).measure::<Ours>(row("heap-fresh-256b"))?;
    Burst(allocator).measure::<Ours>(row("heap-burst"))
}

#[derive(Clone, Copy)]
struct Fresh<const BYTES: usize>(Allocator);

impl<const BYTES: usize> Workload for Fresh<BYTES> {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add(F::NAME, move |threads| F::STAGE.run(threads, |_| fresh::<F, BYTES>(self.0)));
    }
}

#[derive(Clone, Copy)]
struct Burst(Allocator);

impl Workload for Burst {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add(F::NAME, move |threads| {
            F::STAGE.run(threads, |tasks| after_burst::<F>(self.0, tasks))
        });
    }
}

/// Aligned as most state is, so that it cannot hide in a framework's padding.
#[repr(align(8))]
struct State<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Behavior for State<BYTES> {
    type Message = u64;

    fn handle(&mut self, amount: u64) -> u64 {
        self.0[0] += amount as u8;
        self.0[0].into()
    }
}

async fn fresh<F: Framework, const BYTES: usize>(allocator: Allocator) -> Cost {
    let mut actors = Vec::with_capacity(FRESH_ACTORS);
    let before = live_bytes_when_idle(allocator).await;
    for _ in 0..FRESH_ACTORS {
        let actor = F::spawn(State([0; BYTES])).await;
        assert_eq!(F::ask::<State<BYTES>>(&actor, 1).await, 1, "a new count starts from zero");
        actors.push(actor);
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
