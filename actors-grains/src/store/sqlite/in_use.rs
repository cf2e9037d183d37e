//! Shows other processes that the database is in use, even after this one has lost SQLite's own locks.
//!
//! A process that finds no such lock takes itself for the only user. It empties the log's index when it
//! opens the database, and deletes the log when it closes it.

use std::{
    fs::File,
    io,
    mem::take,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{
    ofd::{self, Mode},
    open::beside,
};

/// The bytes that each connection locks while it is open, by the suffix of their file. They are
/// `SHARED_FIRST` and `UNIX_SHM_DMS` in SQLite's source, and the same in all its versions.
const IN_USE: [(&str, Range<i64>); 2] = [("", 0x4000_0002..0x4000_0200), ("-shm", 128..129)];

/// Unlocked descriptors, with their database's log. Closing them would end the POSIX locks of any other
/// connection in this process, so they wait until the last connection has deleted that log.
fn unlocked_files() -> MutexGuard<'static, Vec<(PathBuf, Vec<File>)>> {
    static UNLOCKED: Mutex<Vec<(PathBuf, Vec<File>)>> = Mutex::new(Vec::new());
    UNLOCKED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Drop it before the last connection closes, or that cannot move the log into the database.
pub(super) struct InUseLocks {
    wal: PathBuf,
    files: Vec<File>,
}

impl InUseLocks {
    pub(super) fn take(database: &Path) -> io::Result<Self> {
        let mut in_use = Self { wal: beside(database, "-wal"), files: Vec::new() };
        if ofd::is_supported() {
            for (suffix, bytes) in IN_USE {
                let file = File::open(beside(database, suffix))?;
                let locked = ofd::set(&file, Mode::Shared, bytes);
                in_use.files.push(file);
                locked?;
            }
        }
        Ok(in_use)
    }
}

impl Drop for InUseLocks {
    fn drop(&mut self) {
        for file in &self.files {
            let _the_log_then_stays = ofd::set(file, Mode::Unlocked, ofd::WHOLE);
        }
        unlocked_files().push((take(&mut self.wal), take(&mut self.files)));
    }
}

pub(super) fn close_unlocked() {
    unlocked_files().retain(|(wal, _)| wal.exists());
}
