//! SIGKILLs of a process that writes to SQLite as fast as it can.

use std::{
    env,
    io::{Write, stdout},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::Stdio,
    time::Duration,
};

use actors_grains::SqliteStore;
use anyhow::{Context, Result, bail};
use fastrand::Rng;
use futures::StreamExt;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{
    history::History,
    list::{Receipt, start_silo},
    load::{WRITERS, writes},
};
use crate::verdict::{broken, in_time, must};

/// The run that this one starts and kills.
pub(crate) const VICTIM: &str = "victim";
const SIGKILL: i32 = 9;
const MOST_ANSWERS: usize = 3000;
/// An audit tidies the log up, so most victims must find it as the last one left it.
const KILLS_PER_AUDIT: u64 = 50;

/// Prints each answer as it gets it, until it is killed.
pub(crate) async fn victim(first_entry: u64, file: &str, rng: Rng) -> Result<String> {
    let silo = start_silo(SqliteStore::open(file).await.map_err(broken)?).await?;
    let mut writes = writes(silo, first_entry, rng);
    while let Some((entry, outcome)) = writes.next().await {
        let Receipt { key, place } = outcome.map_err(broken)?;
        // In one write, so that a kill cannot cut the line.
        stdout().write_all(format!("{entry} {key} {place}\n").as_bytes())?;
    }
    bail!("the numbers ran out")
}

pub(crate) async fn run(kills: u64, mut rng: Rng) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("lists.db");
    let (mut history, mut first_entry, mut early_kills) = (History::default(), 0, 0);
    for kill in 1..=kills {
        let life = in_time("a victim's answers", one_life(&file, first_entry, &mut rng));
        let answers = life.await??;
        first_entry += (answers.len() + WRITERS) as u64;
        early_kills += u64::from(answers.is_empty());
        history.answered.extend(answers);
        if kill % KILLS_PER_AUDIT == 0 || kill == kills {
            let store = SqliteStore::open(&file).await.map_err(broken)?;
            history.audit(store).await.with_context(|| format!("after {kill} kills"))?;
        }
    }
    let answered = history.answered.len();
    Ok(format!("{kills} kills, {early_kills} before the first answer; {answered} answered writes"))
}

async fn one_life(file: &Path, first_entry: u64, rng: &mut Rng) -> Result<Vec<(u64, Receipt)>> {
    let mut victim = Command::new(env::current_exe()?)
        .args([VICTIM, &first_entry.to_string()])
        .arg(file)
        .env(crate::SEED, rng.u64(..).to_string())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut lines = BufReader::new(victim.stdout.take().context("no pipe")?).lines();

    // Some kills are to fall while the file is created, or recovered from the last kill.
    let wanted = if first_entry == 0 || rng.u8(..8) == 0 { 0 } else { rng.usize(1..MOST_ANSWERS) };
    let mut answers = Vec::new();
    while answers.len() < wanted
        && let Some(line) = lines.next_line().await?
    {
        answers.push(parse(&line)?);
    }
    // Tokio's timer would round this to a millisecond.
    std::thread::sleep(Duration::from_micros(rng.u64(..10_000)));
    victim.start_kill()?;
    while let Some(line) = lines.next_line().await? {
        answers.push(parse(&line)?);
    }
    let status = victim.wait().await?;
    must!(status.signal() == Some(SIGKILL), "a victim ended by itself, with {status}");
    Ok(answers)
}

fn parse(line: &str) -> Result<(u64, Receipt)> {
    if let Some(violation) = line.strip_prefix("violation: ") {
        bail!(broken(violation));
    }
    let [entry, key, place] = line.split(' ').collect::<Vec<_>>()[..] else {
        bail!("a victim printed {line:?}")
    };
    Ok((entry.parse()?, Receipt { key: key.parse()?, place: place.parse()? }))
}
