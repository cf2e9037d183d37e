//! A payment gateway that survives losing its connection to the bank.
//!
//! 100 shoppers each pay twice. With `--until-ctrl-c` they go on until you stop them.

use std::error::Error;

use actors_core::prelude::*;
use actors_examples::gateway::{Gateway, GatewayHandle, Journal, bank};
use futures::future::join_all;

const SHOPPERS: u64 = 100;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let rounds = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => 2,
        [flag] if flag == "--until-ctrl-c" => u64::MAX,
        other => return Err(format!("the only option is --until-ctrl-c, not {other:?}").into()),
    };
    let bank = bank::open(Some(SHOPPERS as usize)).await?;

    let root = Supervisor::new(Strategy::OneForOne);
    root.stop_on(tokio::signal::ctrl_c());
    let journal = root.child(Journal::supervise(|| Journal)).await?;
    let connect = move || Gateway::connect(bank, journal.clone());
    let gateway = root.child(Gateway::supervise(connect)).await?;

    join_all((0..SHOPPERS).map(|shopper| shop(&gateway, shopper, rounds))).await;
    let report = root.stop().await;
    println!("stopped: {report}");
    report.failure().map_or(Ok(()), |failure| Err(failure.clone().into()))
}

async fn shop(gateway: &GatewayHandle, shopper: u64, rounds: u64) {
    for order in (0..rounds).map(|round| round * SHOPPERS + shopper) {
        match gateway.charge(order).await {
            Ok(()) => println!("paid: {order}"),
            // The bank may have booked it, so charging again could charge twice.
            Err(error) if error.may_have_run() => println!("unknown: {order}"),
            Err(_) => return println!("not sent: {order}"),
        }
    }
}
