//! Messages, receipts and tables in memory.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::Bound,
};

use async_trait::async_trait;

use super::{MemoryStore, page};
use crate::store::{
    GrainId, Record, StoreError,
    groups::{
        Change, Expected, Group, GroupStore, MessageRecord, NewMessage, Receipt, RecordChange, Row,
        RowRange,
    },
};

type Rows = BTreeMap<Vec<u8>, Row>;

#[derive(Default)]
pub(super) struct Tables {
    fences: Expiring<GrainId, i64>,
    pub(super) receipts: Expiring<(GrainId, Vec<u8>), Receipt>,
    last_id: i64,
    /// None is empty.
    pub(super) inboxes: BTreeMap<GrainId, BTreeMap<i64, MessageRecord>>,
    /// By time, and then in the order of sending.
    pub(super) delayed: BTreeMap<(i64, i64), NewMessage>,
    pub(super) tables: BTreeMap<GrainId, BTreeMap<String, Rows>>,
    cleared: Vec<Rows>,
}

/// A map whose entries can also be found by the time at which they expire.
pub(super) struct Expiring<K, V> {
    pub(super) entries: BTreeMap<K, (i64, V)>,
    by_time: BTreeSet<(i64, K)>,
}

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<K: Clone + Ord, V> Expiring<K, V> {
    fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    fn insert(&mut self, key: K, expires: i64, value: V) {
        self.remove(&key);
        self.by_time.insert((expires, key.clone()));
        self.entries.insert(key, (expires, value));
    }

    pub(super) fn remove(&mut self, key: &K) {
        if let Some((key, (expires, _))) = self.entries.remove_entry(key) {
            self.by_time.remove(&(expires, key));
        }
    }

    /// Gives the next time at which one expires.
    fn purge(&mut self, now: i64, limit: usize) -> Option<i64> {
        let expired = self.by_time.iter().take_while(|(expires, _)| *expires <= now);
        for (_, key) in Vec::from_iter(expired.take(limit).cloned()) {
            self.remove(&key);
        }
        self.by_time.first().map(|(expires, _)| *expires)
    }
}

impl super::Tables {
    fn holds(&self, change: &Change) -> bool {
        let Change { grain, expected, consumed, .. } = change;
        let record = self.records.get(grain).map(Record::revision);
        let is_expected = match *expected {
            Expected::Record(revision) => record == Some(revision),
            Expected::Fence(revision) => {
                record.is_none() && self.groups.fences.get(grain) == Some(&revision)
            }
            Expected::NoRecord => record.is_none(),
        };
        if self.groups.would_replace_live_receipt(change) {
            return false;
        }
        let inbox = self.groups.inboxes.get(grain);
        is_expected && consumed.iter().all(|id| inbox.is_some_and(|inbox| inbox.contains_key(id)))
    }

    fn commit(&mut self, group: &Group) -> bool {
        if !group.changes.iter().all(|change| self.holds(change)) {
            return false;
        }
        for change in &group.changes {
            let old = self.records.remove(&change.grain);
            let record = match &change.record {
                RecordChange::Keep => old.map(|old| old.with_revision(change.revision)),
                RecordChange::Put(version, data) => {
                    Some(Record::new(change.revision, *version, data.clone()))
                }
                RecordChange::Delete => None,
            };
            self.records.extend(record.map(|record| (change.grain.clone(), record)));
            self.groups.apply(change);
        }
        for message in &group.sends {
            self.groups.send(message.clone());
        }
        true
    }
}

impl Tables {
    pub(super) fn remove_fence(&mut self, grain: &GrainId) {
        self.fences.remove(grain);
    }

    fn would_replace_live_receipt(&self, change: &Change) -> bool {
        let Some(time) = change.receipts_expired_by else { return false };
        let stored = |key: &Vec<u8>| self.receipts.get(&(change.grain.clone(), key.clone()));
        change.receipts.keys().filter_map(stored).any(|receipt| receipt.expires > time)
    }

    fn apply(&mut self, change: &Change) {
        let grain = &change.grain;
        if !change.leaves_record() {
            self.fences.insert(grain.clone(), change.fence_expires, change.revision);
        } else if matches!(change.expected, Expected::Fence(_)) {
            self.fences.remove(grain);
        }
        for id in &change.consumed {
            self.remove_message(grain, *id);
        }
        for (key, receipt) in &change.receipts {
            self.receipts.insert((grain.clone(), key.clone()), receipt.expires, receipt.clone());
        }
        if change.clears_tables {
            self.cleared.extend(self.tables.remove(grain).unwrap_or_default().into_values());
        }
        for (name, table) in &change.tables {
            let rows = self.tables.entry(grain.clone()).or_default().entry(name.clone());
            let rows = rows.or_default();
            if table.is_cleared {
                self.cleared.push(std::mem::take(rows));
            }
            for (sort_key, row) in &table.rows {
                match row {
                    Some(row) => rows.insert(sort_key.clone(), row.clone()),
                    None => rows.remove(sort_key),
                };
            }
        }
    }

