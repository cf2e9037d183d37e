//! The pipeline of a grain that transactions have locked.
//!
//! # Protocol
//!
//! It is locked only when everything is committed and the grain is fenced. From then on it writes nothing
//! itself. A transaction's turns fill the dirty stage, and `prepare` turns that into a group, which the
//! coordinator commits together with those of the other grains. Until its [`Outcome`] is known, the change
//! stays here as *prepared*, with the replies that have seen it.
//!
//! The next transaction may begin before that. Its change expects the revision that the one before it writes,
//! so the store cannot make it unless that was made.
//!
//! Any outcome but `Committed` ends the incarnation, since the state in memory has the change. After `Unknown`
//! the grain is *in doubt*, and is fenced before it loads again.

use std::{
    collections::VecDeque,
    mem::take,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
    task::Waker,
};

use actors_core::{
    __private::host::{CallError, ReplyReceiver, ReplyTo, channel},
    ErrorKind,
};
use serde::{Deserialize, Serialize};

use super::{
    CommitPipeline, Held, Stages, UNCOMMITTED,
    groups::new_change,
    turns::{HAS_FAILED, IS_LOCKED, called_fail},
};
use crate::{
    permit::Permit,
    persistence::effects::Effects,
    store::groups::{Change, Expected, Group, RecordChange},
    telemetry::{Count, count_many},
};

/// With this many changes prepared, or this many bytes, the next transaction waits for their commit.
const MOST_PREPARED: usize = 256;
const MOST_PREPARED_BYTES: usize = 4 << 20;

/// How an attempt of a transaction has ended. The names are part of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Committed,
    /// It is not committed, and never will be.
    Aborted,
    Unknown,
}

pub(super) struct Locked {
    /// What the store has once all that is prepared has been committed.
    pub(super) expected: Expected,
    /// Oldest first.
    prepared: VecDeque<Prepared>,
    bytes: usize,
}

struct Prepared {
    attempt: u64,
    /// Without its effects.
    change: Change,
    effects: Effects,
    held: Held,
    sends: usize,
    bytes: usize,
}

impl Locked {
    pub(super) fn effects(&self) -> impl DoubleEndedIterator<Item = &Effects> {
        self.prepared.iter().map(|prepared| &prepared.effects)
    }

    pub(super) fn newest(&mut self) -> Option<&mut Held> {
        self.prepared.back_mut().map(|prepared| &mut prepared.held)
    }
}

impl Stages {
    fn locked(&mut self) -> Option<&mut Locked> {
        self.groups.as_mut()?.lock.as_deref_mut()
    }
}

impl CommitPipeline {
    #[inline]
    pub(crate) fn is_locked(&self) -> bool {
        self.has_turn_flag(IS_LOCKED)
    }

    /// Call it once what is dirty has been staged. If it gives false, a write is on its way.
    pub(crate) fn try_lock(self: &Arc<Self>) -> bool {
        if !self.is_clean() {
            return false;
        }
        let mut stages = self.stages.lock();
        let expected = stages.expected();
        if expected == Expected::NoRecord {
            drop(stages);
            self.fence(ReplyTo::default);
            return false;
        }
        let locked = Locked { expected, prepared: VecDeque::new(), bytes: 0 };
        stages.groups.get_or_insert_default().lock = Some(Box::new(locked));
        self.turn_flags.fetch_or(IS_LOCKED, Relaxed);
        true
    }

    /// Call it if no transaction holds the lock. False until every one has been committed.
    pub(crate) fn try_unlock(&self) -> bool {
        let is_clean = self.is_clean();
        if is_clean {
            self.stages.lock().groups.get_or_insert_default().lock = None;
            self.turn_flags.fetch_and(!IS_LOCKED, Relaxed);
        }
        is_clean
    }

    pub(crate) fn has_room_to_prepare(&self) -> bool {
        let has_room =
            |it: &mut Locked| it.prepared.len() < MOST_PREPARED && it.bytes < MOST_PREPARED_BYTES;
        self.stages.lock().locked().is_some_and(has_room)
    }

