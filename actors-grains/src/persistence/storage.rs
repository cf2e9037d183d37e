//! The silo's side of its store: loads and commits in batches, and every call under a time limit.
//!
//! # Protocol
//!
//! Loads and commits each have a queue. No timer forms a batch: a batch is whatever has queued while the
//! last was at the store (`batches.rs`). So a quiet silo writes at once, and a busy one shares one
//! transaction among many grains.
//!
//! A load *claims* its record. In a store that several silos share, that replaces the record's revision,
//! which fences any earlier activation: its writes still expect the old revision, and are refused.
//!
//! The commit queue holds pipelines, not states. A batch takes each one's latest staged state only when
//! it starts, and a pipeline is queued again only after its write has ended. So no batch names a grain
//! twice, and a grain's writes stay in order even when two batches run at once.
//!
//! Every write gets an outcome, even if the store hangs or panics. That goes to `pipeline/writes.rs`,
//! which releases or fails the held replies.
//!
//! `storage/commits.rs` makes the writes, and `storage/reads.rs` reads messages, receipts and rows.
//! `storage/transactions.rs` adds the groups of transactions to a batch, and `storage/doubts.rs` deals with a group
//! whose outcome is unknown. `storage/repairs.rs` makes an operator's writes.

mod commits;
mod doubts;
mod reads;
mod repairs;
mod transactions;

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock, Weak, atomic::AtomicBool},
    time::Duration,
};

use actors_core::__private::host::{CallError, Mutex};
use futures::FutureExt;
use tokio::sync::{
    mpsc::{UnboundedReceiver, UnboundedSender, error::SendError, unbounded_channel},
    oneshot,
};

pub(super) use self::reads::KEYS_PER_READ;
pub(crate) use self::{
    commits::CommitListener,
    reads::{Answer, MESSAGES_PER_READ},
    transactions::TransactionReceipt,
};
use self::{
    doubts::GrainsInDoubt,
    reads::{ReadQueues, Reads},
    transactions::TransactionQueue,
};
use super::{Backlog, BacklogEntry, CommitPipeline, admission::Admission, serve_in_batches};
use crate::{
    Store, StoreError,
    error::{silo_stopped, storage_error},
    store::{GrainId, Record, groups::GroupStore},
    sys,
};

/// Shorter than a call's default deadline, so that callers learn the cause.
const STORE_TIMEOUT: Duration = Duration::from_secs(20);

type Load = (GrainId, oneshot::Sender<Result<Option<Record>, CallError>>);
/// The receiving ends of a [`Storage`]'s queues.
type Queues = (UnboundedReceiver<Load>, UnboundedReceiver<QueuedCommit>, ReadQueues);

pub(crate) enum QueuedCommit {
    Pipeline {
        pipeline: Arc<CommitPipeline>,
        _in_backlog: BacklogEntry,
    },
    /// Stands for the first one in the [`TransactionQueue`].
    Transaction,
}

pub(crate) struct Storage {
    /// `None` once the silo has stopped, so that handles keep no file or connection.
    store: Mutex<Option<Arc<dyn Store>>>,
    pub(crate) is_shared: bool,
    has_groups: bool,
    /// How long receipts are kept.
    pub(super) receipt_life: Duration,
    loads: UnboundedSender<Load>,
    commits: UnboundedSender<QueuedCommit>,
    reads: Reads,
    in_doubt: GrainsInDoubt,
    transactions: Mutex<TransactionQueue>,
    pub(crate) listener: OnceLock<Weak<dyn CommitListener>>,
    backlog: Arc<Backlog>,
    /// Counts the loads and commits, to shed asks that the store could not serve in time.
    pub(crate) admission: Admission,
    /// A commit has failed, and the readiness check has not written successfully since.
    pub(crate) has_failed_write: AtomicBool,
}

impl Storage {
    /// Nothing is loaded or committed until the queues are given to [`Self::run`].
    pub(crate) fn new(
        store: Option<Arc<dyn Store>>,
        backlog: Arc<Backlog>,
        receipt_life: Duration,
    ) -> (Arc<Self>, Queues) {
        let ((loads, load_queue), (commits, commit_queue)) =
            (unbounded_channel(), unbounded_channel());
        let (reads, read_queues) = Reads::new();
        let storage = Self {
            is_shared: store.as_ref().is_some_and(|store| store.is_shared()),
            has_groups: store.as_ref().is_some_and(|store| store.groups().is_some()),
            store: Mutex::new(store),
            receipt_life,
            loads,
            commits,
            reads,
            in_doubt: GrainsInDoubt::default(),
            transactions: Mutex::default(),
            listener: OnceLock::new(),
            backlog,
            admission: Admission::default(),
            has_failed_write: AtomicBool::new(false),
        };
        (Arc::new(storage), (load_queue, commit_queue, read_queues))
    }

