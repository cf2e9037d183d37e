//! One activation's way to the store, and the answers that wait on it.
//!
//! A change is *dirty* while it is only in memory, *sealed* once it is encoded, and *writing* once a
//! batch has taken it. An answer waits at the latest of these stages that it may have seen. One write
//! is under way at a time, and a newer sealed state replaces one that no batch has taken yet.

use std::{
    mem::take,
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicU64, Ordering::SeqCst},
    },
    task::{Poll, Waker},
};

use actors_core::{
    __private::{BoxError, Fault, Mutex, ReplyTo, Sight},
    AskError, ErrorKind,
};

use crate::{
    cluster::{Permit, evicted},
    identity::Identity,
    storage::{Storage, new_revision},
    store::{Record, StoreError, Write},
};

const DIRTY: u8 = 1;
/// Something is sealed or writing, or has failed.
const UNSETTLED: u8 = 2;

/// A state as bytes, or `None` for its deletion.
type Encoded = Option<Arc<[u8]>>;

pub(crate) struct Journal {
    identity: Identity,
    version: u32,
    storage: Arc<Storage>,
    permit: Option<Arc<Permit>>,
    /// Spares a grain that is only read the lock.
    flags: AtomicU8,
    /// Counts the states that have been loaded or ended.
    epoch: AtomicU64,
    stages: Mutex<Stages>,
}

#[derive(Default)]
struct Stages {
    revision: Option<i64>,
    on_dirty: Vec<ReplyTo>,
    sealed: Option<(Encoded, Vec<ReplyTo>)>,
    writing: Option<Vec<ReplyTo>>,
    /// Writes that are committed, and whose answers are being let go. The activation outlasts them,
    /// or its silo could give up its permit first.
    releasing: u32,
    failure: Option<Fault>,
    task: Option<Waker>,
    /// What is dirty will never be sealed.
    is_closed: bool,
}

/// A journal at one moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Standing {
    pub(crate) has_failed: bool,
    pub(crate) is_writing: bool,
    pub(crate) is_committed: bool,
    pub(crate) held: usize,
    pub(crate) held_on_dirty: usize,
}