    fn send(&mut self, message: NewMessage) {
        self.last_id += 1;
        let id = self.last_id;
        if message.is_delayed {
            self.delayed.insert((message.time, id), message);
        } else {
            let record = MessageRecord::new(id, message.time, message.body);
            self.inboxes.entry(message.to).or_default().insert(id, record);
        }
    }

    fn remove_message(&mut self, grain: &GrainId, id: i64) -> bool {
        let Some(inbox) = self.inboxes.get_mut(grain) else { return false };
        let was_there = inbox.remove(&id).is_some();
        if inbox.is_empty() {
            self.inboxes.remove(grain);
        }
        was_there
    }

    fn rows(&self, range: &RowRange) -> Vec<(Vec<u8>, Row)> {
        let rows = self.tables.get(&range.grain).and_then(|tables| tables.get(&*range.table));
        let Some(rows) = rows.filter(|_| range.start < range.end) else { return Vec::new() };
        let mut rows = rows.range::<Vec<u8>, _>(&range.start..&range.end);
        let next = || if range.is_reversed { rows.next_back() } else { rows.next() };
        let rows = std::iter::from_fn(next).map(|(sort_key, row)| (sort_key.clone(), row.clone()));
        page(rows, range.limit, |(_, row)| row.data.len())
    }
}

#[async_trait]
impl GroupStore for MemoryStore {
    async fn commit(&self, groups: &[Group]) -> Result<Vec<bool>, StoreError> {
        let mut tables = self.0.lock();
        Ok(groups.iter().map(|group| tables.commit(group)).collect())
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Result<Vec<Vec<MessageRecord>>, StoreError> {
        let (except, tables) = (HashSet::<_>::from_iter(except), self.0.lock());
        let read = |grain| {
            let inbox = tables.groups.inboxes.get(grain).into_iter().flat_map(BTreeMap::values);
            let wanted = inbox.filter(|message| !except.contains(&message.id));
            page(wanted.cloned(), limit, |message| message.body.len())
        };
        Ok(grains.iter().map(read).collect())
    }

    async fn inboxes(
        &self,
        after: Option<&GrainId>,
        limit: usize,
    ) -> Result<Vec<(GrainId, i64)>, StoreError> {
        let (start, tables) = (after.map_or(Bound::Unbounded, Bound::Excluded), self.0.lock());
        let inboxes = tables.groups.inboxes.range((start, Bound::Unbounded)).take(limit);
        Ok(inboxes
            .filter_map(|(grain, inbox)| Some((grain.clone(), inbox.values().next()?.time)))
            .collect())
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Result<bool, StoreError> {
        Ok(self.0.lock().groups.remove_message(grain, id))
    }

    async fn move_due(
        &self,
        now: i64,
        limit: usize,
    ) -> Result<(Vec<GrainId>, Option<i64>), StoreError> {
        let (mut receivers, tables) = (Vec::new(), &mut self.0.lock().groups);
        while receivers.len() < limit
            && let Some(due) = tables.delayed.first_entry().filter(|first| first.get().time <= now)
        {
            let message = NewMessage { is_delayed: false, ..due.remove() };
            receivers.push(message.to.clone());
            tables.send(message);
        }
        Ok((receivers, tables.delayed.values().next().map(|message| message.time)))
    }

    async fn receipts(
        &self,
        keys: &[(GrainId, Vec<u8>)],
    ) -> Result<Vec<Option<Receipt>>, StoreError> {
        let tables = self.0.lock();
        Ok(keys.iter().map(|key| tables.groups.receipts.get(key).cloned()).collect())
    }

    async fn receipt_keys(
        &self,
        grains: &[GrainId],
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>, StoreError> {
        let tables = self.0.lock();
        let keys = |grain: &GrainId| {
            let from = tables.groups.receipts.entries.range((grain.clone(), Vec::new())..);
            let own = from.map(|(id, _)| id).take_while(|(owner, _)| owner == grain);
            own.take(limit).map(|(_, key)| key.clone()).collect()
        };
        Ok(grains.iter().map(keys).collect())
    }

    async fn rows(&self, ranges: &[RowRange]) -> Result<Vec<Vec<(Vec<u8>, Row)>>, StoreError> {
        let tables = self.0.lock();
        Ok(ranges.iter().map(|range| tables.groups.rows(range)).collect())
    }

    async fn purge(&self, now: i64, limit: usize) -> Result<Option<i64>, StoreError> {
        let tables = &mut self.0.lock().groups;
        for _ in 0..limit {
            let Some(rows) = tables.cleared.last_mut() else { break };
            if rows.pop_last().is_none() {
                tables.cleared.pop();
            }
        }
        let cleared = (!tables.cleared.is_empty()).then_some(now);
        let next = [tables.fences.purge(now, limit), tables.receipts.purge(now, limit), cleared];
        Ok(next.into_iter().flatten().min())
    }
}
