//! The workloads, in the order of the report. Each module states its method.

mod allocations;
mod bank;
mod certificates;
mod chain;
mod contention;
mod durable;
mod fork_join;
mod grain_read;
mod growth;
mod handlers;
mod heap;
mod latch;
mod messaging;
mod million;
mod pool;
mod process;
mod quiet;
mod remote;
mod resident;
mod ring;
mod roster;
mod spawn;

use std::alloc::System;

use stats_alloc::StatsAlloc;

use self::messaging::{FromMain, Messaging};
use crate::{
    frameworks::{Actix, CallerRuns, Framework, Ours, Workload},
    row::Row,
    run::{Result, Run},
    stage::Threads,
};

/// Runs the timed workloads that the run's filter selects.
///
/// # Errors
///
/// If a figure cannot be saved.
///
/// # Panics
///
/// If a call fails or a workload's count is wrong.
pub fn measure_time(run: &Run) -> Result {
    for threads in Threads::ALL {
        measure_frameworks(run, threads)?;
    }
    for threads in Threads::ALL {
        growth::measure(run, threads)?;
    }
    for threads in Threads::ALL {
        chain::measure(run, threads)?;
    }
    pool::measure(run)?;
    quiet::measure(run)?;
    for threads in Threads::ALL {
        contention::measure(run, threads)?;
    }
    for threads in Threads::ALL {
        grain_read::measure(run, threads)?;
    }
    durable::measure(run)?;
    remote::measure(run)
}

fn measure_frameworks(run: &Run, threads: Threads) -> Result {
    let row = |name| Row::new(run, name, threads);
    // actix starts an actor on the arbiter that spawns it, so these would leave a second one unused.
    let many_actors = |name| row(name).on_one_thread(Actix::NAME);

    Messaging::Tell(1).measure::<Ours>(row("tell"))?;
    Messaging::Tell(200).measure::<Ours>(row("tell-200"))?;
    Messaging::Ask(1).measure::<Ours>(row("ask"))?;
    Messaging::Ask(200).measure::<Ours>(row("ask-200"))?;
    FromMain::Tell.measure::<Ours>(row("tell-from-main"))?;
    FromMain::Ask.measure::<Ours>(row("ask-from-main"))?;
    spawn::Spawn.measure::<Ours>(many_actors("spawn"))?;
    ring::Ring { actors: 2 }.measure::<Ours>(many_actors("ping-pong"))?;
    ring::Ring { actors: ring::ACTORS }.measure::<Ours>(many_actors("ring"))?;
    fork_join::ForkJoin.measure::<Ours>(many_actors("fork-join"))?;
    bank::Bank.measure::<Ours>(many_actors("bank"))?;
    handlers::AskAsync.measure::<Ours>(row("ask-async"))?;
    handlers::TellKilobyte.measure::<Ours>(row("tell-1kb"))?;

    Messaging::Ask(1).measure::<CallerRuns>(row("caller-runs-ask"))?;
    Messaging::Ask(200).measure::<CallerRuns>(row("caller-runs-ask-200"))?;
    spawn::Spawn.measure::<CallerRuns>(many_actors("caller-runs-spawn"))
}

/// The servers that must be running for [`measure_time`].
pub fn servers(run: &Run) -> Vec<&'static str> {
    Vec::from_iter(
        (durable::needs_postgres(run) || remote::needs_postgres(run)).then_some("postgres"),
    )
}

/// Is the other process of a workload, until standard input ends.
///
/// # Errors
///
/// If there is no such contender or runtime, or the folder has no certificates.
pub fn serve(contender: &str, threads: &str, folder: &str) -> Result {
    remote::serve(contender, Threads::named(threads)?, folder.as_ref())
}

/// Measures the resident memory of this process as `contender`, if the run's filter selects it.
///
/// # Errors
///
/// If a figure cannot be saved, or there is no such contender.
///
/// # Panics
///
/// If a call fails or the count of keys is wrong.
pub fn measure_resident(run: &Run, contender: &str) -> Result {
    resident::measure(run, contender)
}

/// Runs the cells of `million` that the run's filter selects, each round in a process of its own.
///
/// That process is this program, with `--million` and the arguments of [`print_million_round`].
///
/// # Errors
///
/// If a figure cannot be saved, or one of the processes fails.
pub fn measure_million(run: &Run) -> Result {
    Threads::ALL.into_iter().try_for_each(|threads| million::measure(run, threads))
}

/// Runs one round of `million` in this process, and prints its costs.
///
/// # Errors
///
/// If there is no such contender or runtime.
///
/// # Panics
///
/// If a call fails or a reply is wrong.
pub fn print_million_round(contender: &str, threads: &str) -> Result {
    million::print_round(contender, Threads::named(threads)?)
}

/// Runs the memory workloads that the run's filter selects. `allocator` is the global allocator.
///
/// # Errors
///
/// If a figure cannot be saved.
///
/// # Panics
///
/// If a call fails or a workload's count is wrong.
pub fn measure_heap(run: &Run, allocator: &'static StatsAlloc<System>) -> Result {
    for threads in Threads::ALL {
        heap::measure(run, allocator, threads)?;
        allocations::measure(run, allocator, threads)?;
        growth::stopped::measure(run, allocator, threads)?;
    }
    durable::table::memory::measure(run, allocator)
}
