//! The workloads, in the order of the report. Each module states its method.

mod allocations;
mod bank;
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
mod statistics;

use std::alloc::System;

use stats_alloc::StatsAlloc;

use crate::{
    frameworks::Workload,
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
    for form in [messaging::Form::Tell, messaging::Form::Ask] {
        for callers in [1, 200] {
            for threads in Threads::ALL {
                messaging::Messaging { run, form, callers, threads }.measure_every_framework()?;
            }
        }
    }
    for threads in Threads::ALL {
        spawn::Spawn { run, threads }.measure_every_framework()?;
    }
    for threads in Threads::ALL {
        ring::Ring { run, name: "ping-pong", actors: 2, threads }.measure_every_framework()?;
        ring::Ring { run, name: "ring", actors: ring::ACTORS, threads }
            .measure_every_framework()?;
        fork_join::ForkJoin { run, threads }.measure_every_framework()?;
        bank::Bank { run, threads }.measure_every_framework()?;
        handlers::Handlers { run, threads }.measure_every_framework()?;
    }
    for threads in Threads::ALL {
        growth::measure(run, threads)?;
    }
    for threads in Threads::ALL {
        chain::measure(run, threads)?;
    }
    pool::measure(run)?;
    quiet::Quiet { run }.measure_every_framework()?;
    for threads in Threads::ALL {
        contention::measure(run, threads)?;
    }
    for threads in Threads::ALL {
        grain_read::measure(run, threads)?;
    }
    durable::measure(run)?;
    remote::measure(run)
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
    let threads = Threads::ALL.into_iter().find(|it| it.to_string() == threads);
    remote::serve(contender, threads.ok_or("there is no such runtime")?, folder.as_ref())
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

/// Runs the cells of `million` that the run's filter selects, each in a process of its own.
///
/// That process is this program, with the arguments `--million` and a name to pass as `only`.
///
/// # Errors
///
/// If a figure cannot be saved, or one of the processes fails.
///
/// # Panics
///
/// If a call fails or a reply is wrong.
pub fn measure_million(run: &Run, only: Option<&str>) -> Result {
    for threads in Threads::ALL {
        million::Million { run, threads, only }.measure_every_framework()?;
    }
    Ok(())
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
        heap::Heap { run, allocator, threads }.measure_every_framework()?;
        allocations::measure(run, allocator, threads)?;
        growth::stopped::measure(run, allocator, threads)?;
    }
    Ok(())
}
