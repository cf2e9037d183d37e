//! One activation's commits, and the replies that are held until those are durable.
//!
//! # Protocol
//!
//! A caller must never learn of a change that a crash could still undo. So a reply is *held* until the
//! state that its turn saw is committed. The grain does not wait, and goes on to its next turn.
//!
//! A change moves through these stages. Each has a list of held replies, which moves with it.
//!
//! | Stage | The change is | Entered by | On |
//! |---|---|---|---|
//! | dirty | only in memory | `mark_dirty` | the turn that changes the `Stored` |
//! | staged | encoded, and queued for a batch | `stage` | the activation's task |
//! | writing | at the store | `begin_write` | the batch's task |
//! | committed | durable, so its replies are released | `end_write` | the batch's task |
//!
//! When a turn ends, `runtime/activation.rs` gives its reply to [`CommitPipeline::hold_or_release`], with a
//! `StateSeen` that says which changes the turn saw. That adds the reply to the newest such stage, or
//! releases it at once if no change is on its way. One write is under way at a time. A newer staged state
//! replaces one that no batch has taken yet, and takes over its replies.
//!
//! A failed write fails the replies of every stage, and all later ones, until `open` starts the next
//! incarnation from the stored record. A failed turn fails only the replies of the dirty stage (`undo`).
//!
//! Messages, receipts and rows move through the same stages, which `pipeline/groups.rs` explains. While a
//! transaction has locked the grain, its changes take another way, in `pipeline/transactions.rs`.
//!
//! # Why nothing is lost
//!
//! - One lock guards the stages. A reply is in one list, and whoever takes the list ends the reply.
//! - A staged state always has a batch coming. `stage` queues the pipeline if it was idle, and otherwise
//!   `end_write` does. Both decide under the lock, so exactly one of them does.
//! - `open` stores the task's waker before any write. The end of each write wakes it, as does a failure.
//! - `flags` lets a reply skip the lock. While an incarnation runs, `UNCOMMITTED` changes only under the
//!   lock. It replaces `DIRTY` in one atomic write, so the flags are never empty while a change is on its
//!   way.
//!
//! `models.rs` checks these races. Next, `runtime/activation/turn_hooks.rs` decides when to stage, and
//! `storage.rs` makes the writes.

mod groups;
mod transactions;
mod turns;
mod writes;

use std::{
    mem::take,
    sync::Arc,
    task::{Poll, Waker},
};

use actors_core::{
    __private::{
        host::{BoxError, CallError, ReplyTo, StateSeen},
        platform::simulation::{self, Record},
    },
    ErrorKind,
};

