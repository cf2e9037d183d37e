//! Runs the workloads that read a process's resident memory, on the system allocator.
//!
//! Its argument is a contender in `resident`, or `--million`.

use std::{env, process::ExitCode};

use actors_benches::{Run, measure_million, measure_resident};

fn main() -> ExitCode {
    Run::main(|run| match env::args().nth(1).unwrap_or_default().as_str() {
        "--million" => measure_million(run, env::args().nth(2).as_deref()),
        contender => measure_resident(run, contender),
    })
}