    /// Hears whether all that is prepared now gets committed. `None` if there is nothing.
    pub(crate) fn watch_prepared(&self) -> Option<ReplyReceiver<()>> {
        let mut stages = self.stages.lock();
        let newest = stages.locked()?.newest()?;
        let (reply, committed) = channel(Waker::noop());
        reply.put(());
        newest.replies.push(reply);
        Some(committed)
    }

    /// Only the transaction itself, whose replies are kept, may see what it has changed.
    #[cold]
    pub(super) fn holds_while_locked(&self, reply: &ReplyTo) -> bool {
        if self.has_turn_flag(HAS_FAILED) {
            self.refuse_turn(called_fail());
        }
        !reply.is_kept() || self.failure().is_some()
    }

    /// Moves the dirty stage on, and gives this grain's part of the transaction's group.
    pub(crate) fn prepare(&self, attempt: u64, record: RecordChange) -> Result<Group, CallError> {
        let mut stages = self.stages.lock();
        if let Some(error) = &stages.failure {
            return Err(error.clone());
        }
        self.flags.store(UNCOMMITTED, SeqCst);
        let change = new_change(self.identity.id.clone(), stages.expected(), record);
        let held = Held { replies: take(&mut stages.dirty), turns: self.dirty_turns.take_turns() };
        let mut effects = stages.groups.get_or_insert_default().take_dirty();
        let mut with_effects = change.clone();
        let sends = effects.fill(&mut with_effects);
        let group = Group::new(vec![with_effects], sends);

        let (sends, bytes) = (group.sends.len(), group.size());
        let locked = stages.locked().expect("only a transaction that holds the lock prepares");
        (locked.expected, locked.bytes) = (change.leaves(), locked.bytes + bytes);
        locked.prepared.push_back(Prepared { attempt, change, effects, held, sends, bytes });
        Ok(group)
    }

    /// Acts on the outcome of an attempt, if that has a prepared change. Any thread may call it.
    pub(crate) fn end_prepared(&self, attempt: u64, outcome: Outcome) {
        let mut stages = self.stages.lock();
        let Some(locked) = stages.locked() else { return };
        let Some(place) = locked.prepared.iter().position(|it| it.attempt == attempt) else {
            return;
        };
        if (place, outcome) != (0, Outcome::Committed) {
            let error = CallError::maybe_run(ErrorKind::Aborted)
                .because("the grain was reloaded, because the commit of a transaction failed");
            let replies = self.drop_prepared(&mut stages, place, outcome);
            stages.failure.get_or_insert_with(|| error.clone());
            stages.wake_task();
            drop(stages);
            return self.fail_held(Held { replies, turns: 0 }, &error);
        }
        let Prepared { change, held, sends, bytes, .. } =
            locked.prepared.pop_front().expect("it was found");
        locked.bytes -= bytes;
        stages.note_committed(Some(&change));
        if stages.is_committed() {
            if stages.failure.is_none() {
                self.flags.fetch_and(!UNCOMMITTED, SeqCst);
            }
            stages.wake_task();
        }
        drop(stages);
        if sends > 0 {
            count_many(Count::MessageSent, self.identity.actor, "", sends as u64);
        }
        for reply in held.replies {
            Permit::release_reply(self.permit.as_ref(), reply);
        }
    }

    /// Forgets the prepared changes from `place` on, of which the first had this outcome. Gives their replies.
    pub(super) fn drop_prepared(
        &self,
        stages: &mut Stages,
        place: usize,
        outcome: Outcome,
    ) -> Vec<ReplyTo> {
        let dropped = stages.locked().map(|it| it.prepared.split_off(place)).unwrap_or_default();
        if !dropped.is_empty() && outcome != Outcome::Aborted {
            self.storage.fence_before_next_load(&self.identity.id);
        }
        dropped.into_iter().flat_map(|prepared| prepared.held.replies).collect()
    }
}
