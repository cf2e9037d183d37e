//! Measures the resident memory of the contender that its argument names, on the system allocator.

use std::{env, process::ExitCode};

use actors_benches::{Run, measure_resident};

fn main() -> ExitCode {
    Run::main(|run| measure_resident(run, &env::args().nth(1).unwrap_or_default()))
}
