//! Prints a run's tables and targets, and saves its chart.

use std::process::ExitCode;

use actors_benches::{Run, render};

fn main() -> ExitCode {
    Run::main(|run| render(run).map(|report| print!("{report}")))
}
