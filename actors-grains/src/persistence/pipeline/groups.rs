//! The pipeline of an incarnation that uses messages, idempotency keys or tables.
//!
//! # Protocol
//!
//! Each stage then has [`Effects`], which move on with its state and are undone with it. From the first use
//! on, every write is a [`Group`].
//!
//! A group must expect a revision that no earlier activation has. A grain with a record got one when it was
//! loaded. Any other is *fenced* first, by a group that expects no record and changes nothing else. Receipts
//! and rows are read only after that too, so no late commit can land between a read and a write that
//! relies on it.

use std::{
    mem::take,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use actors_core::__private::host::{CallError, ReplyTo, stateless_turn};

use super::{
    CommitPipeline, EFFECTS, Held, Stages, UNCOMMITTED, transactions::Locked, turns::Turns,
};
use crate::{
    error::{activation_ended, codec_error, no_groups, unsupported},
    persistence::effects::Effects,
    store::{
        GrainId,
        groups::{Change, Expected, Group, NewMessage, RecordChange, Row, RowRange, TableChange},
    },
    sys::{self, date},
};

const HOUR: i64 = 3_600_000;
/// How long a fence is kept after its last commit. It is trusted for half of that, since clocks differ.
const FENCE_LIFE: i64 = 24 * HOUR;
/// While the effects that are not committed have more bytes than this, the next turn waits.
const PAUSE_AT: usize = 4 << 20;
/// A turn can always add this many.
const TURN_BYTES: usize = 16 << 20;

/// What kind of activation a pipeline belongs to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Stateful,
    /// It has no `#[state]`, and so loads nothing.
    Stateless,
    /// Its key may have other activations at the same time, so it cannot be fenced and can only send.
    OneOfMany,
}

#[derive(Default)]
pub(super) struct GroupStages {
    pub(super) dirty: Effects,
    pub(super) staged: Effects,
    writing: Effects,
    /// The dirty stage has sends of a turn that ran without the state.
    pub(super) has_stateless_sends: bool,
    /// While there is no record: the fence's revision, and when it expires.
    fence: Option<(i64, i64)>,
    has_tables: bool,
    pub(super) turns: Turns,
    /// `Some` while transactions have the grain.
    pub(super) lock: Option<Box<Locked>>,
}

impl GroupStages {
    pub(super) fn has_dirty_messages(&self) -> bool {
        self.dirty.is_awaited()
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.dirty.bytes + self.staged.bytes + self.writing.bytes > PAUSE_AT
    }

    pub(super) fn take_dirty(&mut self) -> Effects {
        self.has_stateless_sends = false;
        take(&mut self.dirty)
    }

    pub(super) fn stage(&mut self) {
        let dirty = self.take_dirty();
        self.staged.append(dirty);
    }

    /// The effects of the transactions whose outcome is not known yet, oldest first.
    pub(super) fn prepared(&self) -> impl DoubleEndedIterator<Item = &Effects> {
        self.lock.iter().flat_map(|lock| lock.effects())
    }

    fn newest_first(&self) -> impl Iterator<Item = &Effects> {
        [&self.dirty, &self.staged, &self.writing].into_iter().chain(self.prepared().rev())
    }
}

pub(in crate::persistence) fn new_change(
    grain: GrainId,
    expected: Expected,
    record: RecordChange,
) -> Change {
    let mut change = Change::new(grain, expected, sys::new_revision());
    change.record = record;
    if !change.leaves_record() {
        // In whole hours, so that most commits leave the store's index of these as it is.
        change.fence_expires = (date::now() / HOUR + 1) * HOUR + FENCE_LIFE;
    }
    change
}

impl Stages {
    /// What the next change must expect.
    pub(super) fn expected(&self) -> Expected {
        if let Some(lock) = self.groups.as_ref().and_then(|groups| groups.lock.as_ref()) {
            return lock.expected;
        }
        let is_trusted = |(_, expires): &(i64, i64)| date::now() < expires - FENCE_LIFE / 2;
        let fence = || Some(Expected::Fence(self.groups.as_ref()?.fence.filter(is_trusted)?.0));
        self.revision.map(Expected::Record).or_else(fence).unwrap_or(Expected::NoRecord)
    }

    /// `change` is `None` for a group that has only sends.
    pub(super) fn note_committed(&mut self, change: Option<&Change>) {
        let groups = self.groups.get_or_insert_default();
        groups.turns.messages.committed += take(&mut groups.writing).consumed.len() as u64;
        let Some(change) = change else { return };
        let has_record = change.leaves_record();
        self.revision = has_record.then_some(change.revision);
        groups.fence = (!has_record).then_some((change.revision, change.fence_expires));
    }
}

impl CommitPipeline {
    pub(super) fn begin_group(&self, stages: &mut Stages) -> Option<Group> {
        let (expected, grain) = (stages.expected(), self.identity.id.clone());
        let (groups, (record, _)) = (stages.groups.as_mut()?, stages.staged.as_ref()?);
        let is_only_a_fence = matches!(record, RecordChange::Keep) && groups.staged.is_empty();
        if expected == Expected::NoRecord && self.owner != Owner::OneOfMany && !is_only_a_fence {
            stages.writing = Some(Held::default());
            return Some(Group::new(vec![new_change(grain, expected, RecordChange::Keep)], vec![]));
        }
        let (record, held) = stages.staged.take()?;
        (stages.writing, groups.writing) = (Some(held), take(&mut groups.staged));
        if self.owner == Owner::OneOfMany {
            return Some(Group::new(Vec::new(), groups.writing.take_sends()));
        }
        let mut change = new_change(grain, expected, record);
        let sends = groups.writing.fill(&mut change);
        Some(Group::new(vec![change], sends))
    }

