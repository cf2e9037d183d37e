//! Runs the bank on three silo processes, mistreats them, and audits the books.
//!
//! `scripts/cluster-demo` starts the servers that it needs. The grains are those of the `bank` example.

mod certificates;
mod customers;
mod drill;
mod setup;

use std::{env, error::Error, io, process::ExitCode};

use actors_examples::silo_process;
use tracing_subscriber::filter::LevelFilter;

use crate::setup::Setup;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: bank-cluster [--stay] [--fast]
  --stay  keep the cluster and its dashboard up, until Enter is pressed
  --fast  evict a silent silo after 3 s, not 10 s
BANK_ETCD holds etcd's endpoints, and BANK_POSTGRES the URL of a database.";

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(LevelFilter::WARN).init();
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(|text| text.to_string_lossy()).collect();
    let mut arguments: Vec<_> = arguments.iter().map(AsRef::as_ref).collect();
    let is_fast = arguments.pop_if(|last| *last == "--fast").is_some();
    let outcome = match arguments[..] {
        [] => drill::run(is_fast, false).await,
        ["--stay"] => drill::run(is_fast, true).await,
        // How the drill starts its children.
        ["--silo", name, folder] => run_silo(name, folder, is_fast).await,
        ["-h" | "--help"] => {
            println!("{USAGE}");
            Ok(())
        }
        [unknown, ..] => {
            eprintln!("error: unexpected {unknown:?}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(1, |()| 0).into()
}

async fn run_silo(name: &str, folder: &str, is_fast: bool) -> Result {
    let setup = Setup::new(folder.as_ref(), is_fast)?;
    silo_process::serve(setup.join(name).await?).await
}
