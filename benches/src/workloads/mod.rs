//! The workloads, in the order of the table. Each module states its method.

mod chain;
mod contention;
mod heap;
mod messaging;
mod pool;
mod quiet;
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
        chain::measure(run, threads)?;
    }
    pool::measure(run)?;
    quiet::Quiet { run }.measure_every_framework()?;
    for threads in Threads::ALL {
        contention::measure(run, threads)?;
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
    }
    Ok(())
}
