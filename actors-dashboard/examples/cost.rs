//! Measures what the dashboard costs: unwatched, beside the metrics, and watched, with a million actors.
//!
//! An observer cannot be removed, so each round of each contender has a process of its own. The rounds
//! alternate, and the medians are printed.

use std::{
    env,
    error::Error,
    process::Command,
    time::{Duration, Instant},
};

use actors_dashboard::Dashboard;
use actors_grains::prelude::*;
use futures::future::join_all;
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use tower_service::Service;

const CONTENDERS: [&str; 3] = ["neither", "metrics", "dashboard"];
const WORKLOADS: [&str; 3] = ["tell", "ask", "ask, with an await"];
const ROUNDS: usize = 9;
const CALLERS: u32 = 8;
const CALLS_EACH: u32 = 50_000;
const MILLION: u32 = 1_000_000;

type Outcome = Result<(), Box<dyn Error>>;

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Counter;

#[handlers]
impl Counter {
    fn count(&mut self) {}

    async fn count_later(&mut self) {
        tokio::task::yield_now().await;
    }
}

/// In nanoseconds for each call. Each caller has an actor of its own.
async fn time_calls(workload: usize) -> f64 {
    let caller = |_| {
        tokio::spawn(async move {
            let counter = Counter.spawn();
            for _ in 0..CALLS_EACH {
                match workload {
                    0 => counter.count().tell().await.unwrap(),
                    1 => counter.count().await.unwrap(),
                    _ => counter.count_later().await.unwrap(),
                }
            }
            counter.count().await.unwrap();
        })
    };
    let began = Instant::now();
    join_all((0..CALLERS).map(caller)).await.into_iter().for_each(Result::unwrap);
    began.elapsed().as_nanos() as f64 / f64::from(CALLERS * CALLS_EACH)
}

async fn print_round(contender: &str) -> Outcome {
    let exporter = opentelemetry_prometheus::exporter().with_registry(prometheus::Registry::new());
    let provider = SdkMeterProvider::builder().with_reader(exporter.build()?).build();
    match contender {
        "metrics" => actors_otel::install(&provider.meter("actors")),
        "dashboard" => _ = Dashboard::new(),
        _ => {}
    }
    for workload in 0..WORKLOADS.len() {
        println!("{}", time_calls(workload).await);
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare() -> Outcome {
    let mut times: [[Vec<f64>; 3]; 3] = Default::default();
    for _ in 0..ROUNDS {
        for (index, contender) in CONTENDERS.iter().enumerate() {
            let output = Command::new(env::current_exe()?).arg(contender).output()?;
            for (workload, line) in String::from_utf8(output.stdout)?.lines().enumerate() {
                times[workload][index].push(line.parse()?);
            }
        }
    }
    for (workload, times) in WORKLOADS.iter().zip(times) {
        let [neither, metrics, dashboard] = times.map(median);
        let ratio = metrics / dashboard;
        println!(
            "{workload}: {neither:.0} ns, {metrics:.0} with metrics, {dashboard:.0} with the dashboard; ratio {ratio:.2}"
        );
    }
    Ok(())
}

/// Times the requests that the overview makes, all at once and with nothing cached.
async fn time_overview(what: &str, dashboard: Dashboard, paths: &[&str]) -> Outcome {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let get = |path: &&str| {
            dashboard.clone().call(http::Request::get(*path).body(String::new()).unwrap())
        };
        let began = Instant::now();
        for response in join_all(paths.iter().map(get)).await {
            assert!(response?.status().is_success());
        }
        times.push(began.elapsed().as_secs_f64());
    }
    println!("the overview of a million {what}: {:.2} s", median(times));
    Ok(())
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Outcome {
    if let Some(contender) = env::args().nth(1) {
        return print_round(&contender).await;
    }
    compare()?;

    let paths = ["/", "/api/charts", "/api/actors", "/api/activity"];
    let group = actors_core::Group::new();
    (0..MILLION).for_each(|_| drop(group.adopt(Counter.spawn())));
    time_overview("plain actors", Dashboard::new(), &paths[..3]).await?;
    group.stop().await;

    let silo = Silo::builder().grain::<Counter>(|(), _| Counter).start().await?;
    for first in (0..MILLION).step_by(1000) {
        let calls = (first..first + 1000).map(|key| silo.grain::<Counter>(key).count());
        join_all(calls).await.into_iter().try_for_each(|outcome| outcome)?;
    }
    time_overview("grains", Dashboard::new().admin(silo.admin()), &paths).await
}
