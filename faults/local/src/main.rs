//! The fault campaign's runs on one machine. Each ends with a line that says whether it held.

mod churn;
mod flood;
mod footprint;
mod overload;
mod payments;
mod races;
mod stores;
mod verdict;

use std::{env, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use fastrand::Rng;

const USAGE: &str = "usage: faults-local RUN, which is one of
  flood TELLS                  for each overflow policy
  overload SECONDS
  overload-case SECONDS TARGET PERCENT
  races RACES
  storm SECONDS
  soak SECONDS
  kills KILLS
  full-disk TIMES FOLDER       on a file system of its own, of at most 256 MiB
  restarts TIMES URL COMMAND…  which restarts PostgreSQL, and is given `fast` or `immediate`
  payments-kills KILLS STORE   which is `sqlite`, or the URL of an empty PostgreSQL database
  payments-unknown ANSWERS STORE
  payments-restarts TIMES URL COMMAND…
ACTORS_FAULT_SEED repeats a run's random choices, though not its timing.";

const SEED: &str = "ACTORS_FAULT_SEED";
/// More than a small machine has cores, so that threads are also preempted in mid-step.
const WORKERS: usize = 4;

fn main() -> ExitCode {
    verdict::note_panics();
    verdict::announce(start())
}

fn new_seed() -> u64 {
    let seed = fastrand::u64(..);
    println!("{SEED}={seed}");
    seed
}

fn start() -> Result<String> {
    let seed = env::var(SEED).map_or_else(|_| Ok(new_seed()), |seed| seed.parse()).context(SEED)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKERS)
        .thread_keep_alive(Duration::from_millis(200))
        .enable_all()
        .build()?;
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let outcome = runtime.block_on(run(&arguments, Rng::with_seed(seed)));
    // After a violation, a thread may be stuck.
    runtime.shutdown_background();
    outcome
}

async fn run(arguments: &[&str], rng: Rng) -> Result<String> {
    let [name, number, rest @ ..] = arguments else { bail!(USAGE) };
    let number: u64 = number.parse().context(USAGE)?;
    match (*name, rest) {
        ("flood", []) => flood::run(number).await,
        ("overload", []) => overload::run(number).await,
        (overload::CASE, [target, percent]) => overload::case(number, target, percent).await,
        ("races", []) => races::run(number, rng).await,
        ("storm", []) => churn::storm(Duration::from_secs(number), rng).await,
        ("soak", []) => churn::soak(Duration::from_secs(number), rng).await,
        ("kills", []) => stores::kills::run(number, rng).await,
        (stores::kills::VICTIM, [file]) => stores::kills::victim(number, file, rng).await,
        ("full-disk", [folder]) => stores::full_disk::run(number, Path::new(folder), rng).await,
        ("restarts", [url, program, arguments @ ..]) => {
            stores::restarts::run(number, url, program, arguments, rng).await
        }
        ("payments-kills", [store]) => payments::kills(number, store, rng).await,
        (payments::VICTIM, [store, folder]) => {
            payments::victim(store, Path::new(folder), rng).await
        }
        ("payments-unknown", [store]) => payments::unknown_outcomes(number, store, rng).await,
        ("payments-restarts", [url, program, arguments @ ..]) => {
            payments::restarts(number, url, program, arguments, rng).await
        }
        _ => bail!(USAGE),
    }
}
