//! Where a silo keeps state and reminders, and how to add a store of your own.
//!
//! Most programs only choose a store: [`MemoryStore`] for tests, `SqliteStore` for one process, or
//! `PostgresStore` for a cluster. To use another database, implement [`Store`] and test it with
//! [`conformance`].
//!
//! A store never decodes what it keeps. It has one [`Record`] for each grain that has written its
//! state, and one [`ReminderRecord`] for each reminder. Each has a *revision*, and a write is made only
//! if the stored revision is the one that it expects. That is what keeps two silos from overwriting
//! each other.
//!
//! Durable messages, idempotency keys and tables need a second trait, in [`groups`]. To [`copy()`] a store, or
//! to delete all that a grain owns, takes a third, in [`admin`].

pub mod admin;
pub mod conformance;
mod copy;
mod error;
pub mod groups;
mod memory;
mod page;
#[cfg(feature = "postgres-no-provider")]
pub(crate) mod postgres;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;

use async_trait::async_trait;

#[cfg(feature = "postgres-no-provider")]
pub use self::postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use self::sqlite::SqliteStore;
use self::{admin::AdminStore, groups::GroupStore};
pub use self::{
    copy::{Copied, copy},
    error::StoreError,
    memory::MemoryStore,
    page::PAGE_BYTES,
    records::{GrainId, PARTITIONS, Record, ReminderChange, ReminderRecord, Write},
};

/// The grain type of the short-lived records by which silos find out whether they share a store.
pub(crate) const MARKER_TYPE: &str = "actors.marker";

/// Where a silo keeps state and reminders. Implement it with `#[async_trait]`.
///
/// A change is durable when its method returns `Ok`. After an `Err`, or if the future is dropped,
/// each change of the batch may or may not have been made, but none in part.
///
/// A batch has 1 to 1024 items and names no grain or reminder twice. Results are in its order.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Whether silos in other processes can use the same data, as a cluster needs.
    fn is_shared(&self) -> bool;

    /// Loads the records of grains that are being activated, and fences off their earlier activations.
    ///
    /// A shared store must set each record's revision to `revision`, in the same atomic step as the
    /// read. Whoever read the record earlier can then no longer write it. A store that is not shared
    /// may skip this.
    ///
    /// Each record comes back with the revision that is stored after the call. A grain that has no
    /// record gives `None`, and none is created. If the store has [`groups`], see there for such a grain.
    async fn claim(
        &self,
        grains: &[GrainId],
        revision: i64,
    ) -> Result<Vec<Option<Record>>, StoreError>;

    /// Reads a record and changes nothing.
    async fn read(&self, grain: &GrainId) -> Result<Option<Record>, StoreError>;

    /// Makes each write whose [expected revision](Write::expected) is the stored one, and says which it
    /// made.
    ///
    /// A write may expect no record and also leave none. That counts as made if there is no record.
    async fn write(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError>;

    /// Lists up to `limit` keys that have a record, for the grain type named `kind`.
    ///
    /// They are in the order of their bytes, and start just above `after`.
    async fn keys(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, StoreError>;

    /// As [`keys`](Self::keys), with each key's record. The list may end early once the records have
    /// [`PAGE_BYTES`], and is empty only if no key is left.
    ///
    /// By default it makes one [`read`](Self::read) for each key.
    async fn records(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Record)>, StoreError> {
        let (mut after, mut page, mut bytes) = (after.map(<[u8]>::to_vec), Vec::new(), 0);
        loop {
            let keys = self.keys(kind, after.as_deref(), limit - page.len()).await?;
            let Some(last) = keys.last() else { return Ok(page) };
            after = Some(last.clone());
            for key in keys {
                // It may have been deleted since.
                let Some(record) = self.read(&GrainId::new(kind, &*key)).await? else { continue };
                bytes += record.data().len();
                page.push((key, record));
                if bytes >= PAGE_BYTES || page.len() >= limit {
                    return Ok(page);
                }
            }
        }
    }

    /// A grain's reminders in the order of their names' bytes, or only the one called `name`.
    async fn reminders(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError>;

    /// Lists up to `limit` reminders, with the earliest [`wake`](ReminderRecord::wake) first.
    ///
    /// Only those count whose grain type is named in `kinds`, and whose
    /// [partition](GrainId::partition) is in `partitions`.
    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Result<Vec<ReminderRecord>, StoreError>;

    /// Makes each change whose condition holds, and says which it made.
    async fn change_reminders(&self, changes: &[ReminderChange]) -> Result<Vec<bool>, StoreError>;

    /// The part that durable messages, idempotency keys and tables need. By default there is none, and
    /// turns that use those fail.
    ///
    /// A store that wraps another must forward this. The answer may not change while a silo runs.
    fn groups(&self) -> Option<&dyn GroupStore> {
        None
    }

    /// The part that lists everything, for [`copy()`] and for an operator. By default there is none.
    ///
    /// A store that wraps another should forward this.
    fn admin(&self) -> Option<&dyn AdminStore> {
        None
    }

    /// Lets go of files and connections. The silo calls nothing afterwards.
    async fn close(&self) -> Result<(), StoreError>;
}
