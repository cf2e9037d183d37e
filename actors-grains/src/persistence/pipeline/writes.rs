//! The batch's side of a pipeline: taking what is staged, and acting on the store's answer.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use actors_core::{__private::host::ReplyTo, ErrorKind};

use super::{CommitPipeline, Held, Owner, Stages, UNCOMMITTED, groups::new_change};
use crate::{
    StoreError,
    error::evicted,
    permit::Permit,
    store::{
        Record, Write,
        groups::{Expected, Group, RecordChange},
    },
    sys,
    telemetry::{Count, count_many},
};

/// What one pipeline has for a batch.
pub(in crate::persistence) enum Commit {
    Write(Write),
    Group(Group),
}

/// The group that does the same as `write`.
pub(crate) fn as_group(write: &Write) -> Group {
    let put = |record: &Record| RecordChange::Put(record.version(), record.data().into());
    let expected = write.expected().map_or(Expected::NoRecord, Expected::Record);
    let record = write.record().map_or(RecordChange::Delete, put);
    let mut change = new_change(write.grain().clone(), expected, record);
    change.revision = write.record().map_or(change.revision, Record::revision);
    Group::new(vec![change], Vec::new())
}

impl CommitPipeline {
    /// Hands what is staged to a batch. Without a permit, it joins a later batch instead.
    pub(in crate::persistence) fn begin_write(self: &Arc<Self>) -> Option<Commit> {
        if let Some(lapsed) = self.permit.as_ref().filter(|permit| !permit.holds()) {
            let this = Arc::clone(self);
            lapsed.defer(Box::new(move |holds| {
                if holds {
                    this.storage.queue_commit(Arc::clone(&this));
                } else {
                    this.fail(evicted().into_maybe_run());
                }
            }));
            return None;
        }
        let mut stages = self.stages.lock();
        if stages.groups.is_some() {
            return self.begin_group(&mut stages).map(Commit::Group);
        }
        let (record, held) = stages.staged.take()?;
        stages.writing = Some(held);
        let record = match record {
            RecordChange::Put(version, data) => {
                Some(Record::new(sys::new_revision(), version, data))
            }
            RecordChange::Delete => None,
            RecordChange::Keep => unreachable!("only a group leaves the record as it is"),
        };
        Some(Commit::Write(Write::new(self.identity.id.clone(), stages.revision, record)))
    }

    /// Takes the store's word on whether it `made` the write, and releases or fails its replies.
    pub(in crate::persistence) fn end_write(
        self: &Arc<Self>,
        write: &Write,
        made: Result<bool, StoreError>,
    ) {
        let conflict = "another writer has changed its record";
        self.end(made, conflict, |stages| stages.revision = write.record().map(Record::revision));
    }

    /// As [`Self::end_write`].
    pub(in crate::persistence) fn end_group(
        self: &Arc<Self>,
        group: &Group,
        made: Result<bool, StoreError>,
    ) {
        let change = group.changes.first();
        // A group that expects no record is only a fence itself.
        if made.is_err() && change.is_some_and(|change| change.expected != Expected::NoRecord) {
            self.storage.fence_before_next_load(&self.identity.id);
        }
        if matches!(made, Ok(true)) && !group.sends.is_empty() {
            count_many(Count::MessageSent, self.identity.actor, "", group.sends.len() as u64);
        }
        let conflict = if change.is_some_and(|change| !change.consumed.is_empty()) {
            "another writer has changed its record, or a message that it consumed was discarded"
        } else {
            "another writer has changed its record"
        };
        self.end(made, conflict, |stages| stages.note_committed(change));
    }

    /// Whether `group` can be refused only for a record that the grain's type had while it had state.
    pub(in crate::persistence) fn may_meet_old_record(&self, group: &Group) -> bool {
        let expected = group.changes.first().map(|change| change.expected);
        self.owner == Owner::Stateless && expected == Some(Expected::NoRecord)
    }

    /// Ends such a group, whose work has been done by claiming that record.
    pub(in crate::persistence) fn end_by_claim(self: &Arc<Self>, record: &Record) {
        self.end(Ok(true), "", |stages| stages.revision = Some(record.revision()));
    }

    #[inline]
    fn end(
        self: &Arc<Self>,
        made: Result<bool, StoreError>,
        conflict: &'static str,
        note_committed: impl FnOnce(&mut Stages),
    ) {
        if !matches!(made, Ok(true)) {
            let cause = made.map_or_else(Into::into, |_| conflict.into());
            return self.fail(self.report(ErrorKind::Storage, cause));
        }
        let mut stages = self.stages.lock();
        note_committed(&mut stages);
        let Held { replies, .. } = stages.writing.take().unwrap_or_default();
        let has_more = stages.staged.is_some();
        if !has_more && stages.failure.is_none() {
            self.flags.fetch_and(!UNCOMMITTED, SeqCst);
        }
        stages.releasing += 1;
        drop(stages);
        if replies.first().is_some_and(ReplyTo::is_abandoned) {
            self.storage.admission.count_abandoned();
        }
        if has_more {
            self.storage.queue_commit(Arc::clone(self));
        }
        for reply in replies {
            Permit::release_reply(self.permit.as_ref(), reply);
        }
        let mut stages = self.stages.lock();
        stages.releasing -= 1;
        stages.wake_task();
    }
}
