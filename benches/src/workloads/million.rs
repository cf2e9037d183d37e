//! `million-*`: one million counter actors that are all alive at once.
//!
//! One task starts them in turn and asks each once, which is `million-spawn`. It then asks each
//! again in the same order, which is `million-ask`. Every reply is checked. `million-memory` is the
//! growth of Linux's `VmHWM`, so it includes a handle and the allocator's overhead. All three are
//! for one actor. Every round of every contender has a process of its own on the system allocator.
//!
//! A contender is skipped, and shown as skipped, if its first 50,000 actors predict that the million
//! would take more than nine tenths of the run's memory cap.

use std::{
    env,
    process::{Command, Stdio},
    time::Instant,
};

use super::{process::peak_resident_bytes, spawn::spawn_and_ask};
use crate::{
    behavior::Counter,
    figure::Cost,
    frameworks::{Actix, Framework, Ours, Visitor, Workload, visit_frameworks},
    row::Row,
    run::{Result, Run, setting},
    stage::Threads,
};

const ACTORS: usize = 1_000_000;
const TRIAL_ACTORS: usize = 50_000;
const ROWS: [&str; 3] = ["million-spawn", "million-ask", "million-memory"];
const ROUNDS: usize = 3;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let row = Row::several(run, &ROWS, threads).max_rounds(ROUNDS);
    InNewProcess.measure::<Ours>(row.on_one_thread(Actix::NAME))
}

/// The body of a child process, which prints the costs of one round.
pub(super) fn print_round(contender: &str, threads: Threads) -> Result {
    let mut round = Round { contender, threads, room: 0.9 * memory_cap_bytes()?, costs: None };
    visit_frameworks::<Ours>(&mut round);
    let costs = round.costs.ok_or("there is no such framework")?;
    println!("{}", serde_json::to_string(&costs)?);
    Ok(())
}

struct Round<'a> {
    contender: &'a str,
    threads: Threads,
    room: f64,
    costs: Option<[Cost; 3]>,
}

impl Visitor for Round<'_> {
    fn visit<F: Framework>(&mut self) {
        if F::NAME == self.contender {
            self.costs = Some(F::STAGE.run(self.threads, |_| populate::<F>(self.room)));
        }
    }
}

#[derive(Clone, Copy)]
struct InNewProcess;

impl Workload for InNewProcess {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add_several(F::NAME, |threads| round_in_new_process(F::NAME, threads));
    }
}

fn round_in_new_process(contender: &str, threads: Threads) -> Result<Vec<Cost>> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--million", contender, &threads.to_string()]).stderr(Stdio::inherit());
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("million/{threads}/{contender} ended with {}", output.status).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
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
    let time_each = |start: Instant| Cost::time_each(start.elapsed(), ACTORS as u64);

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
