//! One activation's way to the store, and the answers that wait on it.
//!
//! A change is *dirty* while it is only in memory, *sealed* once it is encoded, and *writing* once a
//! batch has taken it. An answer waits at the latest of these stages that it may have seen. One write
//! is under way at a time, and a newer sealed state replaces one that no batch has taken yet.

use std::{
    mem::take,
    sync::{
        Arc,
        atomic::{
            AtomicU8, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::{Poll, Waker},
};

use actors_core::{
    __private::{
        host::{BoxError, CallError, Mutex, ReplyTo, StateSeen},
        telemetry::{Count, Measure, count, count_many, log_limited, measure},
    },
    AskError, ErrorKind,
};

use super::{
    dirty_turns::DirtyTurns,
    identity::Identity,
    storage::{Storage, new_revision},
};
use crate::{
    StoreError,
    error::evicted,
    permit::Permit,
    store::{Record, Write},
};

const DIRTY: u8 = 1;
/// Something is sealed or writing, or has failed.
const UNCOMMITTED: u8 = 2;
/// Below this many bytes, a state is cheap to seal.
const LARGE_STATE: usize = 16 << 10;

/// A state's version and bytes, or `None` for its deletion.
type Encoded = Option<(u32, Arc<[u8]>)>;

type Verify = fn(&[u8]) -> Result<(), BoxError>;

/// Gives `write_version` and an encoded state's bytes in it, or says why it cannot hold the state.
pub type Downgrade = fn(&[u8]) -> Result<(u32, Arc<[u8]>), BoxError>;

/// How the state of one grain type is written: the settings of its `#[state(..)]`.
pub(crate) struct StateFormat {
    pub(crate) version: u32,
    /// Checks that the encoded state would load again.
    pub(crate) verify: Option<Verify>,
    pub(crate) downgrade: Option<Downgrade>,
}

pub(crate) struct CommitPipeline {
    identity: Identity,
    format: &'static StateFormat,
    storage: Arc<Storage>,
    permit: Option<Arc<Permit>>,
    /// Spares a grain that is only read the lock.
    flags: AtomicU8,
    pub(crate) dirty_turns: DirtyTurns,
    last_size: AtomicUsize,
    /// One more than the handler of the exclusive async turn that is running, or zero.
    running: AtomicUsize,
    /// Counts the states that have been loaded or ended.
    epoch: AtomicU64,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    revision: Option<i64>,
    on_dirty: Vec<ReplyTo>,
    /// The handler that gave all of those, unless an actor's turn waits for one.
    dirty_handler: Option<usize>,
    staged: Option<(Encoded, Vec<ReplyTo>)>,
    writing: Option<Vec<ReplyTo>>,
    /// The turns whose changes are sealed, and those whose changes are being written.
    staged_turns: u64,
    writing_turns: u64,
    /// Writes that are committed, and whose answers are being let go. The activation outlasts them,
    /// or its silo could give up its permit first.
    releasing: u32,
    failure: Option<CallError>,
    task: Option<Waker>,
    /// What is dirty will never be sealed.
    is_closed: bool,
}

/// A journal at one moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct PipelineStatus {
    pub(crate) has_failed: bool,
    pub(crate) is_writing: bool,
    pub(crate) is_committed: bool,
    pub(crate) held: usize,
    pub(crate) held_on_dirty: usize,
}

impl CommitPipeline {
    pub(crate) fn new(
        identity: Identity,
        format: &'static StateFormat,
        storage: Arc<Storage>,
        permit: Option<Arc<Permit>>,
    ) -> Arc<Self> {
        let (flags, dirty_turns, last_size, running, epoch, inner) = Default::default();

        Arc::new(Self {
            identity,
            format,
            storage,
            permit,
            flags,
            dirty_turns,
            last_size,
            running,
            epoch,
            inner,
        })
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub(crate) fn error(&self, action: &'static str, error: CallError) -> AskError {
        self.identity.error(action, error)
    }

    /// Starts afresh from a record that has just been claimed. Nothing may be sealed or writing.
    pub(crate) fn open(&self, revision: Option<i64>, task: Waker) {
        self.epoch.fetch_add(1, SeqCst);
        *self.inner.lock() = Inner { revision, task: Some(task), ..Inner::default() };
        self.flags.store(0, SeqCst);
        self.dirty_turns.clear();
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    #[inline]
    pub(crate) fn mark_dirty(&self) {
        self.dirty_turns.mark_dirty();
        if !self.is_dirty() {
            self.flags.fetch_or(DIRTY, SeqCst);
        }
    }

    fn is_large(&self) -> bool {
        self.last_size.load(Relaxed) >= LARGE_STATE
    }

    #[inline]
    pub(crate) fn note_running(&self, handler: Option<usize>) {
        self.running.store(handler.map_or(0, |handler| handler + 1), Relaxed);
    }

    /// Whether sealing costs much, and only callers of `handler` that are not actors wait for it.
    pub(crate) fn is_worth_deferring(&self, handler: usize) -> bool {
        let Inner { on_dirty, dirty_handler, .. } = &*self.inner.lock();
        self.is_large() && (on_dirty.is_empty() || *dirty_handler == Some(handler))
    }

    #[inline]
    pub(crate) fn is_dirty(&self) -> bool {
        self.flags.load(SeqCst) & DIRTY != 0
    }

    /// Whether the state in memory is the stored one.
    #[inline]
    pub(crate) fn is_clean(&self) -> bool {
        self.flags.load(SeqCst) == 0
    }

    pub(crate) fn status(&self) -> PipelineStatus {
        let Inner { on_dirty, staged, writing, failure, .. } = &*self.inner.lock();
        let on_staged = staged.as_ref().map_or(0, |(_, replies)| replies.len());
        PipelineStatus {
            has_failed: failure.is_some(),
            is_writing: writing.is_some(),
            is_committed: staged.is_none() && writing.is_none(),
            held: on_dirty.len() + on_staged + writing.as_ref().map_or(0, Vec::len),
            held_on_dirty: on_dirty.len(),
        }
    }

    pub(crate) fn failure(&self) -> Option<CallError> {
        self.inner.lock().failure.clone()
    }

    /// Ready once nothing is sealed or writing. Only for the activation's own task.
    pub(crate) fn poll_committed(&self) -> Poll<()> {
        let Inner { staged, writing, releasing, .. } = &*self.inner.lock();
        if staged.is_none() && writing.is_none() && *releasing == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Releases an answer once what it saw is committed.
    pub(crate) fn release(&self, reply: ReplyTo, seen: StateSeen) {
        let is_stale = || matches!(seen, StateSeen::Epoch(epoch) if epoch != self.epoch());
        if self.is_clean() && !is_stale() {
            return Permit::release(self.permit.as_ref(), reply);
        }
        let running = self.running.load(Relaxed).checked_sub(1);
        let handler = running.filter(|_| self.is_large() && !reply.is_from_a_turn());
        let mut inner = self.inner.lock();
        let saw_dirty = seen != StateSeen::BeforeTurn && self.is_dirty();
        if saw_dirty {
            let is_alike = inner.on_dirty.is_empty() || inner.dirty_handler == handler;
            inner.dirty_handler = handler.filter(|_| is_alike);
        }
        let Inner { on_dirty, staged, writing, failure, is_closed, .. } = &mut *inner;
        let ended =
            || CallError::maybe_run(ErrorKind::Aborted).because("the grain's activation ended");
        let failure =
            failure.clone().or_else(|| (is_stale() || (saw_dirty && *is_closed)).then(ended));
        let held = saw_dirty.then_some(on_dirty);
        let held = held.or(staged.as_mut().map(|(_, replies)| replies)).or(writing.as_mut());
        if let Some(held) = held.filter(|_| failure.is_none()) {
            return held.push(reply);
        }
        drop(inner);
        match failure {
            Some(error) => reply.fail(error),
            None => Permit::release(self.permit.as_ref(), reply),
        }
    }

    /// Takes the dirty state as bytes, or `None` for its deletion.
    pub(crate) fn stage(self: &Arc<Self>, data: Result<Option<Vec<u8>>, BoxError>) {
        self.dirty_turns.end_turn();
        let data = match data.and_then(|data| data.map(|data| self.to_store(data)).transpose()) {
            Ok(data) => data,
            Err(cause) => return self.refuse(&cause),
        };
        let mut inner = self.inner.lock();
        self.flags.store(UNCOMMITTED, SeqCst);
        if inner.failure.is_some() {
            return;
        }
        inner.staged_turns += self.dirty_turns.take_turns();
        let is_first = inner.staged.is_none() && inner.writing.is_none();
        let mut replies = inner.staged.take().map(|(_, replies)| replies).unwrap_or_default();
        replies.append(&mut inner.on_dirty);
        inner.staged = Some((data, replies));
        drop(inner);
        if is_first {
            self.storage.commit(Arc::clone(self));
        }
    }

    /// The version and bytes to write for an encoded state.
    fn to_store(&self, data: Vec<u8>) -> Result<(u32, Arc<[u8]>), BoxError> {
        self.last_size.store(data.len(), Relaxed);
        measure(Measure::StateSize, self.identity.actor, "", data.len() as f64);
        let downgrade_error =
            match self.format.downgrade.map(|downgrade| downgrade(&data)).transpose() {
                Ok(Some(older)) => return Ok(older),
                other => other.err(),
            };
        self.format.verify.map_or(Ok(()), |verify| verify(&data))?;
        if let Some(why) = downgrade_error {
            let Identity { id, name, .. } = &self.identity;
            let (grain, key, version, why) =
                (id.kind(), &**name, self.format.version, why.to_string());
            log_limited!(
                warn,
                "actors_grains",
                grain,
                grain,
                key,
                version,
                why,
                "state not downgraded"
            );
        }
        Ok((self.format.version, data.into()))
    }

    /// The dirty state cannot be encoded or read back. What was sealed before it is still written.
    fn refuse(&self, cause: &BoxError) {
        let cause = format!("nothing was stored of the latest changes to its state: {cause}");
        let error = self.log(ErrorKind::Codec, cause.into());
        self.undo(&error);
        let mut inner = self.inner.lock();
        self.flags.store(UNCOMMITTED, SeqCst);
        inner.failure.get_or_insert(error);
        inner.task.iter().for_each(Waker::wake_by_ref);
    }

    /// Fails the answers that saw changes which will never be sealed.
    pub(crate) fn undo(&self, error: &CallError) {
        self.count_undone(self.dirty_turns.take_turns(), error);
        let undone = take(&mut self.inner.lock().on_dirty);
        undone.into_iter().for_each(|reply| reply.fail(error.clone()));
    }

    /// Cuts off any value or reply that outlives the state.
    pub(crate) fn close(&self) {
        self.epoch.fetch_add(1, SeqCst);
        self.inner.lock().is_closed = true;
    }

    /// Gives up everything that is not committed.
    pub(crate) fn fail(&self, error: CallError) {
        let mut inner = self.inner.lock();
        self.flags.fetch_or(UNCOMMITTED, SeqCst);
        inner.failure.get_or_insert_with(|| error.clone());
        let (writing, staged) = (inner.writing.take(), inner.staged.take().map(|staged| staged.1));
        let (on_dirty, task) = (take(&mut inner.on_dirty), inner.task.clone());
        let turns = take(&mut inner.staged_turns) + take(&mut inner.writing_turns);
        drop(inner);
        self.count_undone(turns, &error);
        let held = writing.into_iter().chain(staged).flatten().chain(on_dirty);
        held.for_each(|reply| reply.fail(error.clone()));
        task.into_iter().for_each(Waker::wake);
    }

    /// Hands the sealed state to a batch.
    pub(crate) fn begin_write(self: &Arc<Self>) -> Option<Write> {
        if let Some(permit) = self.permit.as_ref().filter(|permit| !permit.holds()) {
            let this = Arc::clone(self);
            permit.defer(Box::new(move |holds| match holds {
                true => this.storage.commit(Arc::clone(&this)),
                false => this.fail(evicted().after_start()),
            }));
            return None;
        }
        let mut inner = self.inner.lock();
        let (data, replies) = inner.staged.take()?;
        (inner.writing, inner.writing_turns) = (Some(replies), take(&mut inner.staged_turns));
        let record = data.map(|(version, data)| Record::new(new_revision(), version, data));
        Some(Write::new(self.identity.id.clone(), inner.revision, record))
    }

    pub(crate) fn end_write(self: &Arc<Self>, write: &Write, made: Result<bool, StoreError>) {
        match made {
            Ok(true) => {}
            Ok(false) => {
                return self.fail(
                    self.log(ErrorKind::Storage, "another writer has changed its record".into()),
                );
            }
            Err(error) => return self.fail(self.log(ErrorKind::Storage, error.into())),
        }
        let mut inner = self.inner.lock();
        inner.revision = write.record().map(Record::revision);
        let (replies, has_more) = (inner.writing.take(), inner.staged.is_some());
        if !has_more && inner.failure.is_none() {
            self.flags.fetch_and(!UNCOMMITTED, SeqCst);
        }
        inner.releasing += 1;
        inner.writing_turns = 0;
        drop(inner);
        if replies.iter().flatten().next().is_some_and(ReplyTo::is_abandoned) {
            self.storage.admission.count_abandoned();
        }
        if has_more {
            self.storage.commit(Arc::clone(self));
        }
        let permit = self.permit.as_ref();
        replies.into_iter().flatten().for_each(|reply| Permit::release(permit, reply));
        let mut inner = self.inner.lock();
        inner.releasing -= 1;
        inner.task.iter().for_each(Waker::wake_by_ref);
    }

    fn log(&self, kind: ErrorKind, cause: BoxError) -> CallError {
        let Identity { id, name, actor } = &self.identity;
        let (grain, key, error) = (id.kind(), &**name, cause.to_string());
        count(Count::CommitFailure, actor, "");
        log_limited!(error, "actors_grains", grain, grain, key, error, "commit failed");
        CallError::maybe_run(kind).because(cause)
    }

    /// A tell has no caller to hear that its turn's changes are gone.
    fn count_undone(&self, turns: u64, why: &CallError) {
        if turns > 0 {
            let Identity { id, name, actor } = &self.identity;
            let (grain, key, why) = (id.kind(), &**name, why.to_string());
            count_many(Count::UndoneTurn, actor, "", turns);
            log_limited!(warn, "actors_grains", grain, grain, key, turns, why, "turns undone");
        }
    }
}
