//! Messages, receipts and tables in the SQLite file.

mod commit;
pub(super) mod layout;
mod reads;
mod upkeep;

use std::collections::HashSet;

use async_trait::async_trait;
use rusqlite::Connection;

use super::{SqliteStore, queries::changes_a_row};
use crate::store::{
    GrainId, StoreError,
    groups::{Group, GroupStore, MessageRecord, Receipt, Row, RowRange},
};

impl SqliteStore {
    /// Reads for each item, in one transaction.
    async fn read_each<T: Clone + Send + Sync + 'static, U: Send + 'static>(
        &self,
        batch: &[T],
        read: impl Fn(&Connection, &T) -> rusqlite::Result<U> + Send + 'static,
    ) -> Result<Vec<U>, StoreError> {
        let batch = batch.to_vec();
        self.query(move |connection| {
            let snapshot = connection.transaction()?;
            batch.iter().map(|item| read(&snapshot, item)).collect()
        })
        .await
    }
}

#[async_trait]
impl GroupStore for SqliteStore {
    async fn commit(&self, groups: &[Group]) -> Result<Vec<bool>, StoreError> {
        self.apply_each(groups, commit::group).await
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Result<Vec<Vec<MessageRecord>>, StoreError> {
        let except = HashSet::from_iter(except.iter().copied());
        self.read_each(grains, move |connection, grain| {
            reads::messages(connection, grain, &except, limit)
        })
        .await
    }

    async fn inboxes(
        &self,
        after: Option<&GrainId>,
        limit: usize,
    ) -> Result<Vec<(GrainId, i64)>, StoreError> {
        let after = after.cloned().unwrap_or_else(|| GrainId::new("", []));
        self.query(move |connection| reads::inboxes(&*connection.transaction()?, after, limit))
            .await
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Result<bool, StoreError> {
        let sql = "DELETE FROM actors_messages WHERE id = ?1 AND kind = ?2 AND key = ?3";
        let grain = grain.clone();
        self.transaction(move |connection| {
            changes_a_row(connection, sql, (id, grain.kind(), grain.key()))
        })
        .await
    }

    async fn move_due(
        &self,
        now: i64,
        limit: usize,
    ) -> Result<(Vec<GrainId>, Option<i64>), StoreError> {
        // A read first, so that a silo with nothing due never waits for the right to write.
        match self.query(|connection| upkeep::next_due(connection)).await? {
            Some(due) if due <= now => {
                self.transaction(move |connection| upkeep::move_due(connection, now, limit)).await
            }
            later => Ok((Vec::new(), later)),
        }
    }

    async fn receipts(
        &self,
        keys: &[(GrainId, Vec<u8>)],
    ) -> Result<Vec<Option<Receipt>>, StoreError> {
        self.read_each(keys, |connection, (grain, key)| reads::receipt(connection, grain, key))
            .await
    }

    async fn receipt_keys(
        &self,
        grains: &[GrainId],
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>, StoreError> {
        self.read_each(grains, move |connection, grain| {
            reads::receipt_keys(connection, grain, limit)
        })
        .await
    }

    async fn rows(&self, ranges: &[RowRange]) -> Result<Vec<Vec<(Vec<u8>, Row)>>, StoreError> {
        self.read_each(ranges, reads::rows).await
    }

    async fn purge(&self, now: i64, limit: usize) -> Result<Option<i64>, StoreError> {
        match self.query(move |connection| upkeep::next_purge(connection, now)).await? {
            Some(next) if next <= now => {
                self.transaction(move |connection| upkeep::purge(connection, now, limit)).await
            }
            later => Ok(later),
        }
    }
}
