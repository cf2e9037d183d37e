//! The values that pass between a silo and its store.

use std::{fmt, sync::Arc};

/// How many [partitions](GrainId::partition) there are. Stored data depends on it, so it never changes.
pub const PARTITIONS: u16 = 1024;

/// Names one grain in a store, by its type and its encoded key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GrainId {
    kind: Arc<str>,
    key: Arc<[u8]>,
}

impl GrainId {
    /// Creates an id from the name of a grain type and an encoded key.
    pub fn new(kind: impl Into<Arc<str>>, key: impl Into<Arc<[u8]>>) -> Self {
        Self { kind: kind.into(), key: key.into() }
    }

    /// The name of the grain's type, from `#[grain(name = ..)]`: 1 to 128 bytes, with no control
    /// characters.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The key in MessagePack: 1 to 1024 bytes of any value.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// The grain's partition. A cluster divides its work among its silos by this number.
    ///
    /// It is the CRC-32 (IEEE) of the type's name, a zero byte and the key, modulo [`PARTITIONS`].
    pub fn partition(&self) -> u16 {
        let mut crc = crc32fast::Hasher::new();
        for part in [self.kind.as_bytes(), &[0], &self.key] {
            crc.update(part);
        }
        (crc.finalize() % u32::from(PARTITIONS)) as u16
    }
}

/// A grain's stored state.
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    revision: i64,
    version: u32,
    data: Arc<[u8]>,
}

impl Record {
    /// Creates a record from its revision, schema version and encoded state.
    pub fn new(revision: i64, version: u32, data: impl Into<Arc<[u8]>>) -> Self {
        Self { revision, version, data: data.into() }
    }

    pub(super) fn with_revision(self, revision: i64) -> Self {
        Self { revision, ..self }
    }

    /// Tells this write of the record from every other, for conditional writes.
    ///
    /// Every write replaces it, as does every claim in a shared store. It is random and not a counter,
    /// so a record that was deleted and written again never matches an old one.
    pub fn revision(&self) -> i64 {
        self.revision
    }

    /// The state's `#[state(version = ..)]`.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The state in MessagePack: at most 16 MiB.
    pub fn data(&self) -> &[u8] {
        &self.data
    }
}

/// Leaves out the data, which may be secret.
impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { revision, version, data } = self;
        write!(f, "Record(revision {revision}, version {version}, {} bytes)", data.len())
    }
}

/// A conditional change to one grain's record.
#[derive(Clone, Debug)]
pub struct Write {
    grain: GrainId,
    expected: Option<i64>,
    record: Option<Record>,
}

impl Write {
    /// Creates a write that replaces the revision `expected` of a grain's record with `record`.
    pub fn new(grain: GrainId, expected: Option<i64>, record: Option<Record>) -> Self {
        Self { grain, expected, record }
    }

    /// Whose record it is.
    pub fn grain(&self) -> &GrainId {
        &self.grain
    }

    /// The revision that must be stored, or `None` if there must be no record.
    pub fn expected(&self) -> Option<i64> {
        self.expected
    }

    /// The new record, or `None` to delete it.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }
}

/// A stored reminder. Times are in milliseconds since the Unix epoch, and are never negative.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReminderRecord {
    grain: GrainId,
    name: String,
    revision: i64,
    due: i64,
    wake: i64,
    period: Option<i64>,
}

impl ReminderRecord {
    /// Creates a reminder that fires once, at `due`.
    pub fn new(grain: GrainId, name: impl Into<String>, revision: i64, due: i64) -> Self {
        Self { grain, name: name.into(), revision, due, wake: due, period: None }
    }

    /// Sets [`wake`](Self::wake).
    #[must_use]
    pub fn with_wake(self, wake: i64) -> Self {
        Self { wake, ..self }
    }

    /// Sets [`period`](Self::period).
    #[must_use]
    pub fn with_period(self, period: Option<i64>) -> Self {
        Self { period, ..self }
    }

    /// Whose reminder it is.
    pub fn grain(&self) -> &GrainId {
        &self.grain
    }

    /// The reminder's name: 0 to 256 bytes of any text, which may include NUL.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A random number that every change replaces.
    pub fn revision(&self) -> i64 {
        self.revision
    }

    /// When the next tick is due.
    pub fn due(&self) -> i64 {
        self.due
    }

    /// When to try that tick. It equals `due`, unless the tick has failed and waits for a retry.
    pub fn wake(&self) -> i64 {
        self.wake
    }

    /// The milliseconds between two ticks, if it repeats.
    pub fn period(&self) -> Option<i64> {
        self.period
    }
}

/// A change to one reminder.
#[derive(Clone, Debug)]
pub struct ReminderChange {
    grain: GrainId,
    name: String,
    expected: Option<i64>,
    record: Option<ReminderRecord>,
}

impl ReminderChange {
    /// Stores a reminder, in place of any of that grain and name.
    pub fn put(record: ReminderRecord) -> Self {
        let (grain, name) = (record.grain.clone(), record.name.clone());
        Self { grain, name, expected: None, record: Some(record) }
    }

    /// Removes a reminder. It counts as made only if there was one.
    pub fn remove(grain: GrainId, name: impl Into<String>) -> Self {
        Self { grain, name: name.into(), expected: None, record: None }
    }

    /// Sets [`expected`](Self::expected).
    #[must_use]
    pub fn if_revision(self, revision: i64) -> Self {
        Self { expected: Some(revision), ..self }
    }

    /// Whose reminder it is.
    pub fn grain(&self) -> &GrainId {
        &self.grain
    }

    /// The reminder's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The revision that must be stored, or `None` for a change with no condition.
    pub fn expected(&self) -> Option<i64> {
        self.expected
    }

    /// The new reminder, or `None` to remove it.
    pub fn record(&self) -> Option<&ReminderRecord> {
        self.record.as_ref()
    }
}
