//! Records of one `kind`, in the form that `Tally` grains give them, read and written without a silo.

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
    pub(super) fn change_to(self, kind: &str, key: u64, count: u64) -> (Write, Self) {
        let revision = fastrand::i64(..);
        let record = Record::new(revision, 1, encode(count));
        (
            Write::new(id(kind, key), self.revision, Some(record)),
            Self { count, revision: Some(revision) },
        )
    }
}

pub(super) fn encode(number: u64) -> Vec<u8> {
    rmp_serde::to_vec(&number).expect("a number encodes")
}

fn id(kind: &str, key: u64) -> GrainId {
    GrainId::new(kind, encode(key))
}

pub(super) async fn claim(store: &dyn Store, kind: &str, keys: &[u64]) -> Vec<Row> {
    let mut rows = Vec::with_capacity(keys.len());
    for batch in keys.chunks(BATCH) {
        let ids: Vec<_> = batch.iter().map(|&key| id(kind, key)).collect();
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

pub(super) async fn claim_all(store: &dyn Store, kind: &str) -> Vec<Row> {
    claim(store, kind, &Vec::from_iter(0..KEYS)).await
}

pub(super) async fn write(store: &dyn Store, writes: &[Write]) {
    let made = store.write(writes).await.expect("the store writes");
    assert!(made.into_iter().all(|made| made), "a write met another revision");
}

/// Gives every key a record with a count of zero.
pub(super) async fn reset(store: &dyn Store, kind: &str) {
    let rows = (0..).zip(claim_all(store, kind).await);
    let writes: Vec<_> = rows.map(|(key, row)| row.change_to(kind, key, 0).0).collect();
    for batch in writes.chunks(BATCH) {
        write(store, batch).await;
    }
}

pub(super) async fn sum(store: &dyn Store, kind: &str) -> u64 {
    claim_all(store, kind).await.iter().map(|row| row.count).sum()
}
