//! A store whose commits can be held at the gate, just before and just after they are made.

use actors_faults_transactions::gate::{self, GATED, Step};
use actors_grains::{
    PostgresStore, Store, StoreError,
    store::{
        GrainId, Record, ReminderChange, ReminderRecord, Write,
        groups::{Group, GroupStore, MessageRecord, Receipt, RecordChange, Row, RowRange},
    },
};
use async_trait::async_trait;

type Outcome<T> = Result<T, StoreError>;

pub(crate) struct GatedStore(pub(crate) PostgresStore);

/// The id that the group adds to a state, if that is of an operation which stops at the gate.
fn gated_id(group: &Group) -> Option<u64> {
    group.changes.iter().filter(|_| group.changes.len() > 1).find_map(|change| {
        let RecordChange::Put(_, data) = &change.record else { return None };
        rmp_serde::from_slice::<Vec<u64>>(data).ok()?.pop().filter(|id| *id >= GATED)
    })
}

#[async_trait]
impl GroupStore for GatedStore {
    async fn commit(&self, groups: &[Group]) -> Outcome<Vec<bool>> {
        let id = groups.iter().find_map(gated_id).unwrap_or_default();
        gate::pass(Step::Committing, id).await;
        let made = self.0.commit(groups).await;
        gate::pass(Step::Committed, id).await;
        made
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Outcome<Vec<Vec<MessageRecord>>> {
        self.0.messages(grains, except, limit).await
    }

    async fn inboxes(&self, after: Option<&GrainId>, limit: usize) -> Outcome<Vec<(GrainId, i64)>> {
        self.0.inboxes(after, limit).await
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Outcome<bool> {
        self.0.discard(grain, id).await
    }

    async fn move_due(&self, now: i64, limit: usize) -> Outcome<(Vec<GrainId>, Option<i64>)> {
        self.0.move_due(now, limit).await
    }

    async fn receipts(&self, keys: &[(GrainId, Vec<u8>)]) -> Outcome<Vec<Option<Receipt>>> {
        self.0.receipts(keys).await
    }

    async fn receipt_keys(&self, grains: &[GrainId], limit: usize) -> Outcome<Vec<Vec<Vec<u8>>>> {
        self.0.receipt_keys(grains, limit).await
    }

    async fn rows(&self, ranges: &[RowRange]) -> Outcome<Vec<Vec<(Vec<u8>, Row)>>> {
        self.0.rows(ranges).await
    }

    async fn purge(&self, now: i64, limit: usize) -> Outcome<Option<i64>> {
        self.0.purge(now, limit).await
    }
}

#[async_trait]
impl Store for GatedStore {
    fn is_shared(&self) -> bool {
        true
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
        Some(self)
    }

    async fn close(&self) -> Outcome<()> {
        self.0.close().await
    }
}
