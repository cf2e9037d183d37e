//! Backups of the SQLite store: taking them while it is open, and restoring them.

use std::{fs, path::Path, process::Command};

use actors_grains::{
    SqliteStore, Store,
    store::{
        ReminderChange, ReminderRecord,
        groups::{Change, Expected, Group, GroupStore, RowRange},
    },
};

use crate::{
    grain,
    groups::one_of_each,
    put, record,
    sqlite::{edit, place, refused_untouched, with_a_record},
};

/// Runs the shell, which is another process, and gives what it printed.
fn shell(database: &Path, command: &str) -> Result<String, String> {
    let output = Command::new("sqlite3").arg(database).arg(command).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod in_the_same_process {
    use std::{env, os::unix::fs::FileExt};

    use rusqlite::Connection;

    use super::*;
    use crate::refused;

    fn read_every_file(folder: &Path) {
        let files =
            fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        assert_eq!(files.count(), 4);
    }

    #[tokio::test]
    async fn copying_lets_no_second_store_in() {
        if let Some(path) = env::var_os("ACTORS_TEST_SECOND") {
            refused(SqliteStore::open(&path).await, &["already open"]);
            // As the last release does.
            let lock = Connection::open(Path::new(&path).with_extension("db-lock")).unwrap();
            lock.busy_timeout(Default::default()).unwrap();
            let error = lock.execute_batch("BEGIN EXCLUSIVE").unwrap_err();
            return println!("{error}");
        }
        let (folder, path) = place();
        let _store = with_a_record(&path).await;
        read_every_file(folder.path());
        let mut second = Command::new(env::current_exe().unwrap());
        second.args(["copying_lets_no_second_store_in", "--nocapture"]);
        let output = second.env("ACTORS_TEST_SECOND", &path).output().unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("database is locked"),
            "{output:?}"
        );
    }

    #[tokio::test]
    #[ignore = "needs the sqlite3 shell: run scripts/test"]
    async fn copying_does_not_make_the_next_reader_reset_the_log_or_its_index() {
        /// Bytes of the index's header that SQLite does not use.
        const SPARE: u64 = 132;
        let (folder, path) = place();
        let store = with_a_record(&path).await;
        read_every_file(folder.path());
        let index = path.with_extension("db-shm");
        fs::File::options().write(true).open(&index).unwrap().write_all_at(b"kept", SPARE).unwrap();

        for key in 2..4 {
            assert_eq!(store.write(&[put(key, None, 1)]).await.unwrap(), [true]);
            assert_eq!(shell(&path, "SELECT count(*) FROM actors_records"), Ok(key.to_string()));
        }
        assert_eq!(&fs::read(index).unwrap()[SPARE as usize..][..4], b"kept");
        store.close().await.unwrap();
        assert!(!path.with_extension("db-wal").exists());
    }

    #[tokio::test]
    #[ignore = "needs the sqlite3 shell: run scripts/test"]
    async fn a_connection_that_outlasts_the_store_keeps_its_locks() {
        let (folder, path) = place();
        let store = with_a_record(&path).await;
        let other = edit(&path, "SELECT count(*) FROM actors_records");
        store.close().await.unwrap();
        assert!(shell(&path, "PRAGMA journal_mode = DELETE").unwrap_err().contains("locked"));

        drop(other);
        SqliteStore::open(&path).await.unwrap().close().await.unwrap();
        let descriptors = fs::read_dir("/proc/self/fd").unwrap();
        let mut open = descriptors.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
        assert_eq!(open.find(|file| file.starts_with(folder.path())), None);
    }
}

#[tokio::test]
#[ignore = "needs the sqlite3 shell: run scripts/test"]
async fn each_of_the_shells_backups_is_restored_whole() {
    let (folder, path) = place();
    let store = with_a_record(&path).await;
    let reminder = ReminderRecord::new(grain(1), "rent", i64::MIN, 7);
    store.change_reminders(&[ReminderChange::put(reminder.clone())]).await.unwrap();
    // The latest message and the latest table are gone, so only the sequences remember their numbers.
    let mut clear = Change::new(grain(3), Expected::NoRecord, 2);
    store.commit(&[one_of_each(2), one_of_each(3)]).await.unwrap();
    let inboxes = store.messages(&[grain(2), grain(3)], &[], 9).await.unwrap();
    (clear.clears_tables, clear.consumed) = (true, vec![inboxes[1][0].id]);
    assert_eq!(store.commit(&[Group::new(vec![clear], Vec::new())]).await.unwrap(), [true]);
    shell(&path, "CREATE TABLE notes (text)").unwrap();

    let [dump, dumped, vacuumed, copied] =
        ["dump.sql", "dumped.db", "vacuumed.db", "copied.db"].map(|name| folder.path().join(name));
    fs::write(&dump, shell(&path, ".dump").unwrap()).unwrap();
    shell(&dumped, &format!(".read '{}'", dump.display())).unwrap();
    shell(&path, &format!("VACUUM INTO '{}'", vacuumed.display())).unwrap();
    shell(&path, &format!(".backup '{}'", copied.display())).unwrap();

    for backup in [dumped, vacuumed, copied] {
        let restored = SqliteStore::open(&backup).await.unwrap();
        assert_eq!(restored.read(&grain(1)).await.unwrap(), record(1));
        assert_eq!(
            restored.reminders(&grain(1), None).await.unwrap(),
            std::slice::from_ref(&reminder)
        );
        assert_eq!(restored.write(&[put(1, Some(1), 2)]).await.unwrap(), [true]);

        let fenced = Group::new(vec![Change::new(grain(2), Expected::Fence(1), 2)], Vec::new());
        assert_eq!(restored.commit(&[fenced, one_of_each(4)]).await.unwrap(), [true; 2]);
        let found = restored.messages(&[grain(2), grain(4)], &[], 9).await.unwrap();
        assert!(found[0] == inboxes[0] && found[1][0].id > inboxes[1][0].id);
        assert_eq!(restored.move_due(5, 9).await.unwrap().0, [2, 3, 4].map(grain));
        assert_eq!(restored.purge(0, 9).await.unwrap(), Some(9));
        assert!(restored.receipts(&[(grain(2), vec![1])]).await.unwrap()[0].is_some());
        let tables = [2, 3, 4].map(|key| RowRange::new(grain(key), "lines", vec![]..vec![9], 9));
        assert!(restored.rows(&tables).await.unwrap().iter().map(Vec::len).eq([1, 0, 1]));
        // The last release goes by these.
        let marks = "SELECT * FROM pragma_application_id, pragma_user_version";
        assert_eq!(shell(&backup, marks), shell(&path, marks));
    }
}

#[tokio::test]
async fn a_dump_of_other_tables_is_left_alone() {
    for (change, cause) in [
        ("DROP TABLE actors_reminders", "actors_reminders is missing; restore the whole dump"),
        ("ALTER TABLE actors_records ADD expiry", "actors_records has other columns"),
        ("PRAGMA application_id = 7", "another program's"),
    ] {
        let (_folder, path) = place();
        with_a_record(&path).await.close().await.unwrap();
        edit(&path, &format!("PRAGMA application_id = 0; PRAGMA user_version = 0; {change}"));
        refused_untouched(&path, cause).await;
    }
}
