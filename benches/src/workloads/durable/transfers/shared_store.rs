//! Lets a workload read the store that its silo has. A SQLite file cannot be opened twice.

use std::sync::Arc;

use actors_grains::{
    Store, StoreError,
    store::{GrainId, Record, ReminderChange, ReminderRecord, Write, groups::GroupStore},
};

type Outcome<T> = Result<T, StoreError>;

pub(super) struct SharedStore(pub(super) Arc<dyn Store>);

#[async_trait::async_trait]
impl Store for SharedStore {
    fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Outcome<Vec<Option<Record>>> {
        self.0.claim(grains, revision).await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        self.0.read(grain).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        self.0.write(writes).await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        self.0.keys(kind, after, limit).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        self.0.reminders(grain, name).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        self.0.next_reminders(kinds, partitions, limit).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        self.0.change_reminders(changes).await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        self.0.groups()
    }

    async fn close(&self) -> Outcome<()> {
        self.0.close().await
    }
}
