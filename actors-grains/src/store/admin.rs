//! What a store needs so that it can be [copied](super::copy()), and a grain deleted with all that it owns.
//!
//! To offer that, implement [`AdminStore`] and return it from [`Store::admin`](super::Store::admin).

use std::fmt;

use async_trait::async_trait;

use super::{
    GrainId, Record, ReminderRecord, StoreError,
    groups::{MessageRecord, Receipt},
};

/// The part of a store that lists all of its contents. Implement it with `#[async_trait]`.
#[async_trait]
pub trait AdminStore: Send + Sync {
    /// Lists up to `limit` items of a section in its order, starting just above `after`.
    ///
    /// `after` is of the same section, and need not be stored. The list may end early once it has
    /// [`PAGE_BYTES`](super::PAGE_BYTES) of data, and is empty only if no item is left. A store without
    /// [groups](super::groups) has only records and reminders.
    async fn list(
        &self,
        section: Section,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError>;

    /// Removes a grain's inbox, the delayed messages for it, and its receipts.
    async fn erase(&self, grain: &GrainId) -> Result<(), StoreError>;
}

/// One sort of [`Item`]. Names and keys are ordered by their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Section {
    /// In the order of [`GrainId`].
    Records,
    /// By grain, and then by name.
    Reminders,
    /// By grain, and then by id.
    Messages,
    /// By time, and then by an id of the store's choice, which rises in the order of sending.
    Delayed,
    /// By grain, and then by key.
    Receipts,
    /// By grain, and then by name. A table that has no rows may be left out.
    Tables,
}

/// Something that a store keeps for a grain.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Item {
    /// Its state.
    Record(GrainId, Record),
    /// One of its reminders.
    Reminder(ReminderRecord),
    /// A message in its inbox.
    Message(GrainId, MessageRecord),
    /// A message for it that is not due yet.
    Delayed(GrainId, MessageRecord),
    /// One of its receipts, with the key.
    Receipt(GrainId, Vec<u8>, Receipt),
    /// The name of one of its tables. [`rows`](super::groups::GroupStore::rows) reads what is in it.
    Table(GrainId, String),
}

impl Section {
    pub(super) const ALL: [Self; 6] = [
        Self::Messages,
        Self::Delayed,
        Self::Receipts,
        Self::Tables,
        Self::Reminders,
        Self::Records,
    ];
}

impl Item {
    /// Whose it is.
    pub fn grain(&self) -> &GrainId {
        match self {
            Self::Reminder(reminder) => reminder.grain(),
            Self::Record(grain, _)
            | Self::Message(grain, _)
            | Self::Delayed(grain, _)
            | Self::Receipt(grain, ..)
            | Self::Table(grain, _) => grain,
        }
    }

    /// The bytes of its data.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Record(_, record) => record.data().len(),
            Self::Message(_, message) | Self::Delayed(_, message) => message.body.len(),
            Self::Receipt(_, _, receipt) => receipt.data.len(),
            Self::Reminder(_) | Self::Table(..) => 0,
        }
    }
}

/// Leaves out the contents, which may be secret.
impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Item").field(self.grain()).finish_non_exhaustive()
    }
}

/// Where a listing starts. What does not apply to its section is empty or below every value.
pub(super) struct Cursor {
    pub(super) grain: GrainId,
    /// Of a reminder or a table.
    pub(super) name: String,
    pub(super) receipt_key: Vec<u8>,
    pub(super) time: i64,
    pub(super) id: i64,
}

impl Cursor {
    pub(super) fn after(item: Option<&Item>) -> Self {
        let grain = item.map_or_else(|| GrainId::new("", []), |item| item.grain().clone());
        let mut cursor =
            Self { grain, name: String::new(), receipt_key: Vec::new(), time: -1, id: 0 };
        match item {
            Some(Item::Reminder(reminder)) => cursor.name = reminder.name().to_owned(),
            Some(Item::Table(_, name)) => cursor.name.clone_from(name),
            Some(Item::Receipt(_, key, _)) => cursor.receipt_key.clone_from(key),
            Some(Item::Message(_, message) | Item::Delayed(_, message)) => {
                (cursor.time, cursor.id) = (message.time, message.id);
            }
            Some(Item::Record(..)) | None => {}
        }
        cursor
    }
}
