//! A shop on axum, with actors behind its routes. `docs/services.md` shows how to use it.

mod audit;
mod cart;
mod error;
mod feed;
mod metrics;
mod routes;
#[cfg(test)]
mod tests;

use std::{env, error::Error, io, path::Path, process::ExitCode, time::Duration};

use actors_dashboard::Dashboard;
use actors_examples::{
    gateway::{Gateway, GatewayHandle, Journal, bank},
    inventory::Inventory,
};
use actors_grains::{SiloBuilder, Store, prelude::*};
use axum::Router;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::{
    audit::Audit,
    cart::{Cart, Till},
    feed::Feed,
    routes::{Shop, router},
};

const USAGE: &str = "usage: shop FOLDER HOST:PORT [--unreliable-bank]";
const OPENING_STOCK: u64 = 1000;
/// How long open requests get to finish. Without it, one stalled client could keep the shop open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

async fn run(folder: &Path, address: &str, cut_at: Option<usize>) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind(address).await.map_err(|it| format!("{address}: {it}"))?;
    std::fs::create_dir_all(folder).map_err(|it| format!("{}: {it}", folder.display()))?;
    let (bank, closing) = (bank::open(cut_at).await?, CancellationToken::new());

    let (_provider, metrics) = metrics::install()?;
    let root = Supervisor::new(Strategy::OneForOne);
    let changes = Topic::new();
    let feed = Feed { changes: changes.clone(), closing: closing.clone() };
    let inventory = root.adopt(Inventory::stocked(OPENING_STOCK, changes).spawn());
    let audit = root.adopt(Audit::open(folder.join("orders.db"))?.spawn());
    let journal = root.adopt(Journal.spawn());
    let connect = move || Gateway::connect(bank, journal.clone());
    let gateway = root.child(Gateway::supervise(connect).no_limit()).await?;
    let till = Till { inventory, audit, charge: Ask::to(&gateway, GatewayHandle::charge) };
    // The carts come last, and so stop first: a checkout whose customer has hung up still needs the others.
    let carts = carts(SqliteStore::open(folder.join("carts.db")).await?, till.clone());
    let shop = Shop { silo: carts.start_under(&root).await?, till };

    let dashboard = Dashboard::new().admin(shop.silo.admin());
    let app = router(shop, feed).route("/metrics", metrics).nest_service("/dashboard", dashboard);
    serve(listener, app, closing).await?;

    let report = root.stop().await;
    println!("stopped: {report}");
    if report.is_clean() { Ok(()) } else { Err("it did not stop cleanly".into()) }
}

fn carts(store: impl Store, till: Till) -> SiloBuilder {
    Silo::builder().store(store).grain::<Cart>(move |items, _| Cart { items, till: till.clone() })
}

/// Serves until SIGINT or SIGTERM, and then until the open requests are answered.
async fn serve(listener: TcpListener, app: Router, closing: CancellationToken) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    println!("listening: http://{}", listener.local_addr()?);
    let server =
        axum::serve(listener, app).with_graceful_shutdown(closing.clone().cancelled_owned());
    let deadline = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        closing.cancel();
        tokio::time::sleep(DRAIN_TIMEOUT).await;
    };
    tokio::select! {
        served = server => served?,
        () = deadline => println!("gave up on the requests that were still open"),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let outcome = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [folder, address, flags @ ..] if flags.is_empty() || flags == ["--unreliable-bank"] => {
            let cut_at = flags.first().map(|_| 1);
            run(folder.as_ref(), &address.to_string_lossy(), cut_at).await
        }
        _ => Err(USAGE.into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("shop: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
