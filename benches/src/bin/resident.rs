//! Runs the workloads that read a process's resident memory, on the system allocator.
//!
//! Its argument is a contender in `resident`, or `--million`. With a framework and a runtime after
//! `--million` it is one round of that workload.

use std::{env, process::ExitCode};

use actors_benches::{Run, measure_million, measure_resident, print_million_round};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    Run::main(|run| match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--million"] => measure_million(run),
        ["--million", contender, threads] => print_million_round(contender, threads),
        [contender] => measure_resident(run, contender),
        _ => Err("give a contender in `resident`, or `--million`".into()),
    })
}
