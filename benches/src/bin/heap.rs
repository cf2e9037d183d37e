//! Runs the memory workloads, on an allocator that counts.

use std::{alloc::System, process::ExitCode};

use actors_benches::{Run, measure_heap};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() -> ExitCode {
    Run::main(|run| measure_heap(run, ALLOCATOR))
}
