//! Makes transfers between accounts that are grains in a SQLite file.
//!
//! End it with `kill -9` at any moment. The next run shows that the money still adds up.

use std::{
    env,
    error::Error,
    io::{self, Write},
    path::PathBuf,
    process::{self, ExitCode},
    time::{Duration, Instant},
};

use actors_examples::bank::{self, ACCOUNTS, Account, TransferError};
use actors_grains::{Silo, SqliteStore};
use futures::future::try_join_all;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: bank [--file PATH] [--for DURATION] [--receipts]
  --file      where the accounts are kept (bank.db)
  --for       how long to make transfers (10s); 0s only audits
  --receipts  print each transfer once it is answered";
const CUSTOMERS: usize = 100;
const LARGEST_TRANSFER: u64 = 20_000;
const PATIENCE: Duration = Duration::from_secs(30);

struct Options {
    file: PathBuf,
    duration: Duration,
    receipts: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let (error, status) = match options() {
        Ok(None) => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        Ok(Some(options)) => match run(&options).await {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (error.to_string(), 1),
        },
        Err(error) => (format!("{error}\n{USAGE}"), 2),
    };
    eprintln!("error: {error}");
    ExitCode::from(status)
}

/// `None` if help is asked for.
fn options() -> Result<Option<Options>> {
    let mut options =
        Options { file: "bank.db".into(), duration: Duration::from_secs(10), receipts: false };
    let mut arguments = env::args_os().skip(1);
    while let Some(flag) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{flag:?} needs a value"));
        match flag.to_str() {
            Some("--file") => options.file = value()?.into(),
            Some("--for") => {
                let text = value()?;
                options.duration = humantime::parse_duration(&text.to_string_lossy())
                    .map_err(|error| format!("--for {text:?}: {error}"))?;
            }
            Some("--receipts") => options.receipts = true,
            Some("-h" | "--help") => return Ok(None),
            _ => return Err(format!("{flag:?} is not an option").into()),
        }
    }
    Ok(Some(options))
}

async fn run(options: &Options) -> Result {
    bank::upgrade(SqliteStore::open(&options.file).await?).await?;
    let store = SqliteStore::open(&options.file).await?;
    let silo = bank::register(Silo::builder().store(store)).start().await?;
    let outcome = do_business(&silo, options).await;
    let closed = silo.shutdown().await;
    outcome.and(closed.map_err(Into::into))
}

async fn do_business(silo: &Silo, &Options { duration, receipts, .. }: &Options) -> Result {
    println!("the money adds up: {}", bank::audit(silo, PATIENCE).await?);
    if duration.is_zero() {
        return Ok(());
    }

    let (span, id) = (humantime::format_duration(duration), process::id());
    println!("{CUSTOMERS} customers make transfers for {span}; try `kill -9 {id}` and run again");
    let began = Instant::now();
    let customers =
        (0..CUSTOMERS).map(|_| tokio::spawn(customer(silo.clone(), began, duration, receipts)));
    let made = try_join_all(customers).await?.into_iter().sum::<Result<u64>>()?;
    println!("{made} transfers, {:.0} a second", made as f64 / began.elapsed().as_secs_f64());
    println!("the money adds up: {}", bank::audit(silo, PATIENCE).await?);

    println!("the latest entries of account 0:");
    for (number, entry) in silo.grain::<Account>(0_u32).latest(3).await?? {
        println!("  {number}: {entry:?}");
    }
    Ok(())
}

/// Gives the number of transfers that it made.
async fn customer(silo: Silo, began: Instant, duration: Duration, receipts: bool) -> Result<u64> {
    let mut made = 0;
    while began.elapsed() < duration {
        let payer = fastrand::u32(..ACCOUNTS);
        let payee = (payer + fastrand::u32(1..ACCOUNTS)) % ACCOUNTS;
        let cents = fastrand::u64(1..=LARGEST_TRANSFER);
        let entry = match silo.grain::<Account>(payer).transfer(payee, cents).await? {
            Err(TransferError::InsufficientFunds) => continue,
            outcome => outcome?,
        };
        made += 1;
        if receipts {
            writeln!(io::stdout(), "receipt: {payer} paid {payee} {cents} cents, entry {entry}")?;
        }
    }
    Ok(made)
}
