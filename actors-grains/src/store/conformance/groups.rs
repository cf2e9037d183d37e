//! What the checks of a [`GroupStore`] share.

pub(super) mod admin;
pub(super) mod conditions;
pub(super) mod messages;
pub(super) mod races;
pub(super) mod receipts;
pub(super) mod rows;

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use super::{FULL_BATCH, Must, Run};
use crate::store::{
    GrainId, Record, StoreError,
    groups::{
        Change, Expected, Group, GroupStore, MessageRecord, NewMessage, Receipt, RecordChange, Row,
        RowRange,
    },
};

/// The latest time that is given to `move_due` or `purge`: in 1970, so that no other data is due.
const END: i64 = 1000;
/// So that cleaning up ends even if a store never runs out of things to remove.
const MOST_ROUNDS: usize = 10_000;
const TABLE: &str = "table";

/// The grains that groups have named, with the keys of their receipts. A store cannot list these.
pub(super) type Touched = BTreeMap<GrainId, BTreeSet<Vec<u8>>>;

fn change(grain: &GrainId, expected: Expected, revision: i64) -> Change {
    Change::new(grain.clone(), expected, revision)
}

fn alone(change: Change) -> Group {
    Group::new(vec![change], Vec::new())
}

fn put(number: i64) -> RecordChange {
    RecordChange::Put(1, number.to_be_bytes().into())
}

fn row(number: i64) -> Row {
    Row::new(number.to_le_bytes(), 1, number.to_be_bytes())
}

fn message(to: &GrainId, number: i64) -> NewMessage {
    NewMessage::new(to.clone(), number, number.to_be_bytes())
}

fn delayed(to: &GrainId, time: i64) -> NewMessage {
    NewMessage { is_delayed: true, ..message(to, time) }
}

fn whole_table(grain: &GrainId, name: &str) -> RowRange {
    RowRange::new(grain.clone(), name, Vec::new()..vec![0xff; 1025], usize::MAX)
}

/// A change that writes `number` as the revision, the state, a receipt and a row.
fn full_change(grain: &GrainId, expected: Expected, number: i64) -> Change {
    let mut change = Change { record: put(number), ..change(grain, expected, number) };
    change.receipts.insert(vec![1], Receipt::new(END, number.to_be_bytes()));
    change.tables.entry(TABLE.into()).or_default().rows.insert(vec![1], Some(row(number)));
    change
}

/// All that can be read of a grain, if it has only such receipts and tables as [`full_change`] writes.
#[derive(Clone, Debug, Default, PartialEq)]
struct Contents {
    record: Option<Record>,
    receipt: Option<Receipt>,
    rows: Vec<(Vec<u8>, Row)>,
    /// Each message's time.
    inbox: Vec<i64>,
}

impl Contents {
    /// What a [`full_change`] leaves.
    fn full(number: i64, inbox: &[i64]) -> Self {
        Self {
            record: Some(Record::new(number, 1, number.to_be_bytes())),
            receipt: Some(Receipt::new(END, number.to_be_bytes())),
            rows: vec![(vec![1], row(number))],
            inbox: inbox.to_vec(),
        }
    }
}

#[track_caller]
fn only<T>(results: Result<Vec<T>, StoreError>) -> T {
    let mut results = results.must();
    assert_eq!(results.len(), 1, "a batch must give one result for each item");
    results.remove(0)
}

impl Run<'_> {
    fn groups(&self) -> &dyn GroupStore {
        self.store.groups().expect("the answer of `groups` must not change")
    }

    async fn commit_all(&self, groups: &[Group]) -> Vec<bool> {
        for group in groups {
            let mut touched = self.touched.lock();
            for change in &group.changes {
                let keys = touched.entry(change.grain.clone()).or_default();
                keys.extend(change.receipts.keys().cloned());
            }
            for message in &group.sends {
                touched.entry(message.to.clone()).or_default();
            }
        }
        let made = self.groups().commit(groups).await.must();
        assert_eq!(made.len(), groups.len(), "`commit` must give one result for each group");
        made
    }

    async fn commit(&self, group: Group) -> bool {
        self.commit_all(&[group]).await[0]
    }

    async fn make(&self, change: Change) {
        assert!(self.commit(alone(change)).await, "a group whose conditions hold must be made");
    }

    async fn send(&self, sends: Vec<NewMessage>) {
        assert!(self.commit(Group::new(Vec::new(), sends)).await, "sends alone must be made");
    }

    /// Leaves a fence that it finds with an expiry of never.
    async fn has_fence(&self, grain: &GrainId, revision: i64) -> bool {
        self.commit(alone(change(grain, Expected::Fence(revision), revision))).await
    }

    async fn inbox(&self, grain: &GrainId) -> Vec<MessageRecord> {
        only(self.groups().messages(slice::from_ref(grain), &[], usize::MAX).await)
    }

    async fn times(&self, grain: &GrainId) -> Vec<i64> {
        self.inbox(grain).await.iter().map(|message| message.time).collect()
    }

    async fn receipt(&self, grain: &GrainId, key: &[u8]) -> Option<Receipt> {
        only(self.groups().receipts(&[(grain.clone(), key.to_vec())]).await)
    }

    async fn rows(&self, range: RowRange) -> Vec<(Vec<u8>, Row)> {
        only(self.groups().rows(&[range]).await)
    }

    async fn contents(&self, grain: &GrainId) -> Contents {
        Contents {
            record: self.store.read(grain).await.must(),
            receipt: self.receipt(grain, &[1]).await,
            rows: self.rows(whole_table(grain, TABLE)).await,
            inbox: self.times(grain).await,
        }
    }

    /// Gives the last answer of `purge`.
    async fn purge_all(&self, now: i64) -> Result<Option<i64>, StoreError> {
        for _ in 0..MOST_ROUNDS {
            let next = self.groups().purge(now, FULL_BATCH).await?;
            if next.is_none_or(|next| next > now) {
                return Ok(next);
            }
        }
        Err(StoreError::new("`purge` never runs out of things to remove"))
    }

    /// Run it once the records are gone.
    pub(super) async fn clean_up_groups(&self) -> Result<(), StoreError> {
        let touched = Vec::from_iter(std::mem::take(&mut *self.touched.lock()));
        if touched.is_empty() {
            return Ok(());
        }
        let store = self.groups();
        store.move_due(END, 2 * FULL_BATCH).await?;
        for batch in touched.chunks(FULL_BATCH) {
            let grains = Vec::from_iter(batch.iter().map(|(grain, _)| grain.clone()));
            for _ in 0..MOST_ROUNDS {
                let inboxes = store.messages(&grains, &[], FULL_BATCH).await?;
                let removals = batch.iter().zip(&inboxes).map(|((grain, keys), inbox)| {
                    alone(Change {
                        fence_expires: 0,
                        consumed: inbox.iter().map(|message| message.id).collect(),
                        receipts: keys
                            .iter()
                            .map(|key| (key.clone(), Receipt::new(0, [])))
                            .collect(),
                        clears_tables: true,
                        ..change(grain, Expected::NoRecord, 0)
                    })
                });
                let made = store.commit(&Vec::from_iter(removals)).await?;
                if inboxes.iter().all(Vec::is_empty) || made.contains(&false) {
                    break;
                }
            }
        }
        self.purge_all(END).await.map(drop)
    }
}
