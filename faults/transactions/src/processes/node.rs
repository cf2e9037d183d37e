//! A silo or a client, as a process that takes orders on its standard input. It ends when that does.

use std::{io, time::Duration};

use actors_cluster::{
    ClusterStatus,
    placement::{Candidate, Placement, Placing},
    prelude::*,
};
use actors_faults_transactions::{
    Operation, Origin, Outcome,
    gate::{self, Step},
    grains,
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

use crate::{gated_store::GatedStore, verdict::Result};

/// They are the nodes from 0 on. The client comes next.
pub(crate) const SILOS: usize = 3;
pub(crate) const EVICTION: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Run(Operation),
    /// Closes the gate at a step, or opens it.
    Gate(Option<Step>),
    /// Asks whether it sees all the silos.
    Status,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The answer to the order with this number. Only an operation has an outcome.
    Done(u64, Option<Outcome>),
    NotReady(u64),
    /// The operation with this id is at the gate.
    Stopped(u64),
}

fn report(report: &Report) {
    println!("{}", serde_json::to_string(report).expect("it is plain data"));
}

/// Each silo has an address of its own on loopback, by which the others know its number.
fn host(silo: usize) -> [u8; 4] {
    [127, 0, 0, silo as u8 + 1]
}

/// Puts the keys `2n` and `2n + 1` on the silo `n % 3`, if that is there.
struct ByKey;

impl Placement for ByKey {
    fn place(&self, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        let pair = grain.key::<usize>().unwrap_or_default() / 2;
        let host = format!("{}:", std::net::Ipv4Addr::from(host(pair % SILOS)));
        silos
            .iter()
            .position(|silo| silo.address().starts_with(&host))
            .unwrap_or(pair % silos.len())
    }
}

pub(crate) async fn run(number: usize, url: &str) -> Result {
    tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(false).init();
    let timings = Timings::new(Duration::from_millis(500), Duration::from_secs(3), EVICTION);
    let cluster = Cluster::new("faults", PostgresMembership::connect(url).await?);
    let cluster = cluster.plaintext().timings(timings).placement(ByKey);
    if number >= SILOS {
        return serve(Client::connect(cluster).await?, |client| Some(client.status())).await;
    }
    let store = GatedStore(PostgresStore::connect(url).await?);
    let silo = Silo::builder().cluster(cluster.listen((host(number), 0))).store(store);
    serve(grains(silo).start().await?, ClusterStatus::of).await
}

async fn serve<O: Origin + Clone + Send + 'static>(
    origin: O,
    status: fn(&O) -> Option<ClusterStatus>,
) -> Result {
    let mut lines = BufReader::new(stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (number, order) = serde_json::from_str(&line)?;
        match order {
            Order::Run(operation) => {
                let origin = origin.clone();
                tokio::spawn(async move {
                    report(&Report::Done(number, Some(operation.run(&origin).await)))
                });
            }
            Order::Gate(step) => {
                gate::set(step.map(|step| (step, (|id| report(&Report::Stopped(id))) as fn(u64))));
                report(&Report::Done(number, None));
            }
            Order::Status => {
                let is_whole = status(&origin).is_some_and(|status| {
                    let members = status.members();
                    status.is_ready()
                        && members.len() == SILOS
                        && !members.iter().any(|it| it.is_suspect())
                });
                report(&if is_whole {
                    Report::Done(number, None)
                } else {
                    Report::NotReady(number)
                });
            }
        }
    }
    Ok(())
}
