//! The records of `Tally` grains, read and written without a silo.

use actors_grains::{
    Store,
    store::{GrainId, Record, Write},
};

use super::KEYS;

const BATCH: usize = 1000;

/// A count, and the revision under which it is stored.
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub(super) count: u64,
    revision: Option<i64>,
}

impl Row {
    /// The conditional write that stores `count`, and the row once it is made.
    pub(super) fn change_to(self, key: u64, count: u64) -> (Write, Self) {
        let revision = fastrand::i64(..);
        let record = Record::new(revision, 1, encode(count));
        (Write::new(id(key), self.revision, Some(record)), Self { count, revision: Some(revision) })
    }
}

fn encode(number: u64) -> Vec<u8> {
    rmp_serde::to_vec(&number).expect("a number encodes")
}

fn id(key: u64) -> GrainId {
    GrainId::new("tally", encode(key))
}

pub(super) async fn claim(store: &dyn Store, keys: &[u64]) -> Vec<Row> {
    let mut rows = Vec::with_capacity(keys.len());
    for batch in keys.chunks(BATCH) {
        let ids: Vec<_> = batch.iter().copied().map(id).collect();
        let records = store.claim(&ids, fastrand::i64(..)).await.expect("the store reads");
        rows.extend(records.into_iter().map(|record| {
            record.map_or_else(Row::default, |record| Row {
                count: rmp_serde::from_slice(record.data()).expect("a record is a count"),
                revision: Some(record.revision()),
            })
        }));
    }
    rows
}

pub(super) async fn claim_all(store: &dyn Store) -> Vec<Row> {
    claim(store, &Vec::from_iter(0..KEYS)).await
}

pub(super) async fn write(store: &dyn Store, writes: &[Write]) {
    let made = store.write(writes).await.expect("the store writes");
    assert!(made.into_iter().all(|made| made), "a write met another revision");
}

/// Gives every key a record with a count of zero.
pub(super) async fn reset(store: &dyn Store) {
    let rows = (0..).zip(claim_all(store).await);
    let writes: Vec<_> = rows.map(|(key, row)| row.change_to(key, 0).0).collect();
    for batch in writes.chunks(BATCH) {
        write(store, batch).await;
    }
}

pub(super) async fn sum(store: &dyn Store) -> u64 {
    claim_all(store).await.iter().map(|row| row.count).sum()
}
