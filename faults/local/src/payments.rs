//! Payments by durable messages on one silo, while its process, its server or its commits fail.

use std::{env, future, os::unix::process::ExitStatusExt, path::Path, time::Duration};

use actors_faults_payments::{
    Error, Figures, History, Journal, Load, UncertainStore, audit, await_delivery,
    await_empty_inboxes, excuse_last_write, with_grains,
};
use actors_grains::prelude::*;
use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use tempfile::TempDir;
use tokio::{process::Command, time::sleep};

use crate::verdict::{broken, must};

/// The run that [`kills`] starts and kills.
pub(crate) const VICTIM: &str = "payments-victim";
const SIGKILL: i32 = 9;
const PAUSE: Duration = Duration::from_millis(1);
const COMMITS_PER_FAILURE: u32 = 16;

fn blame(error: Error) -> anyhow::Error {
    match error {
        Error::Violation(what) => broken(what).into(),
        Error::Run(what) => anyhow!(what),
    }
}

/// `store` is `sqlite`, or the URL of an empty PostgreSQL database.
async fn open(store: &str, folder: &Path) -> Result<(UncertainStore, Journal)> {
    let journal = Journal::open(folder).map_err(blame)?;
    let store = if store == "sqlite" {
        let file = SqliteStore::open(folder.join("payments.db")).await.map_err(broken)?;
        UncertainStore::new(file, &journal)
    } else {
        UncertainStore::new(PostgresStore::connect(store).await?, &journal)
    };
    Ok((store, journal))
}

async fn start(store: UncertainStore, journal: &Journal, rng: Rng) -> Result<(Silo, Load)> {
    let silo = with_grains(Silo::builder()).store(store).start().await.map_err(broken)?;
    let load = Load::start(&silo, journal, PAUSE, rng);
    Ok((silo, load))
}

struct Run<'a> {
    store: &'a str,
    folder: TempDir,
    history: History,
}

impl<'a> Run<'a> {
    fn new(store: &'a str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { store, history: History::create(folder.path()).map_err(blame)?, folder })
    }

    async fn await_answers(&mut self, more: usize) -> Result<()> {
        self.history.await_answers(more).await.map_err(blame)
    }

    async fn audit(&mut self) -> Result<Figures> {
        let (store, _) = open(self.store, self.folder.path()).await?;
        audit(store, &mut self.history).await.map_err(blame)
    }
}

pub(crate) async fn victim(store: &str, folder: &Path, rng: Rng) -> Result<String> {
    let (store, journal) = open(store, folder).await?;
    let _running = start(store, &journal, rng).await?;
    future::pending().await
}

pub(crate) async fn kills(kills: u64, store: &str, mut rng: Rng) -> Result<String> {
    let mut run = Run::new(store)?;
    for kill in 0..kills {
        let mut victim = Command::new(env::current_exe()?)
            .args([VICTIM, &kill.to_string(), store])
            .arg(run.folder.path())
            .env(crate::SEED, rng.u64(..).to_string())
            .kill_on_drop(true)
            .spawn()?;
        // Some kills are to fall while the tables are created, or the first sweep runs.
        let answers = if kill == 0 || rng.u8(..8) == 0 { 0 } else { rng.usize(1..800) };
        let life = async {
            run.await_answers(answers).await?;
            sleep(Duration::from_millis(rng.u64(..40))).await;
            anyhow::Ok(())
        };
        tokio::select! {
            lived = life => lived.and_then(|()| Ok(victim.start_kill()?))?,
            _ = victim.wait() => {}
        }
        let status = victim.wait().await?;
        must!(status.signal() == Some(SIGKILL), "a victim ended by itself, with {status}");
    }
    let figures = run.audit().await?;
    figures.require_several_processes().map_err(blame)?;
    Ok(format!("{kills} kills; {figures}"))
}

pub(crate) async fn unknown_outcomes(answers: u64, store: &str, mut rng: Rng) -> Result<String> {
    let mut run = Run::new(store)?;
    let (store, journal) = open(store, run.folder.path()).await?;
    let failing = store.failing_one_in(COMMITS_PER_FAILURE, rng.fork());
    let (silo, load) = start(failing, &journal, rng).await?;
    run.await_answers(answers.try_into()?).await?;
    drop(load);
    await_empty_inboxes(&store).await.map_err(blame)?;
    excuse_last_write(silo.shutdown().await).map_err(broken)?;
    let figures = run.audit().await?;
    figures.require_unknown_outcomes().map_err(blame)?;
    Ok(figures.to_string())
}

/// The program is given a mode after its arguments, and returns once the server is back.
pub(crate) async fn restarts(
    times: u64,
    url: &str,
    program: &str,
    arguments: &[&str],
    rng: Rng,
) -> Result<String> {
    let mut run = Run::new(url)?;
    let (store, journal) = open(url, run.folder.path()).await?;
    let (silo, load) = start(store.clone(), &journal, rng).await?;
    run.await_answers(1000).await?;
    for (_, mode) in (0..times).zip(["immediate", "fast"].iter().cycle()) {
        let status = Command::new(program).args(arguments).arg(mode).status().await?;
        ensure!(status.success(), "the {mode} restart ended with {status}");
        run.await_answers(1000).await?;
        await_delivery(&store).await.map_err(blame)?;
    }
    drop(load);
    await_empty_inboxes(&store).await.map_err(blame)?;
    excuse_last_write(silo.shutdown().await).map_err(broken)?;
    let figures = run.audit().await?;
    let failures = run.history.failures("PostgreSQL at").map_err(blame)?;
    ensure!(failures > 0, "no call met a restart");
    Ok(format!("{times} restarts, {failures} calls failed; {figures}"))
}
