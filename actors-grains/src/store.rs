//! What a store is asked to do, for those who write one.
//!
//! A store keeps opaque bytes: one [`Record`] for each grain that has written its state, and a
//! [`ReminderRecord`] for each reminder. [`conformance`] checks an implementation.

pub mod conformance;
mod error;
mod memory;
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
pub use self::{
    error::StoreError,
    memory::MemoryStore,
    records::{GrainId, PARTITIONS, Record, ReminderChange, ReminderRecord, Write},
};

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

    /// Reads records in order to write them later.
    ///
    /// A shared store also sets the revision of each record that exists to `revision`, in the same
    /// atomic step, so that whoever read it earlier can no longer write it. No store creates one.
    /// Each record comes back with the revision that is stored once the call is over.
    async fn claim(
        &self,
        grains: &[GrainId],
        revision: i64,
    ) -> Result<Vec<Option<Record>>, StoreError>;

    /// Reads a record and changes nothing.
    async fn read(&self, grain: &GrainId) -> Result<Option<Record>, StoreError>;

    /// Makes each write whose [expected revision](Write::expected) is the stored one, and says which
    /// it made. One that expects no record and leaves none counts as made if there is none.
    async fn write(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError>;

    /// Up to `limit` keys of one grain type that have a record, in the order of their bytes, from the
    /// first one above `after`.
    async fn keys(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, StoreError>;

    /// A grain's reminders in the order of their names' bytes, or only the one called `name`.
    async fn reminders(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError>;

    /// Up to `limit` reminders, earliest [`wake`](ReminderRecord::wake) first, whose grain is of one
    /// of these types and in one of these [partitions](GrainId::partition).
    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Result<Vec<ReminderRecord>, StoreError>;

    /// Makes each change whose condition holds, and says which it made.
    async fn change_reminders(&self, changes: &[ReminderChange]) -> Result<Vec<bool>, StoreError>;

    /// Lets go of files and connections. The silo calls nothing afterwards.
    async fn close(&self) -> Result<(), StoreError>;
}
