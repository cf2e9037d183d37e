//! Runs the timed workloads, on the system allocator.
//!
//! With `--servers` it only prints the servers that they need. With `--serve` it is the other process
//! of one of them.

use std::{env, process::ExitCode};

use actors_benches::{Run, measure_time, serve, servers};

fn main() -> ExitCode {
    Run::main(|run| {
        let arguments: Vec<_> = env::args().skip(1).collect();
        match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["--servers"] => {
                println!("{}", servers(run).join(" "));
                Ok(())
            }
            ["--serve", contender, threads, folder] => serve(contender, threads, folder),
            _ => measure_time(run),
        }
    })
}
