//! Copying all that one store holds into another, and checking the result.

mod read;

use std::{collections::BTreeMap, pin::pin};

use futures::{Stream, TryStreamExt};

use self::read::{Entry, entries};
use super::{
    GrainId, ReminderChange, Store, StoreError, Write,
    admin::{Item, Section},
    groups::{Change, Expected, Group, GroupStore, NewMessage},
};

const BATCH: usize = 1024;
const BATCH_BYTES: usize = 8 << 20;

/// How much [`copy()`] has copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// Grains that have stored state.
    pub records: u64,
    /// Their reminders, and those of grains without state.
    pub reminders: u64,
    /// Durable messages that had not run, delayed or not.
    pub messages: u64,
    /// Stored answers to calls with idempotency keys.
    pub receipts: u64,
    /// Rows of tables.
    pub rows: u64,
}

/// Copies every grain's state, reminders, messages, receipts and tables into an empty store.
///
/// It then reads both stores again, and compares them. Shut down every silo of either store first. The
/// source is not changed, and both stay open.
///
/// ```
/// use actors_grains::{MemoryStore, store};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), store::StoreError> {
/// # let (old, new) = (MemoryStore::new(), MemoryStore::new());
/// let copied = store::copy(&old, &new).await?;
/// println!("{} grains have moved", copied.records);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// - The target has data, or a store has no [`admin`](Store::admin). Nothing is written.
/// - A store fails, or the two differ at the end, as they do if a silo was still running. The target then has
///   a part of the data. Empty it before you try again.
///
/// # Cancel safety
///
/// If the future is dropped, the target has a part of the data.
pub async fn copy(source: &dyn Store, target: &dyn Store) -> Result<Copied, StoreError> {
    for section in Section::ALL {
        let _can_be_listed = read::admin_of(source, "source")?;
        if let Some(entry) = pin!(entries(target, "target", section)).try_next().await? {
            let kind = entry.grain().kind();
            return Err(StoreError::new(format!(
                "the target is not empty: it has data of the grain type {kind:?}"
            )));
        }
    }
    let mut copied = Copied::default();
    for section in Section::ALL {
        let mut entries = pin!(entries(source, "source", section));
        while let batch @ [_, ..] = &next_batch(&mut entries).await?[..] {
            write(target, batch).await?;
            *copied.count_of(section) += batch.len() as u64;
        }
    }
    for section in Section::ALL {
        compare(source, target, section).await?;
    }
    Ok(copied)
}

impl Copied {
    fn count_of(&mut self, section: Section) -> &mut u64 {
        match section {
            Section::Records => &mut self.records,
            Section::Reminders => &mut self.reminders,
            Section::Messages | Section::Delayed => &mut self.messages,
            Section::Receipts => &mut self.receipts,
            Section::Tables => &mut self.rows,
        }
    }
}

async fn next_batch(
    entries: &mut (impl Stream<Item = Result<Entry, StoreError>> + Unpin),
) -> Result<Vec<Entry>, StoreError> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH
        && bytes < BATCH_BYTES
        && let Some(entry) = entries.try_next().await?
    {
        bytes += entry.size();
        batch.push(entry);
    }
    Ok(batch)
}

/// Records are copied last, so every change expects none.
fn change_of<'a>(changes: &'a mut BTreeMap<GrainId, Change>, grain: &GrainId) -> &'a mut Change {
    let new = || Change { fence_expires: 0, ..Change::new(grain.clone(), Expected::NoRecord, 1) };
    changes.entry(grain.clone()).or_insert_with(new)
}

/// The entries are all of one section.
async fn write(target: &dyn Store, batch: &[Entry]) -> Result<(), StoreError> {
    let (mut writes, mut reminders, mut sends, mut changes) =
        (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
    for entry in batch.iter().cloned() {
        let is_delayed = matches!(entry, Entry::Item(Item::Delayed(..)));
        match entry {
            Entry::Item(Item::Record(grain, record)) => {
                writes.push(Write::new(grain, None, Some(record)))
            }
            Entry::Item(Item::Reminder(reminder)) => reminders.push(ReminderChange::put(reminder)),
            Entry::Item(Item::Message(to, message) | Item::Delayed(to, message)) => {
                sends.push(NewMessage { to, time: message.time, is_delayed, body: message.body });
            }
            Entry::Item(Item::Receipt(grain, key, receipt)) => {
                change_of(&mut changes, &grain).receipts.insert(key, receipt);
            }
            Entry::Item(Item::Table(..)) => unreachable!("a table is read as its rows"),
            Entry::Row { grain, table, sort_key, row } => {
                let tables = &mut change_of(&mut changes, &grain).tables;
                tables.entry(table.to_string()).or_default().rows.insert(sort_key, Some(row));
            }
        }
    }
    let made = if !writes.is_empty() {
        target.write(&writes).await?
    } else if !reminders.is_empty() {
        target.change_reminders(&reminders).await?
    } else if !sends.is_empty() {
        groups_of(target)?.commit(&[Group::new(Vec::new(), sends)]).await?
    } else {
        let groups = changes.into_values().map(|change| Group::new(vec![change], Vec::new()));
        groups_of(target)?.commit(&Vec::from_iter(groups)).await?
    };
    if made.contains(&false) {
        return Err(StoreError::new("something else is writing to the target"));
    }
    Ok(())
}

fn groups_of(target: &dyn Store) -> Result<&dyn GroupStore, StoreError> {
    let cause =
        "the source has messages, receipts or tables, and the target has no groups to keep them in";
    target.groups().ok_or_else(|| StoreError::new(cause))
}

async fn compare(
    source: &dyn Store,
    target: &dyn Store,
    section: Section,
) -> Result<(), StoreError> {
    let mut originals = pin!(entries(source, "source", section).map_ok(Entry::without_id));
    let mut copies = pin!(entries(target, "target", section).map_ok(Entry::without_id));
    loop {
        let (original, copy) = (originals.try_next().await?, copies.try_next().await?);
        let Some(first) = original.as_ref().or(copy.as_ref()) else { return Ok(()) };
        if original != copy {
            let kind = first.grain().kind();
            return Err(StoreError::new(format!(
                "the copy differs from the source in its {section:?}, at the grain type {kind:?}; \
                 is a silo still running?"
            )));
        }
    }
}