    /// For a silo that has no store.
    pub(crate) fn absent() -> Arc<Self> {
        Self::new(None, Arc::default(), Duration::ZERO).0
    }

    pub(crate) async fn run(self: Arc<Self>, (loads, commits, reads): Queues) {
        let (at_once, loader, reader) = (self.batches_at_once(), self.clone(), self.clone());
        tokio::join!(
            serve_in_batches(loads, at_once, move |batch| Arc::clone(&loader).load_batch(batch)),
            serve_in_batches(commits, at_once, move |batch| Arc::clone(&self).commit_batch(batch)),
            reader.serve_reads(reads),
        );
    }

    pub(crate) fn has_groups(&self) -> bool {
        self.has_groups
    }

    /// A server can work on one batch while the next is on its way. A file has one writer.
    pub(crate) fn batches_at_once(&self) -> usize {
        if self.is_shared { 2 } else { 1 }
    }

    /// Makes one call to the store, which may hang or panic.
    pub(crate) async fn call<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        call: impl FnOnce(Arc<dyn Store>) -> F,
    ) -> Result<T, StoreError> {
        let store = self.store.lock().clone().ok_or_else(|| StoreError::new("the silo is gone"))?;
        let outcome = AssertUnwindSafe(async { call(store).await }).catch_unwind();
        match tokio::time::timeout(STORE_TIMEOUT, outcome).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(StoreError::new("the store panicked")),
            Err(_) => Err(StoreError::new(format!("the store took more than {STORE_TIMEOUT:?}"))),
        }
    }

    /// As [`Self::call`], with a result for each of `count` items.
    pub(crate) async fn call_for_each<T, F: Future<Output = Result<Vec<T>, StoreError>>>(
        &self,
        count: usize,
        call: impl FnOnce(Arc<dyn Store>) -> F,
    ) -> Vec<Result<T, StoreError>> {
        let error = match self.call(call).await {
            Ok(results) if results.len() == count => return results.into_iter().map(Ok).collect(),
            Ok(results) => {
                StoreError::new(format!("the store gave {} results for {count}", results.len()))
            }
            Err(error) => error,
        };
        (0..count).map(|_| Err(error.clone())).collect()
    }

    /// Reads a grain's record for a new activation.
    pub(crate) async fn load(&self, grain: GrainId) -> Result<Option<Record>, CallError> {
        let (loaded, record) = oneshot::channel();
        self.admission.loads.count_queued();
        self.loads.send((grain, loaded)).map_err(|_| silo_stopped())?;
        record.await.map_err(|_| silo_stopped())?
    }

    async fn load_batch(self: Arc<Self>, batch: Vec<Load>) {
        let rows = batch.len();
        // An activation that was killed while it waited may have asked again.
        let (grains, waiting): (Vec<_>, Vec<_>) =
            batch.into_iter().filter(|(_, loaded)| !loaded.is_closed()).unzip();
        if !grains.is_empty() {
            let (grains, revision) = (&grains, sys::new_revision());
            let this = &*self;
            let claim = |store: Arc<dyn Store>| async move {
                this.fence_grains_in_doubt(&*store, grains).await?;
                store.claim(grains, revision).await
            };
            let records = self.call_for_each(waiting.len(), claim).await;
            for (loaded, record) in waiting.into_iter().zip(records) {
                let _abandoned = loaded.send(record.map_err(storage_error));
            }
        }
        self.admission.loads.count_served(rows);
    }

    /// Puts a pipeline's staged state in a coming batch.
    pub(crate) fn queue_commit(&self, pipeline: Arc<CommitPipeline>) {
        self.admission.commits.count_queued();
        let queued = QueuedCommit::Pipeline { pipeline, _in_backlog: self.backlog.add() };
        if let Err(SendError(QueuedCommit::Pipeline { pipeline, .. })) = self.commits.send(queued) {
            pipeline.fail(silo_stopped());
        }
    }

    pub(crate) async fn close(&self) -> Result<(), StoreError> {
        self.call(|store| async move { store.close().await }).await
    }

    /// Lets go of the store. Later calls to it fail.
    pub(crate) fn drop_store(&self) {
        let _store = self.store.lock().take();
        self.drop_transactions();
    }
}

/// The groups of a store that had them when its silo started.
pub(crate) fn groups_of(store: &dyn Store) -> Result<&dyn GroupStore, StoreError> {
    store.groups().ok_or_else(|| StoreError::new("its `groups()` has changed to `None`"))
}
