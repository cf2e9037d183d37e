//! The fault campaign's runs on several silos. `faults/cluster/sandbox` makes their network.

#![cfg_attr(not(feature = "unreleased"), allow(dead_code))]

mod archive;
mod builds;
mod callers;
#[path = "../../../actors-examples/src/bin/bank-cluster/certificates.rs"]
mod certificates;
mod client;
mod etcd;
mod fault;
mod history;
mod linearizability;
mod mixed;
mod network;
mod partitions;
#[cfg(feature = "unreleased")]
mod payments;
mod register;
mod rig;
mod rolling;
mod setup;
mod silo;
#[cfg(feature = "unreleased")]
mod upgrade;
mod verdict;

use std::{env, process::ExitCode};

use crate::{setup::Setup, verdict::Result};

const USAGE: &str =
    "usage: faults/cluster/sandbox faults-cluster partitions|upgrade|mixed|payments quick|full
ACTORS_FAULT_SEED repeats an earlier run's choice of victims.
FAULTS_MEMBERSHIP=postgres takes the place of etcd.";

#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    verdict::announce(run(&Vec::from_iter(arguments.iter().map(String::as_str))).await)
}

async fn run(arguments: &[&str]) -> Result<Option<String>> {
    let [role, form @ ("quick" | "full"), rest @ ..] = arguments else { return Err(USAGE.into()) };
    let setup = Setup::new(*form == "quick")?;
    match (*role, rest) {
        ("partitions", []) => partitions::run(setup).await.map(Some),
        ("mixed", []) => mixed::run(setup).await.map(Some),
        #[cfg(feature = "unreleased")]
        ("upgrade", []) => upgrade::run(setup).await.map(Some),
        #[cfg(feature = "unreleased")]
        ("payments", []) => payments::run(setup).await.map(Some),
        // How a run starts its children.
        ("silo", [number, release]) => {
            silo::run(setup, number.parse()?, serde_json::from_str(release)?).await.map(|()| None)
        }
        ("client", [number]) => client::run(setup, number.parse()?).await.map(|()| None),
        _ => Err(USAGE.into()),
    }
}
