//! Keeps a second store away, by a lock on an empty file: one on the database would shut out readers.

use std::{
    fs::File,
    io,
    path::Path,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use actors_core::__private::host::BoxError;
use rusqlite::{Connection, ErrorCode};

use super::ofd::{self, Mode};

/// Without a short wait, two that start together could both lose.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);

/// Either kind excludes both, and earlier releases take the second.
pub(super) enum Lock {
    Ofd(File),
    /// SQLite's own lock, for a transaction that stays open.
    Posix {
        _transaction: Mutex<Connection>,
    },
}

impl Lock {
    pub(super) fn take(path: &Path) -> Result<Self, BoxError> {
        let attempt = if ofd::is_supported() { Self::try_ofd(path) } else { Self::try_posix(path) };
        let lock = attempt.map_err(|error| format!("cannot lock {path:?}: {error}"))?;
        Ok(lock.ok_or("it is already open in another store, in this process or another")?)
    }

    fn try_ofd(path: &Path) -> Result<Option<Self>, BoxError> {
        let file = File::options().append(true).create(true).open(path)?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match ofd::set(&file, Mode::Exclusive, ofd::WHOLE) {
                Ok(()) => return Ok(Some(Self::Ofd(file))),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error.into()),
                Err(_) if Instant::now() > deadline => return Ok(None),
                Err(_) => thread::sleep(LOCK_TIMEOUT / 25),
            }
        }
    }

    fn try_posix(path: &Path) -> Result<Option<Self>, BoxError> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        match connection.execute_batch("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE") {
            Ok(()) => Ok(Some(Self::Posix { _transaction: Mutex::new(connection) })),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child has the descriptor too.
        if let Self::Ofd(file) = self {
            let _ends_with_the_descriptor = ofd::set(file, Mode::Unlocked, ofd::WHOLE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_lock_excludes_the_other_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db-lock");
        let usual = Lock::take(&path).unwrap();
        assert!(Lock::try_posix(&path).unwrap().is_none());
        drop(usual);
        let posix = Lock::try_posix(&path).unwrap().unwrap();
        assert!(Lock::take(&path).is_err());
        drop(posix);
        Lock::take(&path).unwrap();
    }
}
