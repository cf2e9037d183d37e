//! Reading what grains have stored, as JSON.

use std::sync::Arc;

use actors_core::__private::host::CallError;

use super::{
    GrainReport, KeyPage, MessageReport, ReminderReport, RowPage, RowReport, host::off_the_runtime,
};
use crate::{
    Store, StoreError,
    codec::{MessageBody, json},
    error::{codec_error, storage_error, unsupported},
    persistence::groups_of,
    runtime::{SiloShared, managed::Managed},
    silo::reads::{Read, Wanted},
    store::{
        GrainId, PAGE_BYTES, ReminderRecord,
        admin::{Item, Section},
        groups::{MessageRecord, RowRange, is_valid_name},
    },
};

/// Of keys, rows or messages.
pub(super) const PAGE: usize = 100;
/// Of a grain's tables, and of its reminders.
const MOST_LISTED: usize = 1000;
/// How many of the store's pages of keys one search reads.
const MOST_SEARCHED: usize = 50;

fn from_cursor(after: Option<String>) -> Result<Option<Vec<u8>>, CallError> {
    after
        .map(hex::decode)
        .transpose()
        .map_err(|_| codec_error("`after` is not the `next` of a page"))
}

/// The key as text, if that holds `wanted`, which is in lower case.
fn matching(grain_type: &dyn Managed, key: &[u8], wanted: &str) -> Option<String> {
    Some(grain_type.key_text(key)).filter(|text| text.to_lowercase().contains(wanted))
}

pub(super) async fn keys(
    silo: &SiloShared,
    grain_type: Arc<dyn Managed>,
    containing: &str,
    after: Option<String>,
) -> Result<KeyPage, CallError> {
    let (wanted, mut after, mut keys) =
        (containing.to_lowercase(), from_cursor(after)?, Vec::new());
    'search: for _ in 0..MOST_SEARCHED {
        let page = Read::new(Wanted::Keys, grain_type.grain_info().name, after.as_deref())
            .run(silo)
            .await?;
        if page.is_empty() {
            return Ok(KeyPage { keys, next: None });
        }
        for (key, _) in page {
            if keys.len() == PAGE {
                break 'search;
            }
            keys.extend(matching(&*grain_type, &key, &wanted));
            after = Some(key);
        }
        tokio::task::yield_now().await;
    }
    Ok(KeyPage { keys, next: after.map(hex::encode) })
}

pub(super) fn active_keys(grain_type: &dyn Managed, containing: &str) -> Vec<String> {
    let wanted = containing.to_lowercase();
    grain_type
        .active_keys()
        .iter()
        .filter_map(|key| matching(grain_type, key, &wanted))
        .take(PAGE)
        .collect()
}

pub(super) async fn inspect(
    silo: &SiloShared,
    grain_type: Arc<dyn Managed>,
    grain: &GrainId,
) -> Result<GrainReport, CallError> {
    if silo.storage.is_none() {
        return Ok(GrainReport::default());
    }
    let read = |store: Arc<dyn Store>| async move {
        let (record, reminders) = (store.read(grain).await?, store.reminders(grain, None).await?);
        let inbox = match store.groups() {
            Some(groups) => groups.messages(std::slice::from_ref(grain), &[], PAGE).await?.concat(),
            None => Vec::new(),
        };
        Ok((record, reminders, inbox, tables(&*store, grain).await?))
    };
    let (record, reminders, inbox, tables) =
        silo.storage()?.call(read).await.map_err(storage_error)?;
    off_the_runtime(move || {
        let (state, problem) =
            record.as_ref().map(|record| grain_type.show_state(record)).unwrap_or_default();
        GrainReport {
            version: record.as_ref().map(|record| record.version()),
            size: record.map_or(0, |record| record.data().len() as u64),
            state,
            problem,
            tables,
            reminders: reminders.iter().take(MOST_LISTED).map(reminder).collect(),
            inbox: inbox.iter().map(message).collect(),
        }
    })
    .await
}

async fn tables(store: &dyn Store, grain: &GrainId) -> Result<Vec<String>, StoreError> {
    let Some(admin) = store.groups().and(store.admin()) else { return Ok(Vec::new()) };
    let start = Item::Table(grain.clone(), String::new());
    let own = |item| match item {
        Item::Table(owner, name) if owner == *grain => Some(name),
        _ => None,
    };
    Ok(admin
        .list(Section::Tables, Some(&start), MOST_LISTED)
        .await?
        .into_iter()
        .map_while(own)
        .collect())
}

fn reminder(stored: &ReminderRecord) -> ReminderReport {
    let retry = Some(stored.wake()).filter(|wake| *wake != stored.due());
    ReminderReport {
        name: stored.name().into(),
        due: stored.due(),
        retry,
        period_ms: stored.period(),
    }
}

fn message(stored: &MessageRecord) -> MessageReport {
    let damaged = MessageReport { id: stored.id, sent: stored.time, ..MessageReport::default() };
    let Ok(body) = MessageBody::decode(&stored.body) else { return damaged };
    MessageReport {
        handler: body.handler.into(),
        sender_type: body.sender.0.into(),
        sender: body.sender.1.into(),
        arguments: json::arguments(body.arguments).ok().map(|it| it.to_string()),
        ..damaged
    }
}

pub(super) async fn rows(
    silo: &SiloShared,
    grain: GrainId,
    table: &str,
    after: Option<String>,
) -> Result<RowPage, CallError> {
    if !is_valid_name(table) {
        return Err(unsupported("a table's name has 1 to 128 bytes, and no control characters"));
    }
    // One more than is shown tells whether there is another page.
    let range = RowRange::after(grain, table.into(), from_cursor(after)?.as_deref(), PAGE + 1);
    let read = |store: Arc<dyn Store>| async move { groups_of(&*store)?.rows(&[range]).await };
    let mut found =
        silo.storage().and(silo.group_storage())?.call(read).await.map_err(storage_error)?.concat();
    let bytes: usize = found.iter().map(|(_, row)| row.data.len()).sum();
    let may_have_more = found.len() > PAGE || bytes >= PAGE_BYTES;
    found.truncate(PAGE);
    off_the_runtime(move || {
        let text = |bytes: &[u8]| json::untyped(bytes).ok().map(|it| it.to_string());
        let rows = found.iter().map(|(_, row)| RowReport {
            key: text(&row.key),
            version: row.version,
            value: text(&row.data),
        });
        let next =
            found.last().filter(|_| may_have_more).map(|(sort_key, _)| hex::encode(sort_key));
        RowPage { rows: rows.collect(), next }
    })
    .await
}
