//! The SQLite store's file: who may open it, and what happens to a bad one.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use actors_grains::{SqliteStore, Store, store::conformance};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::{grain, groups::purge_in_steps, put, record, refused};

pub(crate) fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bank.db");
    (folder, path)
}

pub(crate) async fn with_a_record(path: &Path) -> SqliteStore {
    let store = SqliteStore::open(path).await.unwrap();
    assert_eq!(store.write(&[put(1, None, 1)]).await.unwrap(), [true]);
    store
}

pub(crate) fn edit(path: &Path, sql: &str) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

pub(crate) async fn refused_untouched(path: &Path, cause: &str) {
    let snapshot = || {
        let files = fs::read_dir(path.parent().unwrap()).unwrap().count();
        (files, fs::read(path).unwrap())
    };
    let before = snapshot();
    refused(SqliteStore::open(path).await, &["bank.db", cause]);
    assert!(snapshot() == before, "it was changed, though refused with: {cause}");
}

#[tokio::test]
async fn it_conforms() {
    let (_folder, path) = place();
    conformance::check(&SqliteStore::open(path).await.unwrap()).await;
}

#[tokio::test]
async fn cleared_rows_are_all_purged_in_small_steps() {
    let (_folder, path) = place();
    let (store, sql) =
        (SqliteStore::open(&path).await.unwrap(), "SELECT count(*) FROM actors_rows");
    purge_in_steps(&store, async || edit(&path, "").query_row(sql, [], |row| row.get(0)).unwrap())
        .await;
}

#[tokio::test]
async fn closing_or_dropping_frees_the_file_and_keeps_the_data() {
    let (folder, path) = place();
    let closed = with_a_record(&path).await;
    closed.close().await.unwrap();
    assert!(!folder.path().join("bank.db-wal").exists());
    refused(closed.read(&grain(1)).await, &["closed"]);
    drop(SqliteStore::open(&path).await.unwrap());
    let store = SqliteStore::open(&path).await.unwrap();
    assert_eq!(store.claim(&[grain(1)], 9).await.unwrap(), [record(1)]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_second_store_is_refused_by_any_spelling_of_the_path() {
    let (folder, path) = place();
    let at = |name| folder.path().join(name);
    std::os::unix::fs::symlink("bank.db", at("link")).unwrap();
    std::os::unix::fs::symlink(".", at("here")).unwrap();
    let store = with_a_record(&at("link")).await;
    let relative = Path::new(&"../".repeat(40)).join(path.strip_prefix("/").unwrap());
    for spelling in [path.clone(), at("link"), at("here/./bank.db"), relative] {
        refused(SqliteStore::open(spelling).await, &["already open"]);
    }
    fs::hard_link(&path, at("twin")).unwrap();
    refused(SqliteStore::open(at("twin")).await, &["twin", "hard links"]);
    assert_eq!(store.write(&[put(1, Some(1), 2)]).await.unwrap(), [true]);
}

#[tokio::test]
async fn another_process_holds_the_file_until_it_is_killed() {
    if let Some(path) = env::var_os("ACTORS_TEST_HOLD") {
        let _store = with_a_record(path.as_ref()).await;
        // A refusal inside the process must not loosen its lock.
        refused(SqliteStore::open(path).await, &["already open"]);
        println!("holding");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    let (_folder, path) = place();
    let mut holder = Command::new(env::current_exe().unwrap())
        .args(["another_process_holds_the_file", "--nocapture"])
        .env("ACTORS_TEST_HOLD", &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("holding")));

    refused(SqliteStore::open(&path).await, &["bank.db", "already open"]);
    let count = "SELECT count(*) FROM actors_records";
    assert_eq!(edit(&path, "").query_row(count, [], |row| row.get(0)), Ok(1));

    holder.kill().unwrap();
    holder.wait().unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    assert_eq!(store.read(&grain(1)).await.unwrap(), record(1));
}

#[tokio::test]
async fn a_foreign_file_is_left_alone() {
    for content in ["\n", "a note", &"a long note ".repeat(1000)] {
        let (_folder, path) = place();
        fs::write(&path, content).unwrap();
        refused_untouched(&path, "not a database").await;
    }
    for sql in [
        "CREATE TABLE t (x)",
        "PRAGMA application_id = 7",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (x)",
    ] {
        let (_folder, path) = place();
        edit(&path, sql);
        refused_untouched(&path, "another program's").await;
    }
}

#[tokio::test]
async fn a_newer_layout_is_left_alone() {
    for (change, cause) in [
        ("PRAGMA user_version = 2", "its layout 2 is newer"),
        ("UPDATE actors_groups_layout SET version = 2", "its groups layout 2 is newer"),
        ("DELETE FROM actors_groups_layout", "actors_groups_layout holds no valid version"),
    ] {
        let (_folder, path) = place();
        with_a_record(&path).await;
        edit(&path, change);
        refused_untouched(&path, cause).await;
    }
}

#[tokio::test]
async fn corruption_is_an_error_and_never_a_missing_record() {
    let (_folder, path) = place();
    with_a_record(&path).await.close().await.unwrap();
    let mut bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..5000]).unwrap();
    refused_untouched(&path, "malformed").await;

    // The pages of the records and of their index.
    bytes[4096..3 * 4096].fill(0xee);
    fs::write(&path, &bytes).unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    refused(store.claim(&[grain(1)], 2).await, &["bank.db", "malformed"]);
    refused(store.write(&[put(1, None, 2)]).await, &["bank.db", "malformed"]);
    store.close().await.unwrap();
    assert!(fs::read(&path).unwrap() == bytes);
}

