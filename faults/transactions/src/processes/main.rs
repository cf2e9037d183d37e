//! Kills or freezes the processes of transactions at each of their steps, on PostgreSQL.

mod drill;
mod gated_store;
mod node;
mod process;
#[path = "../../../cluster/src/verdict.rs"]
mod verdict;

use std::{env, process::ExitCode};

use crate::verdict::Result;

const USAGE: &str = "usage: faults-transactions quick|full POSTGRES_URL
The database must be empty. ACTORS_FAULT_SEED repeats an earlier run's operations.";

#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    verdict::announce(run(&Vec::from_iter(arguments.iter().map(String::as_str))).await)
}

async fn run(arguments: &[&str]) -> Result<Option<String>> {
    match arguments {
        [form @ ("quick" | "full"), url] => drill::run(*form == "quick", url).await.map(Some),
        // How a run starts its children.
        ["node", number, url] => node::run(number.parse()?, url).await.map(|()| None),
        _ => Err(USAGE.into()),
    }
}
