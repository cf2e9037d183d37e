//! `resident-5000000`: the peak resident memory of a process that writes that many grains once each.
//!
//! 200 callers write rising keys to a new SQLite file, with `max_active` at a hundredth of the keys.
//! `tenth-of-the-keys` writes 500,000 under the same limit. Each has a process of its own on the system
//! allocator, and its figure is Linux's `VmHWM` after the last answer. The stored keys are then counted.

use std::path::PathBuf;

use actors_grains::SqliteStore;
use futures::future::join_all;

use super::process::peak_resident_bytes;
use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    run::{Result, Run, setting},
    stage::{Callers, Stage, Threads},
    tally::{Tally, silo_on},
};

const CALLERS: u64 = 200;

pub(super) fn measure(run: &Run, contender: &str) -> Result {
    let Ok(most_keys @ 100..) = setting("BENCH_RESIDENT_KEYS")?.parse::<u64>() else {
        return Err("BENCH_RESIDENT_KEYS must be a whole number, at least 100".into());
    };
    let keys = match contender {
        Ours::NAME => most_keys,
        "tenth-of-the-keys" => most_keys / 10,
        _ => return Err(format!("{contender:?} is not `ours` or `tenth-of-the-keys`").into()),
    };
    let cell = Cell::new(&format!("resident-{most_keys}"), Threads::Two, contender);
    if !run.wants(&cell) {
        return Ok(());
    }
    let folder = run.scratch_folder()?;
    let (file, max_active) = (folder.path().join("resident.db"), most_keys as usize / 100);
    run.record_once(
        cell,
        Stage::Tokio.run(Threads::Two, |tasks| write(tasks, file, keys, max_active)),
    )
}

async fn write(tasks: Callers, file: PathBuf, keys: u64, max_active: usize) -> Cost {
    let store = SqliteStore::open(file).await.expect("the file opens");
    let silo = silo_on(store).max_active(max_active).start().await.expect("the silo starts");
    join_all((0..CALLERS).map(|caller| {
        let silo = silo.clone();
        tasks.spawn(async move {
            for key in (caller..keys).step_by(CALLERS as usize) {
                assert_eq!(silo.grain::<Tally>(key).add_one().await.expect("the grain replies"), 1);
            }
        })
    }))
    .await;
    let peak = peak_resident_bytes();

    let (mut listing, mut stored) = (silo.keys::<Tally>(), 0);
    while let Some(page) = listing.next_page().await.expect("the store lists its keys") {
        stored += page.len() as u64;
    }
    assert_eq!(stored, keys, "writes were lost");
    silo.shutdown().await.expect("the silo shuts down");
    Cost::Bytes(peak)
}
