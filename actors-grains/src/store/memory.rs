//! A store that lives and dies with the process.

mod admin;
mod groups;

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    ops::Bound,
    sync::Arc,
};

use actors_core::__private::host::Mutex;
use async_trait::async_trait;

use super::{
    GrainId, Record, ReminderChange, ReminderRecord, Store, StoreError, Write, admin::AdminStore,
    groups::GroupStore, page::take_page,
};

/// Keeps everything in memory, for tests.
///
/// Clones share their data, which outlasts [`close`](Store::close), so a test can shut a silo down
/// and start another on a clone.
///
/// ```
/// let store = actors_grains::MemoryStore::new();
/// let for_the_next_silo = store.clone();
/// ```
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    records: BTreeMap<GrainId, Record>,
    reminders: BTreeMap<(GrainId, String), ReminderRecord>,
    by_wake: BTreeSet<(i64, (GrainId, String))>,
    groups: groups::Tables,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

actors_core::__private::host::opaque_debug!(MemoryStore);

impl Tables {
    fn claim(&mut self, grain: &GrainId, revision: i64) -> Option<Record> {
        let Some(record) = self.records.get_mut(grain) else {
            self.groups.remove_fence(grain);
            return None;
        };
        *record = record.clone().with_revision(revision);
        Some(record.clone())
    }

    fn records_after(
        &self,
        kind: &str,
        after: Option<&[u8]>,
    ) -> impl Iterator<Item = (Vec<u8>, Record)> {
        let start = Bound::Excluded(GrainId::new(kind, after.unwrap_or_default()));
        let records = self.records.range((start, Bound::Unbounded));
        let of_kind = records.take_while(move |(grain, _)| grain.kind() == kind);
        of_kind.map(|(grain, record)| (grain.key().to_vec(), record.clone()))
    }

    fn write(&mut self, write: &Write) -> bool {
        if self.records.get(write.grain()).map(Record::revision) != write.expected() {
            return false;
        }
        match write.record() {
            Some(record) => self.records.insert(write.grain().clone(), record.clone()),
            None => self.records.remove(write.grain()),
        };
        true
    }

    fn change(&mut self, change: &ReminderChange) -> bool {
        let id = (change.grain().clone(), change.name().to_owned());
        let stored = self.reminders.get(&id).map(ReminderRecord::revision);
        if change.expected().is_some() && change.expected() != stored {
            return false;
        }
        if let Some(old) = self.reminders.remove(&id) {
            self.by_wake.remove(&(old.wake(), id.clone()));
        }
        let Some(new) = change.record() else { return stored.is_some() };
        self.by_wake.insert((new.wake(), id.clone()));
        self.reminders.insert(id, new.clone());
        true
    }
}

fn page<T>(items: impl Iterator<Item = T>, limit: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let Ok(page) = take_page(items.map(Ok::<_, Infallible>), limit, size);
    page
}

#[async_trait]
impl Store for MemoryStore {
    fn is_shared(&self) -> bool {
        false
    }

    // It replaces revisions as a shared store does, since two silos can hold clones.
    async fn claim(
        &self,
        grains: &[GrainId],
        revision: i64,
    ) -> Result<Vec<Option<Record>>, StoreError> {
        let mut tables = self.0.lock();
        Ok(grains.iter().map(|grain| tables.claim(grain, revision)).collect())
    }

    async fn read(&self, grain: &GrainId) -> Result<Option<Record>, StoreError> {
        Ok(self.0.lock().records.get(grain).cloned())
    }

    async fn write(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError> {
        let mut tables = self.0.lock();
        Ok(writes.iter().map(|write| tables.write(write)).collect())
    }

    async fn keys(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, StoreError> {
        Ok(self.0.lock().records_after(kind, after).take(limit).map(|(key, _)| key).collect())
    }

    async fn records(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Record)>, StoreError> {
        let tables = self.0.lock();
        Ok(page(tables.records_after(kind, after), limit, |(_, record)| record.data().len()))
    }

    async fn reminders(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        let tables = self.0.lock();
        let from = tables.reminders.range((grain.clone(), name.unwrap_or_default().to_owned())..);
        let wanted = |found: &&ReminderRecord| {
            found.grain() == grain && name.is_none_or(|name| found.name() == name)
        };
        Ok(from.map(|(_, reminder)| reminder).take_while(wanted).cloned().collect())
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        let tables = self.0.lock();
        let wanted = tables.by_wake.iter().filter(|(_, (grain, _))| {
            kinds.contains(&grain.kind()) && partitions.contains(&grain.partition())
        });
        Ok(wanted.take(limit).map(|(_, id)| tables.reminders[id].clone()).collect())
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Result<Vec<bool>, StoreError> {
        let mut tables = self.0.lock();
        Ok(changes.iter().map(|change| tables.change(change)).collect())
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        Some(self)
    }

    fn admin(&self) -> Option<&dyn AdminStore> {
        Some(self)
    }

    async fn close(&self) -> Result<(), StoreError> {
        Ok(())
    }
}
