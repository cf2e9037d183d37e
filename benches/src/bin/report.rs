//! Prints a run's table and targets.

use std::process::ExitCode;

use actors_benches::{Run, render};

fn main() -> ExitCode {
    Run::main(|run| render(run).map(|report| print!("{report}")))
}