#[tokio::test]
async fn a_locked_file_is_an_error_until_it_is_unlocked() {
    let ((_one, unopened), (_other, opened)) = (place(), place());
    with_a_record(&unopened).await;
    let store = with_a_record(&opened).await;
    let locks = [&unopened, &opened].map(|path| edit(path, "BEGIN IMMEDIATE"));
    let batch = [put(1, Some(1), 2)];
    let (open, write) = tokio::join!(SqliteStore::open(&unopened), store.write(&batch));
    refused(open, &["bank.db", "locked"]);
    refused(write, &["bank.db", "locked"]);
    drop(locks);
    SqliteStore::open(&unopened).await.unwrap();
    assert_eq!(store.write(&batch).await.unwrap(), [true]);
}

#[tokio::test]
async fn a_path_is_taken_literally_or_refused_with_the_reason() {
    let (folder, _) = place();
    refused(SqliteStore::open(folder.path().join("no/a.db")).await, &["a.db", "does not exist"]);
    refused(SqliteStore::open(folder.path()).await, &["not a file"]);
    refused(SqliteStore::open(":memory:").await, &["MemoryStore"]);
    refused(SqliteStore::open("").await, &["empty"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    let odd = folder.path().join("銀行 it's 100%.db");
    with_a_record(&odd).await;
    assert!(odd.exists());
}

/// In a process of its own, since a URL is a relative path.
#[cfg(unix)]
#[tokio::test]
async fn a_url_is_refused_unless_a_file_has_that_name() {
    if env::var_os("ACTORS_TEST_IN_EMPTY_FOLDER").is_none() {
        let (folder, _) = place();
        let mut test = Command::new(env::current_exe().unwrap());
        test.arg("a_url_is_refused").env("ACTORS_TEST_IN_EMPTY_FOLDER", "").current_dir(&folder);
        let output = test.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        assert!(folder.path().join("sqlite:c.db").exists());
        return;
    }
    for url in [
        "sqlite:c.db",
        "SQLite://c.db",
        "sqlite::memory:",
        "sqlite3:c.db",
        "sqlite+aiosqlite:///c.db",
        "jdbc:sqlite:c.db",
        "file:c.db?mode=rwc",
        "file:///c.db",
        "c.db?mode=rwc",
        ":memory:?cache=shared",
        "Data Source=c.db",
        "postgres://bank:secret@db/bank",
        "host=db password=secret",
    ] {
        assert!(!refused(SqliteStore::open(url).await, &["give it a path"]).contains("secret"));
    }
    assert_eq!(fs::read_dir(".").unwrap().count(), 0);
    for name in ["./sqlite:c.db", "backup-12:30.db", "what?.db", "file.db"] {
        with_a_record(name.as_ref()).await.close().await.unwrap();
    }
    let store = SqliteStore::open("sqlite:c.db").await.unwrap();
    assert_eq!(store.read(&grain(1)).await.unwrap(), record(1));
}
