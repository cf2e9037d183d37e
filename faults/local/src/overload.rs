//! More calls than can be answered, for several timeouts on end, with the default settings.
//!
//! Each case is a process of its own, so that it has its own heap. The handlers and the store sleep
//! rather than compute, so all cases can run side by side.

mod load;
mod slow_store;
mod targets;

use std::{env, process::Output, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::process::Command;

use self::{load::Tally, targets::Target};
use crate::verdict::must;

pub(crate) const CASE: &str = "overload-case";
/// Offered load, in percent of the capacity.
const LOADS: [u32; 3] = [130, 200, 500];
/// The default timeout of an ask.
const TIMEOUT: Duration = Duration::from_secs(30);
const LEAST_PERCENT: f64 = 90.0;
/// The heap's peak in the last third of the time may pass the earlier one by a fifth, and by this.
/// Steady growth would pass it by half.
const HEAP_SLACK: usize = 256 << 10;

pub(crate) async fn run(seconds: u64) -> Result<String> {
    // Below that, the queue would not grow to a timeout's length in the first two thirds.
    let overruns = |load: &u32| seconds * 2 / 3 * u64::from(load - 100) > TIMEOUT.as_secs() * 125;
    let loads = Vec::from_iter(LOADS.into_iter().filter(overruns));
    ensure!(!loads.is_empty(), "{seconds} s is too short for any overload to show");
    let program = env::current_exe()?;
    let cases = targets::NAMES.iter().flat_map(|name| loads.iter().map(move |load| (*name, load)));
    let outputs = cases.clone().map(|(name, load)| {
        let arguments = [CASE, &seconds.to_string(), name, &load.to_string()];
        Command::new(&program).args(arguments).kill_on_drop(true).output()
    });
    let outputs = try_join_all(outputs).await?;

    let (mut broken, mut unmade) = (Vec::new(), Vec::new());
    for ((name, load), Output { status, stdout, stderr }) in cases.zip(&outputs) {
        let case = format!("{name} at {load}%");
        let text = [stdout, stderr].map(|it| String::from_utf8_lossy(it)).concat();
        text.lines().for_each(|line| println!("{case}: {line}"));
        match status.code() {
            Some(0) => {}
            Some(2) => unmade.push(case),
            _ => broken.push(case),
        }
    }
    must!(broken.is_empty(), "overload is not withstood by {}", broken.join(", "));
    ensure!(unmade.is_empty(), "these could not be run: {}", unmade.join(", "));
    Ok(format!("{} cases kept {LEAST_PERCENT}% of their capacity, and recovered", outputs.len()))
}

pub(crate) async fn case(seconds: u64, name: &str, percent: &str) -> Result<String> {
    let load = percent.parse::<f64>().context("the load")? / 100.0;
    let folder = tempfile::tempdir()?;
    let target = Target::start(name, folder.path()).await?;
    let capacity = load::capacity(&target).await?;
    println!("capacity {capacity:.0} calls/s");

    let (tally, mut shares, mut peaks) = (Tally::new(), Vec::new(), Vec::new());
    for _ in 0..seconds / TIMEOUT.as_secs() {
        let before = tally.successes();
        let window = load::offer(&target, capacity * load, TIMEOUT, &tally).await;
        let rate = (tally.successes() - before) as f64 / window.length.as_secs_f64();
        shares.push(100.0 * rate / capacity);
        peaks.push(window.most_heap);
    }
    println!("successes in % of it, for each {TIMEOUT:?}: {shares:.0?}");
    println!("heap in KiB: {:?}", Vec::from_iter(peaks.iter().map(|peak| peak >> 10)));

    let recovered = Tally::new();
    load::offer(&target, capacity / 4.0, TIMEOUT, &tally).await;
    load::offer(&target, capacity / 4.0, Duration::from_secs(5), &recovered).await;
    let (failures, late_failures) = (tally.failures().await?, recovered.failures().await?);
    println!("failures: {failures:?}");

    let least = shares.iter().copied().fold(f64::INFINITY, f64::min);
    must!(least >= LEAST_PERCENT, "successes fell to {least:.0}% of the capacity");
    let (early, late) = peaks.split_at(peaks.len() - peaks.len() / 3);
    let [early, late] = [early, late].map(|peaks| peaks.iter().copied().max().unwrap_or(0));
    must!(late <= early + early / 5 + HEAP_SLACK, "the heap grew from {early} to {late} bytes");
    must!(late_failures.is_empty(), "a timeout after the overload, calls fail: {late_failures:?}");
    ensure!(!failures.is_empty(), "no call failed, so there was no overload");
    Ok(format!(
        "at least {least:.0}% of {capacity:.0} calls/s, heap at most {} KiB",
        early.max(late) >> 10
    ))
}
