//! One read of a table.
//!
//! The changes that are not committed are copied before the store is asked. A commit that ends meanwhile takes
//! them out of the pipeline, and the store's answer may be from before it.

use std::{collections::btree_map::Entry, future::poll_fn, ops::Bound, sync::Arc, task::Waker};

use actors_core::{
    __private::host::{BoxError, CallError, channel, stateless_turn},
    AskError,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::task::coop;

use super::{Rows, Source};
use crate::{
    codec::{self, SORT_KEY_FORMAT},
    error::{activation_ended, codec_error},
    grain::{Migrate, restore_row},
    persistence::{CommitPipeline, add_beneath},
    store::{
        GrainId, PAGE_BYTES,
        groups::{Row, RowRange, TableChange},
    },
};

/// The most rows in one call to the store.
const PAGE: usize = 4096;
const LARGEST_READ: usize = 64 << 20;

pub(super) struct Read<V> {
    source: Source,
    range: Result<RowRange, CallError>,
    /// What is done to the rows once they are read: `None` reverses them, and a number keeps that many.
    later_steps: Vec<Option<usize>>,
    version: u32,
    migrate: Option<Migrate<V>>,
}

/// The lowest sort key that is above this one.
fn successor(mut sort_key: Vec<u8>) -> Vec<u8> {
    sort_key.push(0);
    sort_key
}

fn sort_keys(
    start: Bound<&impl Serialize>,
    end: Bound<&impl Serialize>,
) -> Result<std::ops::Range<Vec<u8>>, BoxError> {
    let start = match start {
        Bound::Included(key) => codec::encode_sort_key(key)?,
        Bound::Excluded(key) => successor(codec::encode_sort_key(key)?),
        Bound::Unbounded => vec![SORT_KEY_FORMAT],
    };
    let end = match end {
        Bound::Included(key) => successor(codec::encode_sort_key(key)?),
        Bound::Excluded(key) => codec::encode_sort_key(key)?,
        Bound::Unbounded => vec![SORT_KEY_FORMAT + 1],
    };
    Ok(start..end)
}

impl<V> Read<V> {
    pub(super) fn new(
        source: Source,
        start: Bound<&impl Serialize>,
        end: Bound<&impl Serialize>,
        version: u32,
        migrate: Option<Migrate<V>>,
    ) -> Self {
        let grain = match &source.rows {
            Rows::Stored(pipeline, _) => pipeline.identity.id.clone(),
            Rows::Detached(_) => GrainId::new("", []),
        };
        let range = sort_keys(start, end)
            .map(|sort_keys| RowRange::new(grain, Arc::clone(&source.name), sort_keys, usize::MAX))
            .map_err(|cause| codec_error(format!("table {:?}: {cause}", source.name)));
        Self { source, range, later_steps: Vec::new(), version, migrate }
    }

    pub(super) fn reverse(&mut self) {
        match &mut self.range {
            Ok(range) if range.limit == usize::MAX => range.is_reversed ^= true,
            _ => self.later_steps.push(None),
        }
    }

    pub(super) fn take(&mut self, count: usize) {
        match &mut self.range {
            Ok(range) if self.later_steps.is_empty() => range.limit = range.limit.min(count),
            _ => self.later_steps.push(Some(count)),
        }
    }

    /// Copies the changes now, and gives the future of the rows.
    fn begin(&self) -> impl Future<Output = Result<Vec<Row>, CallError>> + Send + use<V> {
        let (source, range) = (self.source.clone(), self.range.clone());
        let begun = range.and_then(|range| Ok((uncommitted(&source, &range)?, range)));
        async move {
            let (mut found, range) = begun?;
            let is_one_key = range.end.strip_suffix(&[0]) == Some(&range.start);
            let is_known = found.is_cleared || (is_one_key && !found.rows.is_empty());
            if let (Rows::Stored(pipeline, _), false) = (&source.rows, is_known) {
                await_fence(pipeline).await?;
                add_stored(&mut found, pipeline, range.clone()).await?;
            }
            let mut rows = found.rows.into_values().flatten();
            let next = || if range.is_reversed { rows.next_back() } else { rows.next() };
            Ok(std::iter::from_fn(next).take(range.limit).collect())
        }
    }

    fn fail(&self, action: &'static str, error: CallError) -> AskError {
        let Rows::Stored(pipeline, epoch) = &self.source.rows else {
            return error.into_error("Table", None, action);
        };
        // A handler that passes the error on would consume its message, or keep that answer in its receipt.
        if pipeline.epoch() == *epoch && pipeline.is_in_whole_turn() && stateless_turn().is_none() {
            pipeline.refuse_turn(error.clone());
        }
        pipeline.identity.error(action, error)
    }

    fn unreadable(&self, row: u32, cause: &BoxError) -> CallError {
        let name = &self.source.name;
        codec_error(format!(
            "a row of the table {name:?}, of version {row}, cannot be read: {cause}"
        ))
    }
}

impl<V: DeserializeOwned + Send + 'static> Read<V> {
    fn value(&self, row: Row) -> Result<V, CallError> {
        let version = row.version;
        restore_row(row, self.version, self.migrate)
            .map_err(|cause| self.unreadable(version, &cause))
    }

    pub(super) fn one(mut self) -> impl Future<Output = Result<Option<V>, AskError>> + Send {
        self.take(1);
        let rows = self.begin();
        async move {
            let value =
                rows.await.and_then(|mut rows| rows.pop().map(|row| self.value(row)).transpose());
            value.map_err(|error| self.fail("get", error))
        }
    }

    pub(super) fn all<K: DeserializeOwned + Ord + Send>(
        self,
    ) -> impl Future<Output = Result<Vec<(K, V)>, AskError>> + Send {
        let rows = self.begin();
        async move {
            let pairs = async { self.pairs(rows.await?).await };
            pairs.await.map_err(|error| self.fail("range", error))
        }
    }

    async fn pairs<K: DeserializeOwned + Ord>(
        &self,
        rows: Vec<Row>,
    ) -> Result<Vec<(K, V)>, CallError> {
        let mut pairs = Vec::with_capacity(rows.len());
        for row in rows {
            let key: K =
                codec::decode(&row.key).map_err(|cause| self.unreadable(row.version, &cause))?;
            pairs.push((key, self.value(row)?));
            coop::consume_budget().await;
        }
        let is_reversed = self.range.as_ref().is_ok_and(|range| range.is_reversed);
        if !pairs.is_sorted_by(|(a, _), (b, _)| if is_reversed { a > b } else { a < b }) {
            return Err(codec_error(format!(
                "the keys of the table {:?} are stored in another order than their `Ord` gives; \
                 use keys that are made of integers and strings, and derive `Ord`",
                self.source.name
            )));
        }
        for step in &self.later_steps {
            match step {
                Some(count) => pairs.truncate(*count),
                None => pairs.reverse(),
            }
        }
        Ok(pairs)
    }
}

