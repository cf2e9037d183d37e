//! The values that pass between a silo and a [`GroupStore`](super::GroupStore).
//!
//! `Debug` leaves out every body, answer, row and key of a row or receipt, since those may be secret.

use std::{collections::BTreeMap, sync::Arc};

use actors_core::__private::host::opaque_debug;

use crate::{codec::LARGEST_KEY, store::GrainId};

/// What is committed whole or not at all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Group {
    /// One for each grain that takes part. A stateless worker's group has none.
    pub changes: Vec<Change>,
    /// The messages to store. Those that are not delayed get rising ids, in this order.
    pub sends: Vec<NewMessage>,
}

/// One grain's part of a [`Group`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Change {
    /// Whose change it is.
    pub grain: GrainId,
    /// What must be stored for the grain.
    pub expected: Expected,
    /// The new revision. If the grain has a record afterwards, that gets it, and a fence that was expected
    /// is removed. Otherwise the grain's fence gets it, and is created if need be.
    pub revision: i64,
    /// When such a fence may be purged.
    pub fence_expires: i64,
    /// What becomes of the record.
    pub record: RecordChange,
    /// The ids of messages to remove from the grain's inbox. Each must be there.
    pub consumed: Vec<i64>,
    /// Receipts to store, by their keys of 1 to 1024 bytes. Each replaces any with its key.
    pub receipts: BTreeMap<Vec<u8>, Receipt>,
    /// If this is set, no receipt that would be replaced may expire after it.
    pub receipts_expired_by: Option<i64>,
    /// Whether all of the grain's tables are cleared, before `tables` applies.
    pub clears_tables: bool,
    /// By the table's name: 1 to 128 bytes, with no control characters.
    pub tables: BTreeMap<String, TableChange>,
}

/// The condition of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// The grain has a record with this revision.
    Record(i64),
    /// It has no record, and a fence with this revision.
    Fence(i64),
    /// It has no record, and any fence or none.
    NoRecord,
}

/// What a [`Change`] does to its grain's record.
#[derive(Clone, Default)]
pub enum RecordChange {
    /// Leaves its schema version and data as they are. If there is no record, none is created.
    #[default]
    Keep,
    /// Writes this schema version and data.
    Put(u32, Arc<[u8]>),
    /// Removes it.
    Delete,
}

/// A message that a [`Group`] sends.
#[derive(Clone)]
#[non_exhaustive]
pub struct NewMessage {
    /// Its receiver.
    pub to: GrainId,
    /// When it was sent or, if it is delayed, when it is due.
    pub time: i64,
    /// Whether it stays out of the inbox until [`move_due`](super::GroupStore::move_due) takes it there.
    pub is_delayed: bool,
    /// Its handler, arguments and sender.
    pub body: Arc<[u8]>,
}

/// A message in an inbox.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageRecord {
    /// The store's number for it, which no other message ever gets. It is above the id of every message that
    /// was durable before its commit began.
    pub id: i64,
    /// As in [`NewMessage`].
    pub time: i64,
    /// As in [`NewMessage`].
    pub body: Arc<[u8]>,
}

/// The stored answer to a call with an idempotency key.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// When it may be purged.
    pub expires: i64,
    /// A hash of the call, and the answer.
    pub data: Arc<[u8]>,
}

/// What a [`Change`] does to one table.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct TableChange {
    /// Whether the table is cleared, before `rows` applies. That must take no longer for a large table, so
    /// leave its rows for [`purge`](super::GroupStore::purge).
    pub is_cleared: bool,
    /// The rows to write, or with `None` to remove, by their *sort keys* of 1 to 1024 bytes.
    pub rows: BTreeMap<Vec<u8>, Option<Row>>,
}

/// A row of a table.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// Its key in MessagePack.
    pub key: Arc<[u8]>,
    /// The schema version of its value.
    pub version: u32,
    /// Its value in MessagePack.
    pub data: Arc<[u8]>,
}

/// Rows to read from one table. Sort keys are compared by their bytes.
#[derive(Clone)]
#[non_exhaustive]
pub struct RowRange {
    /// Whose table it is.
    pub grain: GrainId,
    /// The table's name.
    pub table: Arc<str>,
    /// The lowest sort key to read.
    pub start: Vec<u8>,
    /// Only sort keys below this are read.
    pub end: Vec<u8>,
    /// Whether the highest comes first.
    pub is_reversed: bool,
    /// The most rows to read, from that side.
    pub limit: usize,
}

impl Group {
    /// Creates a group.
    pub fn new(changes: Vec<Change>, sends: Vec<NewMessage>) -> Self {
        Self { changes, sends }
    }

    /// About how many bytes it takes to write.
    pub(crate) fn size(&self) -> usize {
        let sends = self.sends.iter().map(NewMessage::size);
        sends.chain(self.changes.iter().map(Change::size)).sum()
    }
}

/// The most bytes in the name of a grain type or a table.
const LONGEST_NAME: usize = 128;

