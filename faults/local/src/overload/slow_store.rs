//! SQLite behind a device that takes a fixed time for each row, one batch after another.

use std::{sync::Mutex, time::Duration};

use actors_grains::{
    SqliteStore, Store, StoreError,
    store::{GrainId, Record, ReminderChange, ReminderRecord, Write},
};
use async_trait::async_trait;
use tokio::time::{Instant, sleep_until};

/// A full batch then takes a second, so whether it ends in one window or the next matters little.
const PER_WRITE: Duration = Duration::from_millis(1);
const PER_LOAD: Duration = Duration::from_micros(250);

type Outcome<T> = Result<T, StoreError>;

pub(super) struct SlowStore {
    file: SqliteStore,
    is_shared: bool,
    busy_until: Mutex<Instant>,
}

impl SlowStore {
    /// A cluster of one silo may be told that it `is_shared`.
    pub(super) fn new(file: SqliteStore, is_shared: bool) -> Self {
        Self { file, is_shared, busy_until: Mutex::new(Instant::now()) }
    }

    async fn slowly<T>(&self, time: Duration, call: impl Future<Output = T>) -> T {
        let end = {
            let mut busy_until = self.busy_until.lock().unwrap();
            *busy_until = Instant::now().max(*busy_until) + time;
            *busy_until
        };
        tokio::join!(call, sleep_until(end)).0
    }
}

#[async_trait]
impl Store for SlowStore {
    fn is_shared(&self) -> bool {
        self.is_shared
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Outcome<Vec<Option<Record>>> {
        self.slowly(PER_LOAD * grains.len() as u32, self.file.claim(grains, revision)).await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        self.slowly(PER_LOAD, self.file.read(grain)).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        self.slowly(PER_WRITE * writes.len() as u32, self.file.write(writes)).await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        self.file.keys(kind, after, limit).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        self.file.reminders(grain, name).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        self.file.next_reminders(kinds, partitions, limit).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        self.file.change_reminders(changes).await
    }

    async fn close(&self) -> Outcome<()> {
        self.file.close().await
    }
}
