//! A transaction's group, or one grain's part of it, as it travels. The names are part of the wire format.
//!
//! It can say only what a transaction does: each change expects a revision, and none consumes a message or has a
//! receipt. What is read is checked, since a value that a store refuses would fail all of its batch.

use actors_core::__private::host::CallError;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::{
    codec::LARGEST_KEY,
    error::codec_error,
    lock::MOST_GRAINS,
    store::{
        GrainId,
        groups::{
            Change, Expected, Group, NewMessage, RecordChange, Row, TableChange, is_valid_name,
        },
    },
};

#[derive(Serialize, Deserialize)]
pub(crate) struct WireGroup<'a> {
    /// In the order of their grains.
    #[serde(borrow)]
    changes: Vec<WireChange<'a>>,
    sends: Vec<WireMessage<'a>>,
}

/// A type's name and a key.
type WireGrain<'a> = (&'a str, &'a Bytes);
/// A sort key, with the row's key, version and data unless it is removed.
type WireRow<'a> = (&'a Bytes, Option<(&'a Bytes, u32, &'a Bytes)>);

#[derive(Serialize, Deserialize)]
struct WireChange<'a> {
    #[serde(borrow)]
    grain: WireGrain<'a>,
    /// Whether `expected` is the revision of a record, and not of a fence.
    has_record: bool,
    expected: i64,
    revision: i64,
    fence_expires: i64,
    /// The version and data to write.
    put: Option<(u32, &'a Bytes)>,
    deletes: bool,
    clears_tables: bool,
    tables: Vec<WireTable<'a>>,
}

#[derive(Serialize, Deserialize)]
struct WireTable<'a> {
    name: &'a str,
    is_cleared: bool,
    rows: Vec<WireRow<'a>>,
}

#[derive(Serialize, Deserialize)]
struct WireMessage<'a> {
    #[serde(borrow)]
    to: WireGrain<'a>,
    time: i64,
    is_delayed: bool,
    body: &'a Bytes,
}

fn wire_grain(grain: &GrainId) -> WireGrain<'_> {
    (grain.kind(), Bytes::new(grain.key()))
}

fn is_valid_key(key: &[u8]) -> bool {
    (1..=LARGEST_KEY).contains(&key.len())
}

fn read_grain((kind, key): WireGrain<'_>) -> Option<GrainId> {
    (is_valid_name(kind) && is_valid_key(key)).then(|| GrainId::new(kind, &key[..]))
}

impl<'a> WireGroup<'a> {
    pub(crate) fn of(group: &'a Group) -> Self {
        let message = |message: &'a NewMessage| WireMessage {
            to: wire_grain(&message.to),
            time: message.time,
            is_delayed: message.is_delayed,
            body: Bytes::new(&message.body),
        };
        let changes = group.changes.iter().map(WireChange::of).collect();
        Self { changes, sends: group.sends.iter().map(message).collect() }
    }

    pub(crate) fn into_group(self) -> Result<Group, CallError> {
        self.read().ok_or_else(|| codec_error("the changes of the transaction are malformed"))
    }

    fn read(self) -> Option<Group> {
        let message = |WireMessage { to, time, is_delayed, body }| {
            let message = NewMessage::new(read_grain(to)?, time, &body[..]);
            (time >= 0).then_some(NewMessage { is_delayed, ..message })
        };
        let changes: Vec<_> =
            self.changes.into_iter().map(WireChange::read).collect::<Option<_>>()?;
        let sends = self.sends.into_iter().map(message).collect::<Option<_>>()?;
        let is_valid = (1..=MOST_GRAINS).contains(&changes.len())
            && changes.is_sorted_by(|a, b| a.grain < b.grain);
        is_valid.then(|| Group::new(changes, sends))
    }
}

impl<'a> WireChange<'a> {
    fn of(change: &'a Change) -> Self {
        let (Expected::Record(expected) | Expected::Fence(expected)) = change.expected else {
            unreachable!("a grain is fenced before it is locked")
        };
        Self {
            grain: wire_grain(&change.grain),
            has_record: matches!(change.expected, Expected::Record(_)),
            expected,
            revision: change.revision,
            fence_expires: change.fence_expires,
            put: change.record.put().map(|(version, data)| (version, Bytes::new(data))),
            deletes: matches!(change.record, RecordChange::Delete),
            clears_tables: change.clears_tables,
            tables: change.tables.iter().map(WireTable::of).collect(),
        }
    }

    fn read(self) -> Option<Change> {
        let expected = if self.has_record { Expected::Record } else { Expected::Fence };
        let record = match self.put {
            Some((version, data)) => RecordChange::Put(version, data[..].into()),
            None if self.deletes => RecordChange::Delete,
            None => RecordChange::Keep,
        };
        Some(Change {
            record,
            fence_expires: Some(self.fence_expires).filter(|time| *time >= 0)?,
            clears_tables: self.clears_tables,
            tables: self.tables.into_iter().map(WireTable::read).collect::<Option<_>>()?,
            ..Change::new(read_grain(self.grain)?, expected(self.expected), self.revision)
        })
    }
}

impl<'a> WireTable<'a> {
    fn of((name, table): (&'a String, &'a TableChange)) -> Self {
        let parts = |row: &'a Row| (Bytes::new(&row.key), row.version, Bytes::new(&row.data));
        let rows = table.rows.iter().map(|(key, row)| (Bytes::new(key), row.as_ref().map(parts)));
        Self { name, is_cleared: table.is_cleared, rows: rows.collect() }
    }

    fn read(self) -> Option<(String, TableChange)> {
        let row = |(sort_key, row): WireRow<'_>| {
            let row = row.map(|(key, version, data)| Row::new(&key[..], version, &data[..]));
            is_valid_key(sort_key).then(|| (sort_key.to_vec(), row))
        };
        let rows = self.rows.into_iter().map(row).collect::<Option<_>>()?;
        let table = TableChange { is_cleared: self.is_cleared, rows };
        is_valid_name(self.name).then(|| (self.name.to_owned(), table))
    }
}
