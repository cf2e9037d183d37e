//! Runs the timed workloads, on the system allocator.
//!
//! With `--servers` it only prints the servers that they need.

use std::{env, process::ExitCode};

use actors_benches::{Run, measure_time, servers};

fn main() -> ExitCode {
    Run::main(|run| {
        if env::args().any(|argument| argument == "--servers") {
            println!("{}", servers(run).join(" "));
            return Ok(());
        }
        measure_time(run)
    })
}
