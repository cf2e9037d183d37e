//! `contention-*`: 200 callers make 1,000,000 additions to one count, behind an actor or a lock.
//!
//! The locks are `std::sync::Mutex`, `tokio::sync::Mutex` and a Tokio `Semaphore` with one permit.
//! Each is measured once and set against both our ask and our tell. Throughput is the median of
//! three passes, each timed until the full count has been read back. The p99 comes from a fourth
//! pass that times every operation, so that reading the clock costs the throughput nothing.
//!
//! The latencies do not all cover the same thing. A tell's ends when the message is queued. A
//! caller of `std::sync::Mutex` never yields, so it makes all its additions while other callers
//! wait for a thread, and that wait is in no operation's latency.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::{messaging::time_calls, statistics::percentile};
use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    resource::{Asked, OnePermit, Resource, StdMutex, TokioMutex, Told},
    run::{Result, Run},
    stage::Threads,
};

const CALLERS: u64 = 200;
const OPERATIONS: u64 = 1_000_000;
const CALLS_EACH: u64 = OPERATIONS / CALLERS;
const PASSES: usize = 3;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let rows @ [ask, tell] = ["contention-ask", "contention-tell"];
    contend::<Asked<Ours>>(run, threads, Ours::NAME, &[ask])?;
    contend::<Told<Ours>>(run, threads, Ours::NAME, &[tell])?;
    contend::<StdMutex>(run, threads, "std-mutex", &rows)?;
    contend::<TokioMutex>(run, threads, "tokio-mutex", &rows)?;
    contend::<OnePermit>(run, threads, "semaphore", &rows)
}

fn contend<R: Resource>(run: &Run, threads: Threads, name: &str, rows: &[&str]) -> Result {
    let record = |suffix: &str, measure: fn(Threads) -> Cost| {
        let mut cost = None;
        rows.iter()
            .map(|row| Cell::new(&format!("{row}{suffix}"), threads, name))
            .filter(|cell| run.wants(cell))
            .try_for_each(|cell| run.record(cell, *cost.get_or_insert_with(|| measure(threads))))
    };
    record("", throughput::<R>)?;
    record("-p99", p99::<R>)
}

fn throughput<R: Resource>(threads: Threads) -> Cost {
    let passes = (0..PASSES).map(|_| time_calls::<R>(threads, CALLERS, CALLS_EACH)).collect();
    Cost::NanosPerOperation(percentile(passes, 50).as_nanos() as f64 / OPERATIONS as f64)
}

fn p99<R: Resource>(threads: Threads) -> Cost {
    let latencies = R::STAGE.run(threads, |tasks| async move {
        let resource = R::create().await;
        let latencies = join_all((0..CALLERS).map(|_| tasks.spawn(caller(resource.clone())))).await;
        resource.expect_total(OPERATIONS).await;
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
