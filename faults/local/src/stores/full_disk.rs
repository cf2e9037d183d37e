//! A disk that fills up under SQLite, and then has room again.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use actors_grains::SqliteStore;
use anyhow::{Result, bail};
use fastrand::Rng;
use tokio::task::spawn_blocking;

use super::load::Load;
use crate::verdict::{broken, must};

/// Keeps a wrong folder from costing a real disk its room.
const LARGEST_DISK: u64 = 256 << 20;
const CAUSE: &str = "disk is full";

/// Takes all the room that is left.
async fn fill(ballast: PathBuf) -> Result<()> {
    spawn_blocking(move || {
        match io::copy(&mut io::repeat(1).take(LARGEST_DISK), &mut File::create(&ballast)?) {
            Err(error) if error.kind() == ErrorKind::StorageFull => Ok(()),
            other => {
                fs::remove_file(ballast)?;
                bail!("the disk did not fill: {other:?}")
            }
        }
    })
    .await?
}

/// With no room at all, the store may open or say why not. With room again, it must open.
async fn open_after_a_full_disk(file: &Path, ballast: &Path) -> Result<SqliteStore> {
    fill(ballast.into()).await?;
    let attempt = SqliteStore::open(file).await;
    fs::remove_file(ballast)?;
    match attempt {
        Ok(store) => Ok(store),
        Err(error) => {
            must!(error.to_string().contains(CAUSE), "no cause in {error:?}");
            Ok(SqliteStore::open(file).await.map_err(broken)?)
        }
    }
}

pub(crate) async fn run(times: u64, folder: &Path, mut rng: Rng) -> Result<String> {
    let folder = tempfile::tempdir_in(folder)?;
    let (file, ballast) = (folder.path().join("lists.db"), folder.path().join("ballast"));
    let store = open_after_a_full_disk(&file, &ballast).await?;
    let (mut load, mut slowest) = (Load::start(store, CAUSE, rng.fork()).await?, Duration::ZERO);
    load.until_recovered().await?;
    for _ in 0..times {
        load.during(fill(ballast.clone())).await?;
        load.until_more_have_failed(rng.usize(1..500)).await?;
        fs::remove_file(&ballast)?;
        slowest = slowest.max(load.until_recovered().await?);
    }

    // This shutdown cannot move the log into the file, so the audit has to recover it.
    load.during(fill(ballast.clone())).await?;
    load.until_more_have_failed(1).await?;
    let failures = load.failures;
    let (history, shutdown) = load.finish().await;
    if let Err(error) = shutdown {
        must!(error.to_string().contains(CAUSE), "no cause in {error:?}");
    }
    history.audit(open_after_a_full_disk(&file, &ballast).await?).await?;
    let answered = history.answered.len();
    Ok(format!(
        "full {times} times; {answered} answered writes, {failures} failed; recovered in {slowest:.0?}"
    ))
}
