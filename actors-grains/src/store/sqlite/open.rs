//! Checks a file, locks it and prepares its connections.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_core::__private::BoxError;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, config::DbConfig};

/// The size in bytes past which the write-ahead log is emptied before the next commit.
pub(super) const LONGEST_WAL: u64 = 16 << 20;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Grns");
const LAYOUT: i32 = 1;
/// How long to wait for another program's lock.
const PATIENCE: Duration = Duration::from_secs(5);
/// For the reader too: whichever connection closes last moves the log into the file and deletes it.
const FLUSHING: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";

// With row ids, because SQLite reads a whole row, however large, to compare its key without them.
const TABLES: &str = "
CREATE TABLE actors_records (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    revision INTEGER NOT NULL,
    version INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE TABLE actors_reminders (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    name BLOB NOT NULL,
    partition INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    due INTEGER NOT NULL,
    wake INTEGER NOT NULL,
    period INTEGER,
    PRIMARY KEY (kind, key, name)
);
CREATE INDEX actors_reminders_by_wake ON actors_reminders (kind, wake);
";

/// A connection, and a share in the lock that must outlast it.
pub(super) struct Session {
    pub(super) connection: Connection,
    pub(super) wal: PathBuf,
    pub(super) wal_is_long: bool,
    _lock: Arc<Mutex<Connection>>,
}

impl Session {
    pub(super) fn close(self) -> Result<(), BoxError> {
        self.connection.close().map_err(|(_, error)| error.into())
    }
}

/// The writer and the reader.
pub(super) fn sessions(path: &Path) -> Result<[Session; 2], BoxError> {
    if path == Path::new(":memory:") {
        return Err("this store needs a file; use MemoryStore to keep nothing".into());
    }
    // Absolute, so that SQLite takes no name for a URI.
    let path = std::path::absolute(path)?;
    check_place(&path)?;
    let mut writer = connect(&path)?;
    let path = fs::canonicalize(path)?;
    let wal = beside(&path, "-wal");

    // Closing would otherwise move the log of a file that is refused into that file.
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wal.exists())?;
    has_tables(&writer)?;
    let lock = Arc::new(Mutex::new(lock(&path)?));
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    prepare(&mut writer)?;

    let reader = connect(&path)?;
    reader.execute_batch(FLUSHING)?;
    reader.pragma_update(None, "query_only", true)?;
    Ok([writer, reader].map(|connection| Session {
        connection,
        wal: wal.clone(),
        wal_is_long: false,
        _lock: lock.clone(),
    }))
}

fn check_place(path: &Path) -> Result<(), BoxError> {
    if let Some(folder) = path.parent().filter(|folder| matches!(folder.try_exists(), Ok(false))) {
        return Err(format!("the folder {folder:?} does not exist").into());
    }
    let Ok(file) = fs::metadata(path) else { return Ok(()) };
    if !file.is_file() {
        return Err("it is a folder or a device, not a file".into());
    }
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if file.len() == 1 {
        return Err("file is not a database".into());
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&file) > 1 {
        return Err("it has several hard links, and each name would get its own log".into());
    }
    Ok(())
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Whether the tables are there already. Anything but them or an empty database is an error.
fn has_tables(connection: &Connection) -> Result<bool, BoxError> {
    let found: (i32, i32, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match found {
        (0, 0, 0) => Ok(false),
        (APPLICATION_ID, LAYOUT, _) => Ok(true),
        (APPLICATION_ID, layout, _) if layout > LAYOUT => {
            Err(format!("its layout {layout} is newer than this release's, {LAYOUT}").into())
        }
        (id, ..) => Err(format!("it is another program's database (application_id {id})").into()),
    }
}

/// Holds a transaction open on an empty file beside the database.
///
/// Locking the database itself would shut out readers, or need a descriptor of our own; and closing
/// any descriptor drops all of the process's POSIX locks on that file, SQLite's included.
fn lock(path: &Path) -> Result<Connection, BoxError> {
    let path = beside(path, "-lock");
    let attempt = || -> rusqlite::Result<Connection> {
        let lock = Connection::open(&path)?;
        // Without a short wait, two that start together could both lose.
        lock.busy_timeout(Duration::from_millis(250))?;
        lock.execute_batch("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")?;
        Ok(lock)
    };
    attempt().map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => {
            "it is already open in another store, in this process or another".into()
        }
        _ => format!("cannot lock {path:?}: {error}").into(),
    })
}

fn prepare(writer: &mut Connection) -> Result<(), BoxError> {
    writer.execute_batch(FLUSHING)?;
    writer.pragma_update(None, "journal_size_limit", LONGEST_WAL as i64)?;
    let mode: String = writer.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode != "wal" {
        return Err("its file system does not support a write-ahead log".into());
    }
    let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Asked again, now that nobody else can be creating them.
    if !has_tables(&transaction)? {
        transaction.execute_batch(TABLES)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", LAYOUT)?;
    }
    Ok(transaction.commit()?)
}

/// Does not wait for another program's reader, such as a backup: the next commit tries again.
pub(super) fn empty_wal(writer: &Connection) -> rusqlite::Result<()> {
    writer.busy_timeout(Duration::ZERO)?;
    let outcome = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    writer.busy_timeout(PATIENCE)?;
    outcome
}
