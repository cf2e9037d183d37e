//! `contention-*`: 200 callers add to one count, behind an actor or a lock.
//!
//! The locks are `std::sync::Mutex`, `tokio::sync::Mutex` and a Tokio `Semaphore` with one permit.
//! Throughput is timed as in `messaging`. `caller-runs-contention` is the same for an ask with
//! `caller_runs`, and `caller-runs-uncontended` has one caller.
//!
//! A p99 has rounds of its own, which time each of 100,000 operations, so that reading the clock
//! costs the throughput nothing. A tell's is also set beside the frameworks whose tells wait for room.
//!
//! The latencies do not all cover the same thing. A tell's ends when the message is queued. A
//! caller of `std::sync::Mutex` never yields, so it makes all its additions while other callers
//! wait for a thread, and that wait is in no operation's latency.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::messaging::add_calls;
use crate::{
    figure::Cost,
    frameworks::{CallerRuns, Framework, Kameo, Loop, LoopWithTimeout, Ours, Xtra},
    resource::{Asked, OnePermit, Resource, StdMutex, TokioMutex, Told},
    row::Row,
    run::{Result, Run},
    stage::Threads,
    statistics::percentile,
};

const CALLERS: u64 = 200;
const CALLS_EACH: u64 = 500;
const P99_ROUNDS: usize = 9;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let row = |name| Row::new(run, name, threads);
    throughput::<Asked<Ours>>(row("contention-ask"), CALLERS)?;
    throughput::<Told<Ours>>(row("contention-tell"), CALLERS)?;
    p99_beside_locks::<Asked<Ours>>(row("contention-ask-p99")).measure()?;

    let mut tells = p99_beside_locks::<Told<Ours>>(row("contention-tell-p99"));
    tells.add(Kameo::NAME, p99::<Told<Kameo>>);
    tells.add(Xtra::NAME, p99::<Told<Xtra>>);
    tells.add(Loop::NAME, p99::<Told<Loop>>);
    tells.add(LoopWithTimeout::NAME, p99::<Told<LoopWithTimeout>>);
    tells.measure()?;

    throughput::<Asked<CallerRuns>>(row("caller-runs-uncontended"), 1)?;
    throughput::<Asked<CallerRuns>>(row("caller-runs-contention"), CALLERS)
}

fn throughput<Actor: Resource>(mut row: Row<'_>, callers: u64) -> Result {
    add_calls::<Actor>(&mut row, Ours::NAME, callers);
    add_calls::<StdMutex>(&mut row, "std-mutex", callers);
    add_calls::<TokioMutex>(&mut row, "tokio-mutex", callers);
    add_calls::<OnePermit>(&mut row, "semaphore", callers);
    row.measure()
}

fn p99_beside_locks<Actor: Resource>(mut row: Row<'_>) -> Row<'_> {
    row.add(Ours::NAME, p99::<Actor>);
    row.add("std-mutex", p99::<StdMutex>);
    row.add("tokio-mutex", p99::<TokioMutex>);
    row.add("semaphore", p99::<OnePermit>);
    row.max_rounds(P99_ROUNDS)
}

fn p99<R: Resource>(threads: Threads) -> Cost {
    let latencies = R::STAGE.run(threads, |tasks| async move {
        let resource = R::create().await;
        let latencies = join_all((0..CALLERS).map(|_| tasks.spawn(caller(resource.clone())))).await;
        resource.expect_total(CALLERS * CALLS_EACH).await;
        latencies.concat()
    });
    Cost::LatencyNanos(percentile(latencies, 99).as_nanos() as f64)
}

async fn caller(resource: impl Resource) -> Vec<Duration> {
    let mut latencies = Vec::with_capacity(CALLS_EACH as usize);
    for _ in 0..CALLS_EACH {
        let start = Instant::now();
        resource.add(1).await;
        latencies.push(start.elapsed());
    }
    latencies
}
