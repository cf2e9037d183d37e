//! What earlier releases stored, in `tests/samples`, opens in this one. `scripts/samples` adds a version.

mod data;
mod groups;
mod read;
mod transactions;
mod write;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use actors_grains::Store;

/// The folder of each version, oldest first.
fn versions() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples");
    let folders = (1..).map(|version| root.join(version.to_string()));
    let folders = Vec::from_iter(folders.take_while(|folder| folder.is_dir()));
    assert!(!folders.is_empty(), "there are no samples in {}", root.display());
    folders
}

/// Where a file of a new version goes, if `scripts/samples` is writing one.
fn new_sample(name: &str) -> Option<PathBuf> {
    env::var_os("ACTORS_NEW_SAMPLES")?;
    let path = versions().pop()?.join(name);
    assert!(!path.exists(), "{} is never overwritten", path.display());
    Some(path)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A line for each record: its type, key and partition, then ` = ` and its version and data.
async fn listing(store: impl Store) -> String {
    let mut lines = String::new();
    for kind in data::KINDS {
        for key in store.keys(kind, None, 100).await.unwrap() {
            let grain = actors_grains::store::GrainId::new(*kind, key);
            let record = store.read(&grain).await.unwrap().unwrap();
            let (key, partition) = (hex(grain.key()), grain.partition());
            let (version, data) = (record.version(), hex(record.data()));
            lines += &format!("{kind} {key} {partition} = {version} {data}\n");
        }
    }
    store.close().await.unwrap();
    lines
}

/// Releases run side by side, so this one must write what the others read.
fn assert_no_drift(name: &str, listing: &str) {
    let identities = |listing: &str| {
        Vec::from_iter(listing.lines().map(|line| line.split_once(" = ").unwrap().0.to_owned()))
    };
    let files = versions().into_iter().map(|folder| folder.join(name));
    let files = files.skip_while(|file| !file.exists());
    let listings = Vec::from_iter(files.map(|file| fs::read_to_string(file).unwrap()));
    for earlier in &listings {
        assert_eq!(identities(listing), identities(earlier), "keys and partitions never change");
    }
    let latest = Vec::from_iter(listings.last().unwrap().lines());
    assert_eq!(Vec::from_iter(listing.lines()), latest, "a new encoding needs new samples");
}

/// Gives the name and the text of each listing.
async fn write_everything<S: Store>(open: impl AsyncFn() -> S) -> [(&'static str, String); 3] {
    write::everything(open().await).await;
    // A silo that ran later would deliver and purge what `groups` leaves.
    transactions::write(&open).await;
    groups::write(&open).await;
    [
        ("records.txt", listing(open().await).await),
        ("groups.txt", groups::listing(open().await).await),
        ("transactions.txt", transactions::listing(open().await).await),
    ]
}

async fn read_everything<S: Store>(version: &Path, open: impl AsyncFn() -> S) {
    // The store adds the tables for groups to a sample that lacks them.
    if !version.join("groups.txt").exists() {
        groups::write(&open).await;
    }
    // First, since any silo purges the cleared rows.
    groups::read(&open).await;
    read::everything(&open).await;
    transactions::run_once(open().await).await;
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn sqlite_writes_the_latest_samples() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.sqlite");
    let open = async || actors_grains::SqliteStore::open(&path).await.unwrap();
    let listings = write_everything(open).await;
    if let Some(store) = new_sample("store.sqlite") {
        fs::copy(&path, store).unwrap();
    }
    for (name, listing) in listings {
        if let Some(file) = new_sample(name) {
            fs::write(file, &listing).unwrap();
        }
        assert_no_drift(name, &listing);
    }
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn sqlite_reads_the_samples_of_every_version() {
    for version in versions() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.sqlite");
        fs::write(&path, fs::read(version.join("store.sqlite")).unwrap()).unwrap();
        read_everything(&version, async || actors_grains::SqliteStore::open(&path).await.unwrap())
            .await;
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn postgres_writes_the_latest_samples() {
    let schema = crate::postgres::Schema::new().await;
    for (name, listing) in write_everything(async || schema.store().await).await {
        assert_no_drift(name, &listing);
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn postgres_reads_the_samples_of_every_version() {
    for version in versions() {
        let schema = crate::postgres::Schema::new().await;
        schema.run(&fs::read_to_string(version.join("store.sql")).unwrap()).await;
        read_everything(&version, async || schema.store().await).await;
    }
}
