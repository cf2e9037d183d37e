//! A shop whose checkout is one transaction over a wallet, an order and the stock of several products.
//!
//! End it with `kill -9` at any moment. The next run sends every request again, and shows that nothing was oversold
//! or charged twice.

mod audit;
mod checkout;
#[cfg(test)]
mod tests;

use std::{
    env,
    error::Error,
    io::{self, Write},
    process::ExitCode,
};

use actors_grains::prelude::*;
use futures::{StreamExt, TryStreamExt, stream};

use self::{
    audit::audit,
    checkout::{Cart, Refusal, check_out},
};

type Result<T = (), E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

const USAGE: &str = "usage: orders [FILE [REQUESTS]]
  FILE      where the shop is kept (orders.db)
  REQUESTS  how many carts are checked out (20000); 0 only audits";
const AT_ONCE: usize = 100;

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let mut arguments = env::args_os().skip(1);
    let file = arguments.next().unwrap_or("orders.db".into());
    let requests = arguments.next().map_or(Some(20_000), |count| count.to_str()?.parse().ok());
    let Some(requests) =
        requests.filter(|_| arguments.len() == 0 && !file.as_encoded_bytes().starts_with(b"-"))
    else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let outcome = async {
        let store = SqliteStore::open(file).await?;
        let silo = checkout::register(Silo::builder().store(store)).start().await?;
        let outcome = do_business(&silo, requests).await;
        outcome.and(silo.shutdown().await.map_err(Into::into))
    };
    outcome
        .await
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The same in every run.
fn cart(order: u64) -> Cart {
    let mut random = fastrand::Rng::with_seed(order);
    let lines = (0..random.u8(1..=4)).map(|_| (random.u32(..40), random.u32(1..=3))).collect();
    Cart { order, customer: random.u32(..200), lines }
}

async fn do_business(silo: &Silo, requests: u64) -> Result {
    println!("the books add up, with {} orders", audit(silo).await?.len());
    let serve = async |order| {
        match check_out(silo, &cart(order)).await {
            Ok(total) => writeln!(io::stdout(), "order {order}: {total} cents")?,
            Err(Refusal::Failed(error)) => return Err(error.into()),
            Err(refusal) => writeln!(io::stdout(), "order {order}: {refusal}")?,
        }
        Result::<()>::Ok(())
    };
    // Every tenth customer is impatient, and sends the request twice.
    let orders = (0..requests).flat_map(|order| vec![order; if order % 10 == 0 { 2 } else { 1 }]);
    stream::iter(orders).map(Ok).try_for_each_concurrent(AT_ONCE, serve).await?;
    println!("the books add up, with {} orders", audit(silo).await?.len());
    Ok(())
}
