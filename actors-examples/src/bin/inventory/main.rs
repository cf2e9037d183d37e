//! 200 shoppers share one inventory actor, with no lock in sight, and its books must balance.
//!
//! Usage: `inventory [CALLS]`. The default is a million calls.

mod books;

use std::{env, error::Error, process::ExitCode, time::Instant};

use actors_core::{AskError, prelude::*};
use actors_examples::inventory::{Inventory, InventoryHandle, OutOfStock, SKUS};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use books::Books;

const SHOPPERS: u64 = 200;

/// Makes `calls` random calls, and returns its own account of them with their latencies.
async fn shop(
    inventory: InventoryHandle,
    seed: u64,
    calls: u64,
) -> Result<(Books, Histogram<u64>), AskError> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut books = Books::default();
    let mut latencies = new_histogram();
    for _ in 0..calls {
        let sku = SKUS[random.usize(..SKUS.len())];
        let quantity = random.u64(1..=5);
        let start = Instant::now();
        // Demand exceeds supply, so shoppers keep racing for the last item.
        match random.u8(..10) {
            0..3 => {
                inventory.restock(sku.into(), quantity).tell().await?;
                books.restocked(sku, quantity);
            }
            3..7 => match inventory.reserve(sku, quantity).await? {
                Ok(()) => books.sold(sku, quantity),
                Err(OutOfStock) => books.refusals += 1,
            },
            _ => _ = inventory.stock(sku).await?,
        }
        latencies.saturating_record(start.elapsed().as_nanos() as u64);
    }
    Ok((books, latencies))
}

/// Holds nanoseconds, up to a minute, to two significant digits.
fn new_histogram() -> Histogram<u64> {
    Histogram::new_with_max(60_000_000_000, 2).expect("the bounds are valid")
}

async fn run() -> Result<(), Box<dyn Error>> {
    let calls = calls_from_arguments()?;
    let inventory = Inventory::default().spawn();

    let start = Instant::now();
    let mut shoppers = JoinSet::new();
    for shopper in 0..SHOPPERS {
        let share = calls / SHOPPERS + u64::from(shopper < calls % SHOPPERS);
        shoppers.spawn(shop(inventory.clone(), shopper, share));
    }
    let mut books = Books::default();
    let mut latencies = new_histogram();
    for outcome in shoppers.join_all().await {
        let (their_books, their_latencies) = outcome?;
        books.merge(their_books);
        latencies.add(their_latencies)?;
    }
    // Turns run in mailbox order, so these asks see every restock that was told before them.
    let mut shelves = Vec::new();
    for sku in SKUS {
        shelves.push((sku, inventory.stock(sku).await?));
    }
    let elapsed = start.elapsed();
    inventory.stop().await;

    let made = latencies.len();
    let rate = made as f64 / elapsed.as_secs_f64();
    println!("{SHOPPERS} shoppers made {made} calls in {elapsed:.2?}: {rate:.0} calls a second");
    let [p50, p99, p999] =
        [50.0, 99.0, 99.9].map(|percent| latencies.value_at_percentile(percent) as f64 / 1e3);
    println!("latency: p50 {p50:.1} µs, p99 {p99:.1} µs, p99.9 {p999:.1} µs");
    println!("{books}");
    for (sku, on_shelf) in shelves {
        books.audit(sku, on_shelf)?;
    }
    println!("the books balance and nothing was oversold");
    Ok(())
}

fn calls_from_arguments() -> Result<u64, String> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let calls = match &arguments[..] {
        [] => Some(1_000_000),
        [calls] => calls.to_string_lossy().parse().ok().filter(|&calls| calls > 0),
        _ => None,
    };
    calls.ok_or_else(|| format!("expected one positive number of calls, but got {arguments:?}"))
}

#[tokio::main]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("inventory: {error}");
            ExitCode::FAILURE
        }
    }
}