use self::groups::GroupStages;
pub(crate) use self::{
    groups::Owner,
    transactions::Outcome,
    turns::{MessageTurns, WholeTurn},
    writes::as_group,
};
pub(super) use self::{groups::new_change, writes::Commit};
use super::{Identity, Storage, dirty_turns::DirtyTurns};
use crate::{
    error::activation_ended,
    permit::Permit,
    store::groups::RecordChange,
    sys::{
        Mutex,
        atomic::{
            AtomicU8, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    telemetry::{Count, Measure, count, count_many, log_grain, measure},
};

/// The state in memory has changed since it was last staged.
const DIRTY: u8 = 1;
/// Something is staged or writing, or has failed.
const UNCOMMITTED: u8 = 2;
/// The dirty stage has effects.
const EFFECTS: u8 = 4;
/// Below this many bytes, a state is cheap to stage.
const LARGE_STATE: usize = 16 << 10;

/// A state's version and bytes.
type Encoded = (u32, Arc<[u8]>);

/// Converts an encoded state to the older schema version `write_version`. It fails if that version cannot
/// hold the state.
pub type Downgrade = fn(&[u8]) -> Result<(u32, Arc<[u8]>), BoxError>;

/// Checks that an encoded state would load again.
type Verify = fn(&[u8]) -> Result<(), BoxError>;

/// How the state of one grain type is written: the settings of its `#[state(..)]`.
pub(crate) struct StateFormat {
    pub(crate) version: u32,
    pub(crate) verify: Option<Verify>,
    pub(crate) downgrade: Option<Downgrade>,
}

pub(crate) struct CommitPipeline {
    pub(crate) identity: Identity,
    format: &'static StateFormat,
    pub(crate) storage: Arc<Storage>,
    permit: Option<Arc<Permit>>,
    owner: Owner,
    flags: AtomicU8,
    /// What the end of a turn has to attend to, as listed in `pipeline/turns.rs`.
    turn_flags: AtomicU8,
    pub(crate) dirty_turns: DirtyTurns,
    last_size: AtomicUsize,
    /// The handler's index plus one while an exclusive async turn runs, and otherwise zero.
    running: AtomicUsize,
    /// Changes when an incarnation begins or ends. A `Stored` or a `Reply` from an older epoch has no
    /// effect.
    epoch: AtomicU64,
    stages: Mutex<Stages>,
}

#[derive(Default)]
struct Stages {
    /// The stored record's revision. The next write succeeds only if the record still has it.
    revision: Option<i64>,
    /// The replies that saw dirty changes.
    dirty: Vec<ReplyTo>,
    /// The index of the handler that gave all those replies. `None` if several did, or if an actor waits
    /// for one of them.
    dirty_handler: Option<usize>,
    /// What to do with the record next.
    staged: Option<(RecordChange, Held)>,
    writing: Option<Held>,
    /// `None` unless the incarnation uses messages, idempotency keys or tables.
    groups: Option<Box<GroupStages>>,
    /// Writes that are committed, and whose replies are being released. The activation must outlast
    /// them, or its silo could give up its permit first.
    releasing: u32,
    failure: Option<CallError>,
    task: Option<Waker>,
    /// The incarnation has ended, so what is dirty will never be staged.
    is_closed: bool,
}

/// What depends on one write.
#[derive(Default)]
struct Held {
    replies: Vec<ReplyTo>,
    /// How many turns made its changes.
    turns: u64,
}

/// A pipeline at one moment.
#[derive(Clone, Copy)]
pub(crate) struct PipelineStatus {
    pub(crate) has_failed: bool,
    pub(crate) is_writing: bool,
    /// Nothing is staged or writing.
    pub(crate) is_committed: bool,
    /// How many replies are held, and how many of those at the dirty stage.
    pub(crate) held: usize,
    pub(crate) held_on_dirty: usize,
    /// The dirty stage has sent or consumed a message.
    pub(crate) has_dirty_messages: bool,
    /// The effects that are not committed take so much room that the next turn must wait.
    pub(crate) has_too_many_effects: bool,
}

impl Stages {
    fn is_committed(&self) -> bool {
        self.staged.is_none()
            && self.writing.is_none()
            && self.groups.as_ref().is_none_or(|groups| groups.prepared().next().is_none())
    }

    /// The replies that wait for the newest change that a turn has seen, if that is not committed.
    fn newest(&mut self, saw_dirty: bool) -> Option<&mut Vec<ReplyTo>> {
        let write = self.staged.as_mut().map(|(_, held)| held).or(self.writing.as_mut());
        let write = write.or_else(|| self.groups.as_mut()?.lock.as_mut()?.newest());
        if saw_dirty { Some(&mut self.dirty) } else { write.map(|held| &mut held.replies) }
    }

    fn wake_task(&self) {
        if let Some(task) = &self.task {
            task.wake_by_ref();
        }
    }
}

impl CommitPipeline {
    pub(crate) fn new(
        identity: Identity,
        format: &'static StateFormat,
        storage: Arc<Storage>,
        permit: Option<Arc<Permit>>,
        owner: Owner,
    ) -> Arc<Self> {
        Arc::new(Self {
            identity,
            format,
            storage,
            permit,
            owner,
            flags: AtomicU8::new(0),
            turn_flags: AtomicU8::new(0),
            dirty_turns: DirtyTurns::default(),
            last_size: AtomicUsize::new(0),
            running: AtomicUsize::new(0),
            epoch: AtomicU64::new(0),
            stages: Mutex::default(),
        })
    }

    /// Starts an incarnation from a record that has just been claimed. Nothing may be staged or writing.
    pub(crate) fn open(&self, revision: Option<i64>, task: Waker) {
        self.epoch.fetch_add(1, SeqCst);
        *self.stages.lock() = Stages { revision, task: Some(task), ..Stages::default() };
        self.flags.store(0, SeqCst);
        self.turn_flags.store(0, Relaxed);
        self.dirty_turns.clear();
    }

    /// As [`Self::open`], for a new pipeline of an incarnation that has no state and is running already.
    pub(crate) fn adopt(&self, task: Waker) {
        self.stages.lock().task = Some(task);
    }

    /// Ends the incarnation. A `Stored` that outlives it can write nothing, and a late reply fails.
    pub(crate) fn close(&self) {
        self.epoch.fetch_add(1, SeqCst);
        self.stages.lock().is_closed = true;
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    #[inline]
    pub(crate) fn mark_dirty(&self) {
        self.dirty_turns.note_change();
        if !self.has_changed_state() {
            self.flags.fetch_or(DIRTY, SeqCst);
        }
    }

    #[inline]
    pub(super) fn has_changed_state(&self) -> bool {
        self.flags.load(SeqCst) & DIRTY != 0
    }

    /// Whether there is something to stage.
    #[inline]
    pub(crate) fn is_dirty(&self) -> bool {
        self.flags.load(SeqCst) & (DIRTY | EFFECTS) != 0
    }

    /// Whether the state in memory is the stored one.
    #[inline]
    pub(crate) fn is_clean(&self) -> bool {
        self.flags.load(SeqCst) == 0
    }

    fn is_large(&self) -> bool {
        self.last_size.load(Relaxed) >= LARGE_STATE
    }

    #[inline]
    pub(crate) fn note_running(&self, handler: Option<usize>) {
        self.running.store(handler.map_or(0, |handler| handler + 1), Relaxed);
    }

    /// Whether staging can be put off past one more turn of `handler`. That pays only for a large state. It
    /// is done only if the dirty stage's replies all came from that handler and go to no actor, so that the
    /// turn is not likely to be waiting for one of their callers.
    pub(crate) fn is_worth_deferring(&self, handler: usize) -> bool {
        if !self.is_large() {
            return false;
        }
        let Stages { dirty, dirty_handler, .. } = &*self.stages.lock();
        dirty.is_empty() || *dirty_handler == Some(handler)
    }

    pub(crate) fn status(&self) -> PipelineStatus {
        let stages = self.stages.lock();
        let writes = stages.staged.iter().map(|(_, held)| held).chain(&stages.writing);
        let groups = stages.groups.as_deref();
        PipelineStatus {
            has_failed: stages.failure.is_some(),
            is_writing: stages.writing.is_some(),
            is_committed: stages.is_committed(),
            held: stages.dirty.len() + writes.map(|held| held.replies.len()).sum::<usize>(),
            held_on_dirty: stages.dirty.len(),
            has_dirty_messages: groups.is_some_and(GroupStages::has_dirty_messages),
            has_too_many_effects: groups.is_some_and(GroupStages::is_too_large),
        }
    }

    pub(crate) fn failure(&self) -> Option<CallError> {
        self.stages.lock().failure.clone()
    }

    /// Ready once every write has ended. It wakes only the task that was given to [`Self::open`].
    pub(crate) fn poll_committed(&self) -> Poll<()> {
        let stages = self.stages.lock();
        if stages.is_committed() && stages.releasing == 0 { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Releases a reply once what it has `seen` is committed, or fails it if that never will be.
    pub(crate) fn hold_or_release(&self, reply: ReplyTo, seen: StateSeen) {
        let is_stale = || matches!(seen, StateSeen::Epoch(epoch) if epoch != self.epoch());
        if self.is_clean() && !is_stale() {
            return Permit::release_reply(self.permit.as_ref(), reply);
        }
        let running = self.running.load(Relaxed).checked_sub(1);
        let handler = running.filter(|_| self.is_large() && !reply.is_from_a_turn());
        let mut stages = self.stages.lock();
        // A reentrant turn that ends while another turn has the state cannot have seen that turn's changes.
        let may_have_sent =
            || stages.groups.as_ref().is_some_and(|groups| groups.has_stateless_sends);
        let saw_dirty =
            (seen != StateSeen::BeforeSuspendedTurn || may_have_sent()) && self.is_dirty();
        if saw_dirty {
            let is_alike = stages.dirty.is_empty() || stages.dirty_handler == handler;
            stages.dirty_handler = handler.filter(|_| is_alike);
        }
        let is_lost = is_stale() || (saw_dirty && stages.is_closed);
        let failure = stages.failure.clone().or_else(|| is_lost.then(activation_ended));
        if let Some(held) = stages.newest(saw_dirty).filter(|_| failure.is_none()) {
            return held.push(reply);
        }
        drop(stages);
        match failure {
            Some(error) => reply.fail(error),
            None => Permit::release_reply(self.permit.as_ref(), reply),
        }
    }

    /// What to do with the record, given the encoded state, or `None` to delete it. A failure ends the
    /// incarnation.
    pub(super) fn record_change(
        &self,
        data: Result<Option<Vec<u8>>, BoxError>,
    ) -> Result<RecordChange, CallError> {
        match data.and_then(|data| data.map(|data| self.to_store(data)).transpose()) {
            Ok(Some((version, data))) => Ok(RecordChange::Put(version, data)),
            Ok(None) => Ok(RecordChange::Delete),
            Err(cause) => Err(self.fail_to_encode(&cause)),
        }
    }

    /// Moves the dirty stage on.
    pub(super) fn stage(self: &Arc<Self>, record: RecordChange) {
        let mut stages = self.stages.lock();
        self.flags.store(UNCOMMITTED, SeqCst);
        if stages.failure.is_some() {
            return;
        }
        let was_idle = stages.is_committed();
        let (earlier, mut held) = stages.staged.take().unwrap_or_default();
        held.replies.append(&mut stages.dirty);
        held.turns += self.dirty_turns.take_turns();
        let record = if matches!(record, RecordChange::Keep) { earlier } else { record };
        stages.staged = Some((record, held));
        if let Some(groups) = &mut stages.groups {
            groups.stage();
        }
        drop(stages);
        if was_idle {
            self.storage.queue_commit(Arc::clone(self));
        }
    }

    /// The version and bytes to write for an encoded state.
    fn to_store(&self, data: Vec<u8>) -> Result<Encoded, BoxError> {
        let StateFormat { version, verify, downgrade } = *self.format;
        let Identity { id, name, actor } = &self.identity;
        self.last_size.store(data.len(), Relaxed);
        measure(Measure::StateSize, actor, "", data.len() as f64);
        let downgrade_error = match downgrade.map(|downgrade| downgrade(&data)).transpose() {
            Ok(Some(older)) => return Ok(older),
            other => other.err(),
        };
        verify.map_or(Ok(()), |verify| verify(&data))?;
        if let Some(why) = downgrade_error.map(|error| error.to_string()) {
            log_grain!(warn, id.kind(), &**name, version, why, "state not downgraded");
        }
        Ok((version, data.into()))
    }

    /// The dirty state cannot be encoded or read back. What was staged before it is still written.
    fn fail_to_encode(&self, cause: &BoxError) -> CallError {
        let cause = format!("nothing was stored of the latest changes to its state: {cause}");
        let error = self.report(ErrorKind::Codec, cause.into());
        self.undo(&error);
        self.fail_later_turns(error.clone());
        error
    }

    pub(crate) fn fail_later_turns(&self, error: CallError) {
        let mut stages = self.stages.lock();
        self.flags.store(UNCOMMITTED, SeqCst);
        stages.failure.get_or_insert(error);
        stages.wake_task();
    }

    /// Gives up the dirty changes, and fails the replies that saw them.
    pub(crate) fn undo(&self, error: &CallError) {
        let mut stages = self.stages.lock();
        let (replies, _effects) =
            (take(&mut stages.dirty), stages.groups.as_mut().map(|groups| groups.take_dirty()));
        drop(stages);
        self.fail_held(Held { replies, turns: self.dirty_turns.take_turns() }, error);
    }

    /// Gives up everything that is not committed, and fails every reply from now on.
    pub(crate) fn fail(&self, error: CallError) {
        let mut stages = self.stages.lock();
        self.flags.fetch_or(UNCOMMITTED, SeqCst);
        stages.failure.get_or_insert_with(|| error.clone());
        let mut lost = stages.writing.take().unwrap_or_default();
        let (_, staged) = stages.staged.take().unwrap_or_default();
        lost.turns += staged.turns;
        lost.replies.extend(staged.replies.into_iter().chain(take(&mut stages.dirty)));
        lost.replies.extend(self.drop_prepared(&mut stages, 0, Outcome::Unknown));
        drop(stages);
        self.fail_held(lost, &error);
        self.stages.lock().wake_task();
    }

    fn fail_held(&self, Held { replies, turns }: Held, error: &CallError) {
        // A tell has no caller to hear that its turn's changes are gone, so they are logged. A transaction has one.
        if turns > 0 && !self.is_locked() {
            let (Identity { id, name, actor }, why) = (&self.identity, error.to_string());
            count_many(Count::UndoneTurn, actor, "", turns);
            log_grain!(warn, id.kind(), &**name, turns, why, "turns undone");
            simulation::record(Record::Loss, || {
                format!("{turns} turn(s) of {actor} {name:?} are undone: {why}")
            });
        }
        for reply in replies {
            reply.fail(error.clone());
        }
    }

    /// Logs and counts a failed commit, and gives the error for its callers.
    fn report(&self, kind: ErrorKind, cause: BoxError) -> CallError {
        let Identity { id, name, actor } = &self.identity;
        count(Count::CommitFailure, actor, "");
        self.identity.report_failure("commit", &cause);
        log_grain!(error, id.kind(), &**name, error = cause.to_string(), "commit failed");
        CallError::maybe_run(kind).because(cause)
    }
}
