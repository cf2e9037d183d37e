//! The faults, one after another, and the audit.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use actors_cluster::prelude::*;
use actors_dashboard::Dashboard;
use actors_examples::bank::{self, ACCOUNTS, Account};
use axum::Router;
use futures::future::join_all;
use tokio::{
    io::{AsyncBufReadExt, BufReader, stdin},
    net::TcpListener,
    time::{sleep, timeout},
};

use crate::{
    Result, certificates,
    customers::{Customers, Receipt},
    setup::Setup,
};

const SILOS: [&str; 3] = ["silo-1", "silo-2", "silo-3"];
const TRANSFERS_BETWEEN_FAULTS: u64 = 100;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn run(is_fast: bool, stays: bool) -> Result {
    let folder = tempfile::tempdir()?;
    certificates::generate(folder.path(), SILOS.into_iter().chain(["client", "auditor"]))?;
    let setup = Setup::new(folder.path(), is_fast)?;

    println!("starting three silos, with mutual TLS");
    let mut silos = Vec::new();
    for name in SILOS {
        silos.push(setup.start_silo(name).await?);
    }
    let client = Client::connect(setup.cluster("client").await?).await?;
    serve_dashboard(&client).await?;
    let customers = Customers::start(&client);
    carry_on(&customers).await?;

    println!("kill -9 of {}", SILOS[0]);
    silos.remove(0).kill().await?;
    await_every_account(&client).await?;
    silos.insert(0, setup.start_silo(SILOS[0]).await?);
    carry_on(&customers).await?;

    println!("SIGSTOP of {}", SILOS[1]);
    silos[1].freeze()?;
    await_every_account(&client).await?;
    silos[1].thaw()?;
    until("the frozen silo to rejoin", async || {
        let status = client.status();
        let mut members = status.members().iter();
        members.any(|it| it.address() == silos[1].address() && it.id() != silos[1].id())
    })
    .await?;
    println!("  after SIGCONT it found itself evicted, and joined under a new id");
    carry_on(&customers).await?;

    for (index, name) in SILOS.into_iter().enumerate() {
        println!("graceful restart of {name}");
        silos.remove(index).leave().await?;
        silos.insert(index, setup.start_silo(name).await?);
        carry_on(&customers).await?;
    }

    if stays {
        println!("the transfers go on until you press Enter");
        BufReader::new(stdin()).lines().next_line().await?;
    }

    let receipts = timeout(PATIENCE, customers.finish()).await;
    audit(&setup, &receipts.map_err(|_| "a transfer was never answered")?).await?;
    client.close().await;
    for silo in silos {
        silo.leave().await?;
    }
    Ok(())
}

async fn serve_dashboard(client: &Client) -> Result {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("dashboard: http://{}/", listener.local_addr()?);
    let dashboard = Dashboard::new().admin(client.admin()).show_contents();
    tokio::spawn(axum::serve(listener, Router::new().fallback_service(dashboard)).into_future());
    Ok(())
}

async fn carry_on(customers: &Customers) -> Result {
    let goal = customers.made() + TRANSFERS_BETWEEN_FAULTS;
    until("transfers to go on", async || customers.made() >= goal).await?;
    println!("  {}", customers.take_tally());
    Ok(())
}

async fn await_every_account(client: &Client) -> Result {
    let began = Instant::now();
    let knock = |id| async move { client.grain::<Account>(id).latest(1).await.is_ok() };
    let all_answer = async || !join_all((0..ACCOUNTS).map(knock)).await.contains(&false);
    until("every account to answer", all_answer).await?;
    println!("  every account answers again after {:.1?}", began.elapsed());
    Ok(())
}

async fn audit(setup: &Setup, receipts: &[Receipt]) -> Result {
    let auditor = setup.join("auditor").await?;
    println!("a fourth silo has joined, to audit the books");
    let found = bank::audit(&auditor, PATIENCE).await?;
    println!("the money adds up: {found}");
    let mut stored = HashMap::new();
    for &Receipt { payer, number, entry } in receipts {
        if !stored.contains_key(&(payer, number)) {
            let page = auditor.grain::<Account>(payer).entries(number).await??;
            stored.extend(page.into_iter().map(|(number, entry)| ((payer, number), entry)));
        }
        if stored.get(&(payer, number)) != Some(&entry) {
            return Err(format!("entry {number} of account {payer} is not {entry:?}").into());
        }
    }
    // Every transfer was answered in the end, so any further entry would be one that ran twice.
    let made = receipts.len() as u64;
    if found.entries != 2 * made {
        return Err(format!("{made} transfers left {} entries", found.entries).into());
    }
    println!("each of {made} transfers was made once");
    Ok(auditor.shutdown().await?)
}

async fn until(what: &str, mut has_happened: impl AsyncFnMut() -> bool) -> Result {
    let wait = async {
        while !has_happened().await {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(PATIENCE, wait).await.map_err(|_| format!("waited {PATIENCE:?} for {what}").into())
}
