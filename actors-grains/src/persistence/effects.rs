//! What turns have done besides changing the state, and what is committed together with it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Bound,
    sync::Arc,
};

use super::receipts::Slot;
use crate::store::groups::{Change, NewMessage, Receipt, Row, RowRange, TableChange};

/// Those of one stage of a commit pipeline.
#[derive(Default)]
pub(super) struct Effects {
    sends: Vec<NewMessage>,
    pub(super) consumed: Vec<i64>,
    /// A slot stays known for as long as the store cannot be asked for its receipt.
    receipts: Vec<(Arc<Slot>, Receipt)>,
    clears_tables: bool,
    tables: BTreeMap<String, TableChange>,
    /// About how many they take.
    pub(super) bytes: usize,
}

impl Effects {
    pub(super) fn is_empty(&self) -> bool {
        !self.is_awaited()
            && self.receipts.is_empty()
            && !self.clears_tables
            && self.tables.is_empty()
    }

    /// Whether a receiver or an inbox waits for their commit.
    pub(super) fn is_awaited(&self) -> bool {
        !self.sends.is_empty() || !self.consumed.is_empty()
    }

    pub(super) fn send(&mut self, message: NewMessage) {
        self.bytes += message.size();
        self.sends.push(message);
    }

    pub(super) fn add_receipt(&mut self, slot: Arc<Slot>, receipt: Receipt) {
        self.bytes += receipt.size(slot.key());
        self.receipts.push((slot, receipt));
    }

    fn table(&mut self, name: &str) -> &mut TableChange {
        if !self.tables.contains_key(name) {
            self.tables.insert(name.to_owned(), TableChange::default());
        }
        self.tables.get_mut(name).expect("it is there now")
    }

    /// `None` removes the row.
    pub(super) fn write_row(&mut self, table: &str, sort_key: Vec<u8>, row: Option<Row>) {
        self.bytes += Row::size(row.as_ref(), &sort_key);
        self.bytes -= match self.table(table).rows.entry(sort_key) {
            Entry::Occupied(mut old) => Row::size(old.insert(row).as_ref(), old.key()),
            Entry::Vacant(place) => {
                place.insert(row);
                0
            }
        };
    }

    pub(super) fn clear_table(&mut self, name: &str) {
        let table = self.table(name);
        table.is_cleared = true;
        self.bytes -= size_of_rows(&std::mem::take(&mut table.rows));
    }

    pub(super) fn clear_tables(&mut self) {
        self.clears_tables = true;
        let tables = std::mem::take(&mut self.tables);
        self.bytes -= tables.values().map(|table| size_of_rows(&table.rows)).sum::<usize>();
    }

    /// Adds those of later turns.
    pub(super) fn append(&mut self, later: Self) {
        if self.is_empty() {
            *self = later;
            return;
        }
        later.sends.into_iter().for_each(|message| self.send(message));
        self.consumed.extend(later.consumed);
        later.receipts.into_iter().for_each(|(slot, receipt)| self.add_receipt(slot, receipt));
        if later.clears_tables {
            self.clear_tables();
        }
        for (name, table) in later.tables {
            if table.is_cleared {
                self.clear_table(&name);
            }
            table.rows.into_iter().for_each(|(sort_key, row)| self.write_row(&name, sort_key, row));
        }
    }

    /// Puts them in a change, and gives the sends. What reads need until the commit has ended stays here.
    pub(super) fn fill(&mut self, change: &mut Change) -> Vec<NewMessage> {
        let receipts = self.receipts.iter();
        change
            .receipts
            .extend(receipts.map(|(slot, receipt)| (slot.key().into(), receipt.clone())));
        change.consumed.clone_from(&self.consumed);
        (change.clears_tables, change.tables) = (self.clears_tables, self.tables.clone());
        self.take_sends()
    }

    pub(super) fn take_sends(&mut self) -> Vec<NewMessage> {
        std::mem::take(&mut self.sends)
    }

    /// Adds these changes beneath the `later` ones, as far as a read of `range` could see them.
    pub(super) fn add_beneath(&self, later: &mut TableChange, range: &RowRange) {
        if let Some(table) = self.tables.get(&*range.table) {
            add_beneath(later, table, range);
        }
        later.is_cleared |= self.clears_tables;
    }
}

fn size_of_rows(rows: &BTreeMap<Vec<u8>, Option<Row>>) -> usize {
    rows.iter().map(|(sort_key, row)| Row::size(row.as_ref(), sort_key)).sum()
}

/// As [`Effects::add_beneath`], for the `earlier` changes to one table. The range may not be empty.
pub(crate) fn add_beneath(later: &mut TableChange, earlier: &TableChange, range: &RowRange) {
    if later.is_cleared {
        return;
    }
    later.is_cleared = earlier.is_cleared;
    let bounds = (Bound::Included(&range.start), Bound::Excluded(&range.end));
    let (mut rows, mut wanted) = (earlier.rows.range::<Vec<u8>, _>(bounds), range.limit);
    while wanted > 0
        && let Some((sort_key, row)) =
            if range.is_reversed { rows.next_back() } else { rows.next() }
    {
        if !later.rows.contains_key(sort_key) {
            wanted -= usize::from(row.is_some());
            later.rows.insert(sort_key.clone(), row.clone());
        }
    }
}
