//! Checks a file, locks it and prepares its connections.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use actors_core::__private::host::BoxError;
use rusqlite::{Connection, TransactionBehavior, config::DbConfig};

use super::{
    groups,
    in_use::{self, InUseLocks},
    layout,
    lock::Lock,
};

/// The size in bytes past which the write-ahead log is emptied before the next commit.
pub(super) const LONGEST_WAL: u64 = 16 << 20;
/// How long to wait for another program's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// For the reader too: whichever connection closes last moves the log into the file and deletes it.
const FLUSHING: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";

/// A connection, and its shares in the locks. The fields are in the order in which they must be dropped.
pub(super) struct Session {
    in_use: Arc<InUseLocks>,
    /// SQLite takes no lock on the log, so closing this descriptor ends none.
    wal: Arc<File>,
    pub(super) connection: Connection,
    pub(super) wal_is_long: bool,
    _store_lock: Arc<StoreLock>,
}

/// Outlasts both connections.
struct StoreLock {
    _lock: Lock,
}

impl Drop for StoreLock {
    fn drop(&mut self) {
        in_use::close_unlocked();
    }
}

impl Session {
    /// Sets `wal_is_long`.
    pub(super) fn measure_wal(&mut self) {
        // Not `metadata`: once a file's times have been read, Linux gives its next write a new one, and
        // the next flush then has to write the inode too.
        self.wal_is_long = (&*self.wal).seek(SeekFrom::End(0)).is_ok_and(|size| size > LONGEST_WAL);
    }

    pub(super) fn close(self) -> Result<(), BoxError> {
        drop((self.in_use, self.wal));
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
    layout::check(&writer)?;
    groups::layout::check(&writer)?;
    let store_lock = Arc::new(StoreLock { _lock: Lock::take(&beside(&path, "-lock"))? });
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    prepare(&mut writer)?;
    let in_use = Arc::new(InUseLocks::take(&path)?);
    let wal = Arc::new(File::open(wal)?);

    let reader = connect(&path)?;
    reader.execute_batch(FLUSHING)?;
    reader.pragma_update(None, "query_only", true)?;
    Ok([writer, reader].map(|connection| Session {
        in_use: in_use.clone(),
        wal: wal.clone(),
        connection,
        wal_is_long: false,
        _store_lock: store_lock.clone(),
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
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Room for every statement of the store.
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn prepare(writer: &mut Connection) -> Result<(), BoxError> {
    writer.execute_batch(FLUSHING)?;
    writer.pragma_update(None, "journal_size_limit", LONGEST_WAL as i64)?;
    let mode: String = writer.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode != "wal" {
        return Err("its file system does not support a write-ahead log".into());
    }
    let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // This checks again, now that nobody else can be creating the tables.
    layout::complete(&transaction)?;
    groups::layout::complete(&transaction)?;
    Ok(transaction.commit()?)
}

/// Does not wait for another program's reader, such as a backup: the next commit tries again.
pub(super) fn empty_wal(writer: &Connection) -> rusqlite::Result<()> {
    writer.busy_timeout(Duration::ZERO)?;
    let outcome = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    writer.busy_timeout(BUSY_TIMEOUT)?;
    outcome
}
