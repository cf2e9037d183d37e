//! PostgreSQL restarted under load, in good order and as in a crash.

use std::time::Duration;

use actors_grains::PostgresStore;
use anyhow::{Result, ensure};
use fastrand::Rng;
use tokio::process::Command;

use super::load::Load;
use crate::verdict::broken;

const MODES: [&str; 2] = ["fast", "immediate"];

/// The program is given a mode after its arguments, and returns once the server is back.
pub(crate) async fn run(
    times: u64,
    url: &str,
    program: &str,
    arguments: &[&str],
    rng: Rng,
) -> Result<String> {
    let mut load = Load::start(PostgresStore::connect(url).await?, "PostgreSQL at", rng).await?;
    let mut slowest = Duration::ZERO;
    load.until_recovered().await?;
    for (_, mode) in (0..times).zip(MODES.iter().cycle()) {
        let restart = Command::new(program).args(arguments).arg(mode).status();
        let status = load.during(async { Ok(restart.await?) }).await?;
        ensure!(status.success(), "the {mode} restart ended with {status}");
        slowest = slowest.max(load.until_recovered().await?);
    }
    let failures = load.failures;
    let (history, shutdown) = load.finish().await;
    shutdown.map_err(broken)?;
    history.audit(PostgresStore::connect(url).await?).await?;
    ensure!(failures > 0, "no write met a restart");
    let answered = history.answered.len();
    Ok(format!(
        "{times} restarts; {answered} answered writes, {failures} failed; recovered in {slowest:.0?}"
    ))
}