impl Journal {
    pub(crate) fn new(
        identity: Identity,
        version: u32,
        storage: Arc<Storage>,
        permit: Option<Arc<Permit>>,
    ) -> Arc<Self> {
        let (flags, epoch, stages) = Default::default();
        Arc::new(Self { identity, version, storage, permit, flags, epoch, stages })
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub(crate) fn error(&self, action: &'static str, fault: Fault) -> AskError {
        self.identity.error(action, fault)
    }

    /// Starts afresh from a record that has just been claimed. Nothing may be sealed or writing.
    pub(crate) fn open(&self, revision: Option<i64>, task: Waker) {
        self.epoch.fetch_add(1, SeqCst);
        *self.stages.lock() = Stages { revision, task: Some(task), ..Stages::default() };
        self.flags.store(0, SeqCst);
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    #[inline]
    pub(crate) fn touch(&self) {
        if !self.is_dirty() {
            self.flags.fetch_or(DIRTY, SeqCst);
        }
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

    pub(crate) fn standing(&self) -> Standing {
        let Stages { on_dirty, sealed, writing, failure, .. } = &*self.stages.lock();
        let on_sealed = sealed.as_ref().map_or(0, |(_, replies)| replies.len());
        Standing {
            has_failed: failure.is_some(),
            is_writing: writing.is_some(),
            is_committed: sealed.is_none() && writing.is_none(),
            held: on_dirty.len() + on_sealed + writing.as_ref().map_or(0, Vec::len),
            held_on_dirty: on_dirty.len(),
        }
    }

    pub(crate) fn failure(&self) -> Option<Fault> {
        self.stages.lock().failure.clone()
    }

    /// Ready once nothing is sealed or writing. Only for the activation's own task.
    pub(crate) fn poll_committed(&self) -> Poll<()> {
        let Stages { sealed, writing, releasing, .. } = &*self.stages.lock();
        if sealed.is_none() && writing.is_none() && *releasing == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Releases an answer once what it saw is committed.
    pub(crate) fn release(&self, reply: ReplyTo, sight: Sight) {
        let is_stale = || matches!(sight, Sight::Of(epoch) if epoch != self.epoch());
        if self.is_clean() && !is_stale() {
            return Permit::release(self.permit.as_ref(), reply);
        }
        let mut stages = self.stages.lock();
        let Stages { on_dirty, sealed, writing, failure, is_closed, .. } = &mut *stages;
        let saw_dirty = sight != Sight::Earlier && self.is_dirty();
        let ended = || Fault::maybe_run(ErrorKind::Aborted).because("the grain's activation ended");
        let failure =
            failure.clone().or_else(|| (is_stale() || (saw_dirty && *is_closed)).then(ended));
        let held = saw_dirty.then_some(on_dirty);
        let held = held.or(sealed.as_mut().map(|(_, replies)| replies)).or(writing.as_mut());
        if let Some(held) = held.filter(|_| failure.is_none()) {
            return held.push(reply);
        }
        drop(stages);
        match failure {
            Some(fault) => reply.fail(fault),
            None => Permit::release(self.permit.as_ref(), reply),
        }
    }

    pub(crate) fn seal(self: &Arc<Self>, data: Encoded) {
        let mut stages = self.stages.lock();
        self.flags.store(UNSETTLED, SeqCst);
        if stages.failure.is_some() {
            return;
        }
        let is_first = stages.sealed.is_none() && stages.writing.is_none();
        let mut replies = stages.sealed.take().map(|(_, replies)| replies).unwrap_or_default();
        replies.append(&mut stages.on_dirty);
        stages.sealed = Some((data, replies));
        drop(stages);
        if is_first {
            self.storage.commit(Arc::clone(self));
        }
    }

    /// The dirty state cannot be encoded. What was sealed before it is still written.
    pub(crate) fn refuse(&self, cause: BoxError) {
        let fault = self.log(format!("its state cannot be stored: {cause}").into());
        self.undo(&fault);
        let mut stages = self.stages.lock();
        self.flags.store(UNSETTLED, SeqCst);
        stages.failure.get_or_insert(fault);
        stages.task.iter().for_each(Waker::wake_by_ref);
    }

    /// Fails the answers that saw changes which will never be sealed.
    pub(crate) fn undo(&self, fault: &Fault) {
        let undone = take(&mut self.stages.lock().on_dirty);
        undone.into_iter().for_each(|reply| reply.fail(fault.clone()));
    }

    /// Cuts off any value or reply that outlives the state.
    pub(crate) fn close(&self) {
        self.epoch.fetch_add(1, SeqCst);
        self.stages.lock().is_closed = true;
    }

    /// Gives up everything that is not committed.
    pub(crate) fn fail(&self, fault: Fault) {
        let mut stages = self.stages.lock();
        self.flags.fetch_or(UNSETTLED, SeqCst);
        stages.failure.get_or_insert_with(|| fault.clone());
        let (writing, sealed) = (stages.writing.take(), stages.sealed.take().map(|it| it.1));
        let (on_dirty, task) = (take(&mut stages.on_dirty), stages.task.clone());
        drop(stages);
        let held = writing.into_iter().chain(sealed).flatten().chain(on_dirty);
        held.for_each(|reply| reply.fail(fault.clone()));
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
        let mut stages = self.stages.lock();
        let (data, replies) = stages.sealed.take()?;
        stages.writing = Some(replies);
        let record = data.map(|data| Record::new(new_revision(), self.version, data));
        Some(Write::new(self.identity.id.clone(), stages.revision, record))
    }

    pub(crate) fn end_write(self: &Arc<Self>, write: &Write, made: Result<bool, StoreError>) {
        match made {
            Ok(true) => {}
            Ok(false) => {
                return self.fail(self.log("another writer has changed its record".into()));
            }
            Err(error) => return self.fail(self.log(error.into())),
        }
        let mut stages = self.stages.lock();
        stages.revision = write.record().map(Record::revision);
        let (replies, has_more) = (stages.writing.take(), stages.sealed.is_some());
        if !has_more && stages.failure.is_none() {
            self.flags.fetch_and(!UNSETTLED, SeqCst);
        }
        stages.releasing += 1;
        drop(stages);
        if has_more {
            self.storage.commit(Arc::clone(self));
        }
        let permit = self.permit.as_ref();
        replies.into_iter().flatten().for_each(|reply| Permit::release(permit, reply));
        let mut stages = self.stages.lock();
        stages.releasing -= 1;
        stages.task.iter().for_each(Waker::wake_by_ref);
    }

    fn log(&self, cause: BoxError) -> Fault {
        let Identity { id, name, .. } = &self.identity;
        let (grain, key, error) = (id.kind(), &**name, cause.to_string());
        tracing::error!(target: "actors_grains", grain, key, error, "commit failed");
        Fault::maybe_run(ErrorKind::Storage).because(cause)
    }
}
