//! Runs the timed workloads, on the system allocator.

use std::process::ExitCode;

use actors_benches::{Run, measure_time};

fn main() -> ExitCode {
    Run::main(measure_time)
}
