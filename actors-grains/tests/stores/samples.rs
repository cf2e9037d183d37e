//! What earlier releases stored, in `tests/samples`, opens in this one. `scripts/samples` adds a version.

mod data;
mod read;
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

/// A line for each record: its type, key and partition, then ` = ` and its version and data.
async fn listing(store: impl Store) -> String {
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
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
fn assert_no_drift(listing: &str) {
    let listed = |folder: &PathBuf| fs::read_to_string(folder.join("records.txt")).unwrap();
    let identities = |listing: &str| {
        Vec::from_iter(listing.lines().map(|line| line.split_once(" = ").unwrap().0.to_owned()))
    };
    let listings = Vec::from_iter(versions().iter().map(listed));
    for earlier in &listings {
        assert_eq!(identities(listing), identities(earlier), "keys and partitions never change");
    }
    let latest = Vec::from_iter(listings.last().unwrap().lines());
    assert_eq!(Vec::from_iter(listing.lines()), latest, "a new encoding needs new samples");
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn sqlite_writes_the_latest_samples() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.sqlite");
    let open = async || actors_grains::SqliteStore::open(&path).await.unwrap();
    write::everything(open().await).await;
    let listing = listing(open().await).await;
    if let Some((store, records)) = new_sample("store.sqlite").zip(new_sample("records.txt")) {
        fs::copy(&path, store).unwrap();
        fs::write(records, &listing).unwrap();
    }
    assert_no_drift(&listing);
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn sqlite_reads_the_samples_of_every_version() {
    for version in versions() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.sqlite");
        fs::write(&path, fs::read(version.join("store.sqlite")).unwrap()).unwrap();
        read::everything(async || actors_grains::SqliteStore::open(&path).await.unwrap()).await;
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn postgres_writes_the_latest_samples() {
    let schema = crate::postgres::Schema::new().await;
    write::everything(schema.store().await).await;
    assert_no_drift(&listing(schema.store().await).await);
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn postgres_reads_the_samples_of_every_version() {
    for version in versions() {
        let schema = crate::postgres::Schema::new().await;
        schema.run(&fs::read_to_string(version.join("store.sql")).unwrap()).await;
        read::everything(async || schema.store().await).await;
    }
}
