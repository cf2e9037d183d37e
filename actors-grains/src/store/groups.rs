//! What a store needs for durable messages, idempotency keys, tables and transactions.
//!
//! All of these are committed together with their grains' records, as a [`Group`]. To offer them, implement
//! [`GroupStore`] and return it from [`Store::groups`](super::Store::groups).
//!
//! Times are in milliseconds since the Unix epoch, and are never negative. A store reads no clock.
//!
//! # Fences
//!
//! A grain's record has a revision, which keeps an earlier activation from writing. A grain that has no
//! record needs the same, so the store keeps a *fence* for it: a revision and nothing else. No method of
//! [`Store`](super::Store) shows fences.
//!
//! In a shared store, a [`claim`](super::Store::claim) that finds no record must replace or remove the grain's
//! fence, in the same atomic step. Otherwise a transaction could be committed behind the new activation.

mod values;

use async_trait::async_trait;

pub(crate) use self::values::is_valid_name;
pub use self::values::{
    Change, Expected, Group, MessageRecord, NewMessage, Receipt, RecordChange, Row, RowRange,
    TableChange,
};
use super::{GrainId, StoreError};

/// The part of a store that commits [`Group`]s. Implement it with `#[async_trait]`.
///
/// As for [`Store`](super::Store), a change is durable when its method returns `Ok`, a batch has 1 to 1024
/// items, and results are in its order. A read sees every change that was durable when it began.
#[async_trait]
pub trait GroupStore: Send + Sync {
    /// Makes each group whose conditions all hold, and says which it made.
    ///
    /// A group is made whole or not at all, also after an `Err` or if the future is dropped. Its conditions
    /// are each change's [`expected`](Change::expected), [`consumed`](Change::consumed) and
    /// [`receipts_expired_by`](Change::receipts_expired_by). No two changes of a batch are for the same grain.
    async fn commit(&self, groups: &[Group]) -> Result<Vec<bool>, StoreError>;

    /// The first `limit` messages in each grain's inbox, by id, leaving out the ids in `except`.
    ///
    /// A grain's list may end early once its bodies have [`PAGE_BYTES`](super::PAGE_BYTES).
    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Result<Vec<Vec<MessageRecord>>, StoreError>;

    /// Lists up to `limit` grains whose inbox is not empty, each with the time of its first message.
    ///
    /// They are in the order of [`GrainId`], and start just above `after`.
    async fn inboxes(
        &self,
        after: Option<&GrainId>,
        limit: usize,
    ) -> Result<Vec<(GrainId, i64)>, StoreError>;

    /// Removes a message from a grain's inbox, and says whether it was there.
    async fn discard(&self, grain: &GrainId, id: i64) -> Result<bool, StoreError>;

    /// Moves up to `limit` delayed messages whose time is `now` or earlier into their inboxes, each in one
    /// atomic step and with a new id. The earliest go first.
    ///
    /// Gives the receiver of each, and the earliest time among those that are still delayed.
    async fn move_due(
        &self,
        now: i64,
        limit: usize,
    ) -> Result<(Vec<GrainId>, Option<i64>), StoreError>;

    /// Each grain's receipt with that key, if it has one that has not been purged.
    async fn receipts(
        &self,
        keys: &[(GrainId, Vec<u8>)],
    ) -> Result<Vec<Option<Receipt>>, StoreError>;

    /// The keys of each grain's receipts, in any order. Of a grain that has more than `limit`, any that many.
    async fn receipt_keys(
        &self,
        grains: &[GrainId],
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>, StoreError>;

    /// The rows in each range, with their sort keys.
    ///
    /// A list may end early once its rows' data has [`PAGE_BYTES`](super::PAGE_BYTES).
    async fn rows(&self, ranges: &[RowRange]) -> Result<Vec<Vec<(Vec<u8>, Row)>>, StoreError>;

    /// Removes up to `limit` each of: receipts and fences that expire at `now` or earlier, and rows of
    /// tables that have been cleared.
    ///
    /// Gives the time at which there is next something to remove, which is `now` or earlier if some is left.
    async fn purge(&self, now: i64, limit: usize) -> Result<Option<i64>, StoreError>;
}
