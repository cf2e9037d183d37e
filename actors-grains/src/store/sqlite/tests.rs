//! What can be shown only with the store's own connections in hand.

use std::fs;

use super::{open::LONGEST_WAL, *};

fn insert(key: u8, bytes: usize) -> Write {
    Write::new(GrainId::new("a", [key]), None, Some(Record::new(1, 1, vec![key; bytes])))
}

async fn pragma(slot: &SharedSession, pragma: &str) -> i64 {
    let session = slot.lock().await;
    let connection = &session.as_ref().unwrap().connection;
    connection.query_row(&format!("PRAGMA {pragma}"), [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn commits_are_flushed_and_memory_is_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
    for (name, value) in
        [("synchronous", 2), ("fullfsync", 1), ("cache_size", -2000), ("mmap_size", 0)]
    {
        for slot in [&store.writer, &store.reader] {
            assert_eq!(pragma(slot, name).await, value, "{name}");
        }
    }
}

#[tokio::test]
async fn a_full_disk_fails_the_batch_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
    store.write(&[insert(1, 10)]).await.unwrap();
    pragma(&store.writer, "max_page_count = 20").await;
    let batch = [insert(2, 10), insert(3, 1 << 20)];
    let error = store.write(&batch).await.unwrap_err().to_string();
    assert!(error.contains("a.db") && error.contains("disk is full"), "{error}");
    assert_eq!(store.keys("a", None, 9).await.unwrap(), [[1]]);
    pragma(&store.writer, "max_page_count = 2000").await;
    assert_eq!(store.write(&batch).await.unwrap(), [true, true]);
}

#[tokio::test(start_paused = true)]
async fn a_load_does_not_wait_for_a_commit_or_move_a_paused_clock() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
    store.write(&[insert(1, 10)]).await.unwrap();
    let writer = store.writer.lock().await;
    let unfinished = "BEGIN IMMEDIATE; DELETE FROM actors_records";
    writer.as_ref().unwrap().connection.execute_batch(unfinished).unwrap();
    let grains = [GrainId::new("a", [1])];
    let load = tokio::time::timeout(std::time::Duration::from_secs(1), store.claim(&grains, 2));
    assert_eq!(load.await.unwrap().unwrap()[0].as_ref(), insert(1, 10).record());
}

#[tokio::test]
async fn the_log_stays_short_though_a_read_overlaps_every_commit() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
    let mut longest = 0;
    for key in 0..24 {
        let reader = store.reader.lock().await;
        let read = |sql| reader.as_ref().unwrap().connection.execute_batch(sql).unwrap();
        read("BEGIN; SELECT count(*) FROM actors_records");
        let batch = [insert(key, 2 << 20)];
        let mut write = store.write(&batch);
        let waits_for_reader = store.writer.lock().await.as_ref().unwrap().wal_is_long;
        if !waits_for_reader {
            (&mut write).await.unwrap();
        }
        read("COMMIT");
        drop(reader);
        if waits_for_reader {
            write.await.unwrap();
        }
        longest = longest.max(fs::metadata(folder.path().join("a.db-wal")).unwrap().len());
    }
    assert!((LONGEST_WAL..LONGEST_WAL + (3 << 20)).contains(&longest), "{longest}");
}

#[tokio::test]
async fn a_batch_that_fails_or_panics_midway_is_rolled_back() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
    let batch = [insert(1, 10)];
    let failed = store.apply_each(&batch, |connection, write| {
        queries::write(connection, write).and(Err(rusqlite::Error::InvalidQuery))
    });
    failed.await.unwrap_err();
    let panicked = store
        .apply_each(&batch, |connection, write| panic!("{:?}", queries::write(connection, write)));
    panicked.await.unwrap_err();
    assert_eq!(store.write(&batch).await.unwrap(), [true]);
}
