//! The embedded store: one connection that writes and one that reads, both used on threads of our own.

mod admin;
mod cause;
mod groups;
mod in_use;
mod layout;
mod lock;
mod ofd;
mod open;
mod queries;
#[cfg(test)]
mod tests;
mod transaction;
mod url;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use actors_core::__private::host::BoxError;
use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::{cause::describe, open::Session};
use super::{
    GrainId, Record, ReminderChange, ReminderRecord, Store, StoreError, Write, admin::AdminStore,
    groups::GroupStore,
};
use crate::sys::run_blocking;

/// Keeps everything in one SQLite file. Every commit is flushed to the disk.
///
/// ```no_run
/// # async fn example() -> Result<(), actors_grains::StoreError> {
/// let store = actors_grains::SqliteStore::open("bank.db").await?;
/// # Ok(()) }
/// ```
pub struct SqliteStore {
    path: PathBuf,
    writer: SharedSession,
    reader: SharedSession,
}

/// Empty once closed. Callers queue for it as tasks, so that a slow disk does not pile up threads.
type SharedSession = Arc<Mutex<Option<Session>>>;
type SessionGuard = OwnedMutexGuard<Option<Session>>;

impl SqliteStore {
    /// Opens the file at `path`, or creates it, and holds it until the store is closed or dropped.
    ///
    /// # Errors
    ///
    /// If its folder is missing; if another store has it open, in any process; or if it is locked,
    /// read-only, corrupt, another program's or a later release's. The file is left as it was. If
    /// `path` is a URL, such as `sqlite:bank.db`, and no file has that very name.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    ///
    /// # Cancel safety
    ///
    /// The opening goes on in the background, and the file is then let go.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref().to_owned();
        let target = path.clone();
        url::refuse(&path).map_err(StoreError::new)?;
        let [writer, reader] = blocking(&path, move || open::sessions(&target)).await?;
        let share = |session| Arc::new(Mutex::new(Some(session)));
        Ok(Self { path, writer: share(writer), reader: share(reader) })
    }

    async fn query<T: Send + 'static>(
        &self,
        run: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut reader = self.reader.clone().lock_owned().await;
        blocking(&self.path, move || Ok(run(&mut session(&mut reader)?.connection)?)).await
    }

    async fn apply_each<T: Clone + Send + Sync + 'static>(
        &self,
        batch: &[T],
        apply: fn(&Connection, &T) -> rusqlite::Result<bool>,
    ) -> Result<Vec<bool>, StoreError> {
        let batch = batch.to_vec();
        self.transaction(move |connection| {
            batch.iter().map(|item| apply(connection, item)).collect()
        })
        .await
    }

    async fn transaction<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut writer = self.writer.clone().lock_owned().await;
        // SQLite restarts its log only at a moment when nobody reads it, which may never come.
        let wal_is_long = writer.as_ref().is_some_and(|writer| writer.wal_is_long);
        let paused_reader =
            if wal_is_long { Some(self.reader.clone().lock_owned().await) } else { None };
        blocking(&self.path, move || {
            let writer = session(&mut writer)?;
            if let Some(_paused) = paused_reader {
                open::empty_wal(&writer.connection)?;
            }
            let connection = &writer.connection;
            let outcome = transaction::immediate(connection, || write(connection))?;
            writer.measure_wal();
            Ok(outcome)
        })
        .await
    }
}

fn session(guard: &mut SessionGuard) -> Result<&mut Session, BoxError> {
    guard.as_mut().ok_or_else(|| "the store is closed".into())
}

async fn blocking<T: Send + 'static>(
    path: &Path,
    run: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Result<T, StoreError> {
    let outcome = run_blocking(run).await.unwrap_or_else(|lost| Err(lost.into()));
    outcome.map_err(|error| StoreError::new(format!("SQLite file {path:?}: {}", describe(&error))))
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.path).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn is_shared(&self) -> bool {
        false
    }

    async fn claim(&self, grains: &[GrainId], _: i64) -> Result<Vec<Option<Record>>, StoreError> {
        let grains = grains.to_vec();
        self.query(move |connection| {
            let snapshot = connection.transaction()?;
            grains.iter().map(|grain| queries::read(&snapshot, grain)).collect()
        })
        .await
    }

    async fn read(&self, grain: &GrainId) -> Result<Option<Record>, StoreError> {
        let grain = grain.clone();
        self.query(move |connection| queries::read(connection, &grain)).await
    }

    async fn write(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError> {
        self.apply_each(writes, queries::write).await
    }

    async fn keys(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, StoreError> {
        let (kind, after) = (kind.to_owned(), after.unwrap_or_default().to_vec());
        self.query(move |connection| queries::keys(connection, &kind, &after, limit)).await
    }

    async fn records(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Record)>, StoreError> {
        let (kind, after) = (kind.to_owned(), after.unwrap_or_default().to_vec());
        self.query(move |connection| queries::records(connection, &kind, &after, limit)).await
    }

    async fn reminders(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        let (grain, name) = (grain.clone(), name.map(str::to_owned));
        self.query(move |connection| queries::reminders(connection, &grain, name.as_deref())).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        let kinds = kinds.iter().map(|&kind| kind.to_owned()).collect();
        let partitions = partitions.iter().copied().collect();
        self.query(move |connection| {
            queries::next_reminders(&*connection.transaction()?, &kinds, &partitions, limit)
        })
        .await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Result<Vec<bool>, StoreError> {
        self.apply_each(changes, queries::change_reminder).await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        Some(self)
    }

    fn admin(&self) -> Option<&dyn AdminStore> {
        Some(self)
    }

    async fn close(&self) -> Result<(), StoreError> {
        let mut writer = self.writer.clone().lock_owned().await;
        let mut reader = self.reader.clone().lock_owned().await;
        blocking(&self.path, move || {
            // The last connection to close moves the log into the file.
            let sessions = [reader.take(), writer.take()];
            sessions.into_iter().flatten().try_for_each(Session::close)
        })
        .await
    }
}
