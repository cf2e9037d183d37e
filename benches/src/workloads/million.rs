//! `million-*`: one million counter actors that are all alive at once.
//!
//! One task starts them in turn and asks each once, which is `million-spawn`. It then asks each
//! again in the same order, which is `million-ask`. Every reply is checked. `million-memory` is the
//! growth of Linux's `VmHWM`, so it includes a handle and the allocator's overhead. All three are
//! for one actor, from one pass, in a process of its own on the system allocator. actix keeps every
//! actor on the caller's arbiter.
//!
//! A contender is skipped, and shown as skipped, if its first 50,000 actors predict that the million
//! would take more than nine tenths of the run's memory cap.

use std::{env, process::Command, time::Instant};

use super::{process::peak_resident_bytes, spawn::spawn_and_ask};
use crate::{
    behavior::Counter,
    figure::{Cell, Cost},
    frameworks::{Framework, Workload},
    run::{Result, Run, setting},
    stage::Threads,
};

const ACTORS: usize = 1_000_000;
const TRIAL_ACTORS: usize = 50_000;
const ROWS: [&str; 3] = ["million-spawn", "million-ask", "million-memory"];

pub(super) struct Million<'a> {
    pub(super) run: &'a Run,
    pub(super) threads: Threads,
    /// The runtime and contender that this process was started for, if it is one of those.
    pub(super) only: Option<&'a str>,
}

impl Workload for Million<'_> {
    fn measure<F: Framework>(&self) -> Result {
        let Self { run, threads, only } = *self;
        let cells = ROWS.map(|row| Cell::new(row, threads, F::NAME));
        let name = format!("{threads}/{}", F::NAME);
        if !cells.iter().any(|cell| run.wants(cell)) || only.is_some_and(|only| only != name) {
            return Ok(());
        }
        if only.is_none() {
            return measure_in_new_process(&name);
        }
        let room = 0.9 * memory_cap_bytes()?;
        let costs = F::STAGE.run(threads, |_| populate::<F>(room));
        let mut wanted = cells.into_iter().zip(costs).filter(|(cell, _)| run.wants(cell));
        wanted.try_for_each(|(cell, cost)| run.record(cell, cost))
    }
}

fn measure_in_new_process(name: &str) -> Result {
    let status = Command::new(env::current_exe()?).args(["--million", name]).status()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("million/{name} ended with {status}").into())
    }
}

fn memory_cap_bytes() -> Result<f64> {
    match setting("BENCH_MEMORY_MB")?.parse::<u32>() {
        Ok(megabytes) => Ok(f64::from(megabytes) * 1024.0 * 1024.0),
        Err(_) => Err("BENCH_MEMORY_MB must be a whole number".into()),
    }
}

async fn populate<F: Framework>(room: f64) -> [Cost; 3] {
    let before = peak_resident_bytes();
    let bytes_each = |actors: usize| (peak_resident_bytes() - before) / actors as f64;
    let time_each =
        |start: Instant| Cost::NanosPerOperation(start.elapsed().as_nanos() as f64 / ACTORS as f64);

    let mut actors = Vec::with_capacity(ACTORS);
    let start = Instant::now();
    while actors.len() < ACTORS {
        actors.push(spawn_and_ask::<F>().await);
        if actors.len() == TRIAL_ACTORS && bytes_each(TRIAL_ACTORS) * ACTORS as f64 > room {
            return [Cost::TooLarge; 3];
        }
    }
    let spawning = time_each(start);

    let start = Instant::now();
    for actor in &actors {
        assert_eq!(F::ask::<Counter>(actor, 1).await, 2, "each actor keeps its own count");
    }
    [spawning, time_each(start), Cost::Bytes(bytes_each(ACTORS))]
}
