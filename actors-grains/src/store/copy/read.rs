//! One section of a store as a stream, with each table's rows in the table's place.

use std::sync::Arc;

use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use super::BATCH;
use crate::store::{
    GrainId, MARKER_TYPE, PAGE_BYTES, Store, StoreError,
    admin::{AdminStore, Item, Section},
    groups::{Row, RowRange},
};

/// The first page of each is read in one call, and may have a megabyte.
const TABLES_AT_ONCE: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    Item(Item),
    Row { grain: GrainId, table: Arc<str>, sort_key: Vec<u8>, row: Row },
}

impl Entry {
    pub(super) fn grain(&self) -> &GrainId {
        match self {
            Self::Item(item) => item.grain(),
            Self::Row { grain, .. } => grain,
        }
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Item(item) => item.size(),
            Self::Row { sort_key, row, .. } => Row::size(Some(row), sort_key),
        }
    }

    /// Each store numbers its messages itself.
    pub(super) fn without_id(mut self) -> Self {
        if let Self::Item(Item::Message(_, message) | Item::Delayed(_, message)) = &mut self {
            message.id = 0;
        }
        self
    }
}

/// `role` names the store in an error.
pub(super) fn admin_of<'a>(
    store: &'a dyn Store,
    role: &str,
) -> Result<&'a dyn AdminStore, StoreError> {
    store.admin().ok_or_else(|| {
        StoreError::new(format!("the {role} cannot list its contents: its `admin()` is `None`"))
    })
}

pub(super) fn entries<'a>(
    store: &'a dyn Store,
    role: &'static str,
    section: Section,
) -> BoxStream<'a, Result<Entry, StoreError>> {
    let limit = if section == Section::Tables { TABLES_AT_ONCE } else { BATCH };
    let pages = stream::try_unfold(None, move |after: Option<Item>| async move {
        let page = admin_of(store, role)?.list(section, after.as_ref(), limit).await?;
        Ok::<_, StoreError>(page.last().cloned().map(|last| (page, Some(last))))
    });
    if section == Section::Tables {
        return pages.and_then(move |tables| rows_of(store, tables)).try_flatten().boxed();
    }
    let is_data = |item: &Item| item.grain().kind() != MARKER_TYPE;
    let entries = move |page: Vec<Item>| page.into_iter().filter(is_data).map(Entry::Item).map(Ok);
    pages.map_ok(move |page| stream::iter(entries(page))).try_flatten().boxed()
}

async fn read(
    store: &dyn Store,
    ranges: &[RowRange],
) -> Result<Vec<Vec<(Vec<u8>, Row)>>, StoreError> {
    store
        .groups()
        .ok_or_else(|| StoreError::new("it lists tables, but has no groups"))?
        .rows(ranges)
        .await
}

async fn rows_of(
    store: &dyn Store,
    tables: Vec<Item>,
) -> Result<impl Stream<Item = Result<Entry, StoreError>>, StoreError> {
    let whole = |item| match item {
        Item::Table(grain, name) => Some(RowRange::after(grain, name.into(), None, BATCH)),
        _ => None,
    };
    let ranges = Vec::from_iter(tables.into_iter().filter_map(whole));
    let first_pages = read(store, &ranges).await?;
    let tables = ranges.into_iter().zip(first_pages);
    Ok(stream::iter(tables).flat_map(move |(range, page)| rows_from(store, range, page)))
}

/// The rows of `first`, and all after them.
fn rows_from(
    store: &dyn Store,
    range: RowRange,
    first: Vec<(Vec<u8>, Row)>,
) -> BoxStream<'_, Result<Entry, StoreError>> {
    let pages = stream::try_unfold(Some(first), move |page| {
        let RowRange { grain, table, .. } = range.clone();
        async move {
            let Some(page) = page else { return Ok::<_, StoreError>(None) };
            let bytes: usize = page.iter().map(|(_, row)| row.data.len()).sum();
            let next = match page.last().filter(|_| page.len() >= BATCH || bytes >= PAGE_BYTES) {
                Some((last, _)) => {
                    let rest = RowRange::after(grain.clone(), table.clone(), Some(last), BATCH);
                    read(store, &[rest]).await?.pop()
                }
                None => None,
            };
            let entry = |(sort_key, row)| {
                Ok(Entry::Row { grain: grain.clone(), table: table.clone(), sort_key, row })
            };
            Ok(Some((stream::iter(Vec::from_iter(page.into_iter().map(entry))), next)))
        }
    });
    pages.try_flatten().boxed()
}