    /// Whether receipts and rows may be read now. If not, the grain is about to be fenced. That wakes its
    /// task, and ends the reply that `waiter` gives.
    pub(crate) fn fence(self: &Arc<Self>, waiter: impl FnOnce() -> ReplyTo) -> bool {
        let mut stages = self.stages.lock();
        stages.groups.get_or_insert_default();
        let failure = stages.failure.clone().or_else(|| stages.is_closed.then(activation_ended));
        if let Some(error) = failure {
            drop(stages);
            waiter().fail(error);
            return false;
        }
        if stages.expected() != Expected::NoRecord {
            return true;
        }
        let was_idle = self.open_staged(&mut stages, false);
        let waiter = Some(waiter()).filter(ReplyTo::is_ask);
        stages.newest(false).expect("a write is on its way").extend(waiter);
        drop(stages);
        if was_idle {
            self.storage.queue_commit(Arc::clone(self));
        }
        false
    }

    /// Makes sure that a write is on its way, and if `is_needed` that it is still staged. This leaves the
    /// dirty stage alone. True if the pipeline must now be queued.
    pub(super) fn open_staged(&self, stages: &mut Stages, is_needed: bool) -> bool {
        let was_idle = stages.is_committed();
        if was_idle || is_needed {
            stages.staged.get_or_insert_default();
            self.flags.fetch_or(UNCOMMITTED, SeqCst);
        }
        was_idle
    }

    /// Changes the incarnation's effects, or refuses the turn if they cannot be committed.
    pub(super) fn change_groups(&self, change: impl FnOnce(&mut GroupStages)) {
        if !self.storage.has_groups() {
            return self.refuse_turn(no_groups());
        }
        let mut stages = self.stages.lock();
        if stages.failure.is_some() || stages.is_closed {
            return;
        }
        let groups = stages.groups.get_or_insert_default();
        change(groups);
        if !groups.dirty.is_empty() && self.flags.load(SeqCst) & EFFECTS == 0 {
            self.flags.fetch_or(EFFECTS, SeqCst);
        }
        let bytes = groups.dirty.bytes + groups.staged.bytes + groups.turns.stateless_bytes;
        drop(stages);
        if bytes > PAUSE_AT + TURN_BYTES {
            let cause = "its messages and rows are larger than the limit of 16 MiB for one turn";
            self.refuse_turn(codec_error(cause));
        }
    }

    fn add_effect(&self, add: impl FnOnce(&mut Effects)) {
        self.dirty_turns.note_change();
        self.change_groups(|groups| add(&mut groups.dirty));
    }

    pub(crate) fn send(&self, message: NewMessage) {
        self.add_effect(|effects| effects.send(message));
    }

    /// Notes that the grain has a table. `is_starting` if no turn has run yet.
    pub(crate) fn declare_table(&self, is_starting: bool) {
        if self.owner == Owner::OneOfMany {
            let cause = "a grain that has several activations for one key can have no table";
            return self.refuse_turn(unsupported(cause));
        }
        if !self.storage.has_groups() {
            return;
        }
        let mut stages = self.stages.lock();
        let has_tables = &mut stages.groups.get_or_insert_default().has_tables;
        *has_tables |= is_starting;
        // Otherwise an incarnation could delete the state without knowing that there are rows to clear.
        let is_too_late = !*has_tables;
        drop(stages);
        if is_too_late {
            self.refuse_turn(unsupported("a grain's first table must be made in its factory"));
        }
    }

    fn change_table(&self, change: impl FnOnce(&mut Effects)) {
        if stateless_turn().is_some() {
            let cause =
                "only a turn that has `&mut self` can change a table; keep the table in a field";
            return self.refuse_turn(unsupported(cause));
        }
        self.add_effect(change);
    }

    /// `None` removes the row.
    pub(crate) fn write_row(&self, table: &str, sort_key: Vec<u8>, row: Option<Row>) {
        self.change_table(|effects| effects.write_row(table, sort_key, row));
    }

    pub(crate) fn clear_table(&self, table: &str) {
        self.change_table(|effects| effects.clear_table(table));
    }

    pub(in crate::persistence) fn clear_tables(&self) {
        if self.stages.lock().groups.as_ref().is_some_and(|groups| groups.has_tables) {
            self.add_effect(Effects::clear_tables);
        }
    }

    /// The changes to a range of rows that the store may not have yet.
    pub(crate) fn uncommitted_rows(&self, range: &RowRange) -> Result<TableChange, CallError> {
        let (stages, mut changes) = (self.stages.lock(), TableChange::default());
        if let Some(error) = &stages.failure {
            return Err(error.clone());
        }
        for effects in stages.groups.as_ref().ok_or_else(no_groups)?.newest_first() {
            effects.add_beneath(&mut changes, range);
        }
        Ok(changes)
    }

    /// The ids of the messages whose turns have ended, and that the store may still have.
    pub(crate) fn uncommitted_messages(&self) -> Vec<i64> {
        let stages = self.stages.lock();
        let effects = stages.groups.iter().flat_map(|groups| groups.newest_first());
        effects.flat_map(|effects| &effects.consumed).copied().collect()
    }
}