fn uncommitted(source: &Source, range: &RowRange) -> Result<TableChange, CallError> {
    let mut changes = TableChange::default();
    match &source.rows {
        _ if range.start >= range.end || range.limit == 0 => changes.is_cleared = true,
        Rows::Detached(table) => add_beneath(&mut changes, &table.lock(), range),
        Rows::Stored(pipeline, epoch) if pipeline.epoch() != *epoch => {
            return Err(activation_ended());
        }
        Rows::Stored(pipeline, _) => return pipeline.uncommitted_rows(range),
    }
    Ok(changes)
}

async fn await_fence(pipeline: &Arc<CommitPipeline>) -> Result<(), CallError> {
    loop {
        let mut waiting = None;
        pipeline.fence(|| {
            let (reply, fenced) = channel::<()>(Waker::noop());
            reply.put(());
            waiting = Some(fenced);
            reply
        });
        let Some(mut fenced) = waiting else { return Ok(()) };
        poll_fn(|task| fenced.poll(task.waker())).await?;
    }
}

/// Adds as many of the store's rows as the range wants, leaving out those whose keys are `found` already.
async fn add_stored(
    found: &mut TableChange,
    pipeline: &CommitPipeline,
    mut range: RowRange,
) -> Result<(), CallError> {
    let removed = found.rows.values().filter(|row| row.is_none()).count();
    let (mut wanted, mut total) = (range.limit, 0);
    while wanted > 0 {
        range.limit = wanted.saturating_add(removed).min(PAGE);
        let page = pipeline.storage.rows(range.clone()).await?;
        let bytes: usize = page.iter().map(|(_, row)| row.data.len()).sum();
        let is_full = page.len() >= range.limit || bytes >= PAGE_BYTES;
        let last = page.last().filter(|_| is_full).map(|(sort_key, _)| sort_key.clone());
        for (sort_key, row) in page {
            if let Entry::Vacant(place) = found.rows.entry(sort_key) {
                total += Row::size(Some(&row), place.key());
                wanted = wanted.saturating_sub(1);
                place.insert(Some(row));
            }
        }
        if total > LARGEST_READ {
            return Err(codec_error(format!(
                "the rows of the table {:?} are larger than the limit of 64 MiB for one read; use `take`",
                range.table
            )));
        }
        match last {
            None => break,
            Some(last) if range.is_reversed => range.end = last,
            Some(last) => range.start = successor(last),
        }
    }
    Ok(())
}
