//! Messages, receipts and tables in PostgreSQL.

mod commit;
mod sql;

use actors_core::__private::host::BoxError;
use async_trait::async_trait;

use super::{PostgresStore, column, connect::Value, grain, index, row_limit};
use crate::store::{
    GrainId, PAGE_BYTES, StoreError,
    groups::{Group, GroupStore, MessageRecord, Receipt, Row, RowRange},
};

const BYTES: i64 = PAGE_BYTES as i64;

/// Sorts what was read into one list for each of a batch's `count` items.
fn lists<T>(count: usize, found: Vec<(usize, T)>) -> Vec<Vec<T>> {
    let mut lists: Vec<_> = (0..count).map(|_| Vec::new()).collect();
    for (index, item) in found {
        lists[index].push(item);
    }
    lists
}

fn bytes(row: &tokio_postgres::Row, column: usize) -> Result<&[u8], BoxError> {
    Ok(row.try_get(column)?)
}

#[async_trait]
impl GroupStore for PostgresStore {
    async fn commit(&self, groups: &[Group]) -> Result<Vec<bool>, StoreError> {
        commit::commit(&self.database, groups).await.map_err(StoreError::new)
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Result<Vec<Vec<MessageRecord>>, StoreError> {
        let (kinds, keys) = (column(grains, GrainId::kind), column(grains, GrainId::key));
        let values: [&dyn Value; 5] = [&kinds, &keys, &except.to_vec(), &row_limit(limit), &BYTES];
        let found = self.query(sql::MESSAGES, &values, |row| {
            Ok((index(row)?, MessageRecord::new(row.try_get(0)?, row.try_get(1)?, bytes(row, 2)?)))
        });
        let mut inboxes = lists(grains.len(), found.await?);
        inboxes.iter_mut().for_each(|inbox| inbox.sort_by_key(|message| message.id));
        Ok(inboxes)
    }

    async fn inboxes(
        &self,
        after: Option<&GrainId>,
        limit: usize,
    ) -> Result<Vec<(GrainId, i64)>, StoreError> {
        let (kind, key) = after.map(|after| (after.kind(), after.key())).unwrap_or_default();
        let values: [&dyn Value; 3] = [&kind, &key, &row_limit(limit)];
        self.query(sql::INBOXES, &values, |row| Ok((grain(row)?, row.try_get(2)?))).await
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Result<bool, StoreError> {
        let values: [&dyn Value; 3] = [&grain.kind(), &grain.key(), &id];
        Ok(!self.query(sql::DISCARD, &values, |_| Ok(())).await?.is_empty())
    }

    async fn move_due(
        &self,
        now: i64,
        limit: usize,
    ) -> Result<(Vec<GrainId>, Option<i64>), StoreError> {
        let values: [&dyn Value; 2] = [&now, &row_limit(limit)];
        let statements = [(sql::MOVE_DUE, &values[..]), (sql::NEXT_DUE, &[])];
        // The last row has the next time, and the others a receiver each.
        let rows = self.database.transaction(&statements, |row| match row.len() {
            1 => Ok((None, row.try_get(0)?)),
            _ => Ok((Some(grain(row)?), None)),
        });
        let rows = rows.await.map_err(StoreError::new)?;
        let next = rows.last().and_then(|(_, next)| *next);
        Ok((rows.into_iter().filter_map(|(receiver, _)| receiver).collect(), next))
    }

    async fn receipts(
        &self,
        keys: &[(GrainId, Vec<u8>)],
    ) -> Result<Vec<Option<Receipt>>, StoreError> {
        let values: [&dyn Value; 3] = [
            &column(keys, |(grain, _)| grain.kind()),
            &column(keys, |(grain, _)| grain.key()),
            &column(keys, |(_, key)| &key[..]),
        ];
        let found = self.query(sql::RECEIPTS, &values, |row| {
            Ok((index(row)?, Receipt::new(row.try_get(0)?, bytes(row, 1)?)))
        });
        Ok(lists(keys.len(), found.await?).into_iter().map(|mut found| found.pop()).collect())
    }

    async fn receipt_keys(
        &self,
        grains: &[GrainId],
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>, StoreError> {
        let (kinds, keys) = (column(grains, GrainId::kind), column(grains, GrainId::key));
        let values: [&dyn Value; 3] = [&kinds, &keys, &row_limit(limit)];
        let found =
            self.query(sql::RECEIPT_KEYS, &values, |row| Ok((index(row)?, row.try_get(0)?)));
        Ok(lists(grains.len(), found.await?))
    }

    async fn rows(&self, ranges: &[RowRange]) -> Result<Vec<Vec<(Vec<u8>, Row)>>, StoreError> {
        let values: [&dyn Value; 8] = [
            &column(ranges, |range| range.grain.kind()),
            &column(ranges, |range| range.grain.key()),
            &column(ranges, |range| &*range.table),
            &column(ranges, |range| &range.start[..]),
            &column(ranges, |range| &range.end[..]),
            &column(ranges, |range| range.is_reversed),
            &column(ranges, |range| row_limit(range.limit)),
            &BYTES,
        ];
        let found = self.query(sql::ROWS, &values, |row| {
            let version = row.try_get::<_, i64>(2)?.try_into()?;
            let found = Row::new(bytes(row, 1)?, version, bytes(row, 3)?);
            Ok((index(row)?, (row.try_get::<_, Vec<u8>>(0)?, found)))
        });
        let mut pages = lists(ranges.len(), found.await?);
        for (page, range) in pages.iter_mut().zip(ranges) {
            page.sort_by(|(one, _), (other, _)| one.cmp(other));
            if range.is_reversed {
                page.reverse();
            }
        }
        Ok(pages)
    }

    async fn purge(&self, now: i64, limit: usize) -> Result<Option<i64>, StoreError> {
        let limit = row_limit(limit);
        let statements: [(&str, &[&dyn Value]); 3] = [
            (sql::PURGE_EXPIRED, &[&now, &limit]),
            (sql::PURGE_ROWS, &[&limit]),
            (sql::NEXT_PURGE, &[&now]),
        ];
        let next = self.database.transaction(&statements, |row| Ok(row.try_get(0)?));
        Ok(next.await.map_err(StoreError::new)?.pop().flatten())
    }
}