/// Whether a grain type or a table may have this name.
pub(crate) fn is_valid_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control)
}

/// What a message, receipt or row is taken to cost besides its bytes.
const ITEM_BYTES: usize = 64;

impl Change {
    /// Creates a change that only replaces the revision, with a fence that never expires.
    pub fn new(grain: GrainId, expected: Expected, revision: i64) -> Self {
        let (record, consumed, receipts, clears_tables, tables) = Default::default();
        let fence_expires = i64::MAX;
        Self {
            grain,
            expected,
            revision,
            fence_expires,
            record,
            consumed,
            receipts,
            receipts_expired_by: None,
            clears_tables,
            tables,
        }
    }

    /// Whether the grain has a record once this is made.
    pub fn leaves_record(&self) -> bool {
        match self.record {
            RecordChange::Keep => matches!(self.expected, Expected::Record(_)),
            RecordChange::Put(..) => true,
            RecordChange::Delete => false,
        }
    }

    /// What the grain's next change expects, once this is made.
    pub(crate) fn leaves(&self) -> Expected {
        (if self.leaves_record() { Expected::Record } else { Expected::Fence })(self.revision)
    }

    /// Adds the grain's next change, which must consume nothing and have no receipts.
    pub(crate) fn append(&mut self, later: Self) {
        (self.revision, self.fence_expires) = (later.revision, later.fence_expires);
        if !matches!(later.record, RecordChange::Keep) {
            self.record = later.record;
        }
        if later.clears_tables {
            (self.clears_tables, self.tables) = (true, BTreeMap::new());
        }
        for (name, later) in later.tables {
            match self.tables.entry(name).or_default() {
                table if later.is_cleared => *table = later,
                table => table.rows.extend(later.rows),
            }
        }
    }

    fn size(&self) -> usize {
        let receipts = self.receipts.iter().map(|(key, receipt)| receipt.size(key));
        let rows = self.tables.values().flat_map(|table| &table.rows);
        let rows = rows.map(|(sort_key, row)| Row::size(row.as_ref(), sort_key));
        self.record.put().map_or(0, |(_, data)| data.len()) + receipts.chain(rows).sum::<usize>()
    }
}

impl RecordChange {
    pub(crate) fn put(&self) -> Option<(u32, &Arc<[u8]>)> {
        match self {
            Self::Put(version, data) => Some((*version, data)),
            Self::Keep | Self::Delete => None,
        }
    }
}

impl NewMessage {
    /// Creates a message that is not delayed.
    pub fn new(to: GrainId, time: i64, body: impl Into<Arc<[u8]>>) -> Self {
        Self { to, time, is_delayed: false, body: body.into() }
    }

    pub(crate) fn size(&self) -> usize {
        ITEM_BYTES + self.to.key().len() + self.body.len()
    }
}

impl MessageRecord {
    /// Creates a message as it is stored.
    pub fn new(id: i64, time: i64, body: impl Into<Arc<[u8]>>) -> Self {
        Self { id, time, body: body.into() }
    }
}

impl Receipt {
    /// Creates a receipt.
    pub fn new(expires: i64, data: impl Into<Arc<[u8]>>) -> Self {
        Self { expires, data: data.into() }
    }

    pub(crate) fn size(&self, key: &[u8]) -> usize {
        ITEM_BYTES + key.len() + self.data.len()
    }
}

impl Row {
    /// Creates a row.
    pub fn new(key: impl Into<Arc<[u8]>>, version: u32, data: impl Into<Arc<[u8]>>) -> Self {
        Self { key: key.into(), version, data: data.into() }
    }

    /// `None` is a removal.
    pub(crate) fn size(row: Option<&Self>, sort_key: &[u8]) -> usize {
        ITEM_BYTES + sort_key.len() + row.map_or(0, |row| row.key.len() + row.data.len())
    }
}

impl RowRange {
    /// Creates a range that is read from its lowest sort key.
    pub fn new(
        grain: GrainId,
        table: impl Into<Arc<str>>,
        sort_keys: std::ops::Range<Vec<u8>>,
        limit: usize,
    ) -> Self {
        let std::ops::Range { start, end } = sort_keys;
        Self { grain, table: table.into(), start, end, is_reversed: false, limit }
    }

    /// All of the rows above a sort key.
    pub(crate) fn after(
        grain: GrainId,
        table: Arc<str>,
        last: Option<&[u8]>,
        limit: usize,
    ) -> Self {
        let start = last.map_or_else(Vec::new, |last| [last, &[0]].concat());
        Self::new(grain, table, start..vec![u8::MAX; LARGEST_KEY + 1], limit)
    }
}

opaque_debug!(Change);
opaque_debug!(RecordChange);
opaque_debug!(NewMessage);
opaque_debug!(MessageRecord);
opaque_debug!(Receipt);
opaque_debug!(TableChange);
opaque_debug!(Row);
opaque_debug!(RowRange);
