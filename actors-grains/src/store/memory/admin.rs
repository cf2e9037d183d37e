//! Listing what is in memory, and erasing a grain's part.

use std::{
    collections::BTreeMap,
    ops::Bound::{Excluded, Unbounded},
};

use async_trait::async_trait;

use super::{MemoryStore, Tables, page};
use crate::store::{
    GrainId, StoreError,
    admin::{AdminStore, Cursor, Item, Section},
    groups::MessageRecord,
};

fn above<K: Ord, V>(map: &BTreeMap<K, V>, key: K) -> impl Iterator<Item = (&K, &V)> {
    map.range((Excluded(key), Unbounded))
}

/// As [`above`], in a map of each grain's map.
fn above_nested<K: Ord + Clone, V>(
    maps: &BTreeMap<GrainId, BTreeMap<K, V>>,
    first: GrainId,
    key: K,
) -> impl Iterator<Item = (GrainId, &K, &V)> {
    maps.range(first.clone()..).flat_map(move |(grain, map)| {
        let start = if *grain == first { Excluded(key.clone()) } else { Unbounded };
        map.range((start, Unbounded)).map(|(key, value)| (grain.clone(), key, value))
    })
}

impl Tables {
    fn items(&self, section: Section, cursor: Cursor) -> Box<dyn Iterator<Item = Item> + '_> {
        let (Cursor { grain, name, receipt_key, time, id }, groups) = (cursor, &self.groups);
        match section {
            Section::Records => Box::new(
                above(&self.records, grain)
                    .map(|(grain, it)| Item::Record(grain.clone(), it.clone())),
            ),
            Section::Reminders => Box::new(
                above(&self.reminders, (grain, name)).map(|(_, it)| Item::Reminder(it.clone())),
            ),
            Section::Messages => Box::new(
                above_nested(&groups.inboxes, grain, id)
                    .map(|(grain, _, it)| Item::Message(grain, it.clone())),
            ),
            Section::Delayed => {
                Box::new(above(&groups.delayed, (time, id)).map(|((time, id), it)| {
                    Item::Delayed(it.to.clone(), MessageRecord::new(*id, *time, it.body.clone()))
                }))
            }
            Section::Receipts => {
                Box::new(above(&groups.receipts.entries, (grain, receipt_key)).map(
                    |((grain, key), (_, it))| Item::Receipt(grain.clone(), key.clone(), it.clone()),
                ))
            }
            Section::Tables => Box::new(
                above_nested(&groups.tables, grain, name)
                    .map(|(grain, name, _)| Item::Table(grain, name.clone())),
            ),
        }
    }
}

#[async_trait]
impl AdminStore for MemoryStore {
    async fn list(
        &self,
        section: Section,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        Ok(page(self.0.lock().items(section, Cursor::after(after)), limit, Item::size))
    }

    async fn erase(&self, grain: &GrainId) -> Result<(), StoreError> {
        let tables = &mut self.0.lock().groups;
        tables.inboxes.remove(grain);
        tables.delayed.retain(|_, message| message.to != *grain);
        let from =
            tables.receipts.entries.range((grain.clone(), Vec::new())..).map(|(id, _)| id.clone());
        for id in Vec::from_iter(from.take_while(|(owner, _)| owner == grain)) {
            tables.receipts.remove(&id);
        }
        Ok(())
    }
}
