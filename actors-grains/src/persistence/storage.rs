//! The silo's side of its store: loads and commits in batches, under a time limit.

use std::{
    hash::{BuildHasher, RandomState},
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::__private::{
    host::{CallError, Mutex},
    telemetry::{Measure, measure},
};
use futures::FutureExt;
use tokio::{sync::oneshot, time::Instant};

use super::{
    admission::Admission,
    backlog::{Backlog, BacklogEntry},
    batcher::{Queue, batcher},
    pipeline::CommitPipeline,
};
use crate::{
    Store, StoreError,
    error::{silo_stopped, storage_error},
    store::{GrainId, Record},
};

/// Shorter than a call's default deadline, so that callers learn the cause.
const STORE_TIMEOUT: Duration = Duration::from_secs(20);
/// A batch is cut once its records have this many bytes.
const LARGEST_TRANSACTION: usize = 32 << 20;

type Load = (GrainId, oneshot::Sender<Result<Option<Record>, CallError>>);

pub(crate) struct Storage {
    /// `None` once the silo is gone, so that handles keep no file or connection.
    store: Mutex<Option<Arc<dyn Store>>>,
    is_shared: bool,
    loads: Queue<Load>,
    commits: Queue<(Arc<CommitPipeline>, BacklogEntry)>,
    backlog: Arc<Backlog>,
    pub(crate) admission: Admission,
    /// A commit has failed, and no probe has written since.
    pub(crate) has_failed_write: AtomicBool,
}

/// Unlike a seedable generator's, these numbers cannot repeat in another process.
pub(crate) fn new_revision() -> i64 {
    RandomState::new().hash_one(()) as i64
}

impl Storage {
    /// Also gives the future that does the work.
    pub(crate) fn new(
        store: Arc<dyn Store>,
        backlog: Arc<Backlog>,
    ) -> (Arc<Self>, impl Future<Output = ()>) {
        let ((loads, load_batches), (commits, commit_batches)) = (batcher(), batcher());
        let is_shared = store.is_shared();
        let store = Mutex::new(Some(store));
        let storage = Arc::new(Self {
            store,
            is_shared,
            loads,
            commits,
            backlog,
            admission: Admission::default(),
            has_failed_write: AtomicBool::new(false),
        });
        let this = Arc::clone(&storage);
        let work = async move {
            let at_once = this.batches_at_once();
            tokio::join!(
                load_batches.serve(at_once, |batch| {
                    let (this, rows) = (Arc::clone(&this), batch.len());
                    async move {
                        this.load_batch(batch).await;
                        this.admission.loads.count_served(rows);
                    }
                }),
                commit_batches.serve(at_once, |batch| {
                    let (this, rows) = (Arc::clone(&this), batch.len());
                    async move {
                        this.commit_batch(batch).await;
                        this.admission.commits.count_served(rows);
                    }
                }),
            );
        };
        (storage, work)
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

    async fn load_batch(&self, mut batch: Vec<Load>) {
        // An activation that was killed while it waited may have asked again.
        batch.retain(|(_, loaded)| !loaded.is_closed());
        if batch.is_empty() {
            return;
        }
        let (grains, waiting): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let claim =
            |store: Arc<dyn Store>| async move { store.claim(&grains, new_revision()).await };
        let records = self.call_for_each(waiting.len(), claim).await;
        for (loaded, record) in waiting.into_iter().zip(records) {
            let _abandoned = loaded.send(record.map_err(storage_error));
        }
    }

    /// Puts a journal's sealed state in a coming batch.
    pub(crate) fn commit(&self, pipeline: Arc<CommitPipeline>) {
        self.admission.commits.count_queued();
        if let Err(refused) = self.commits.send((pipeline, self.backlog.add())) {
            refused.0.0.fail(silo_stopped());
        }
    }

    async fn commit_batch(&self, batch: Vec<(Arc<CommitPipeline>, BacklogEntry)>) {
        let mut rest =
            batch.iter().filter_map(|(pipeline, _)| Some((pipeline, pipeline.begin_write()?)));
        loop {
            let (mut pipelines, mut writes, mut bytes) = (Vec::new(), Vec::new(), 0);
            while bytes < LARGEST_TRANSACTION
                && let Some((pipeline, write)) = rest.next()
            {
                bytes += write.record().map_or(0, |record| record.data().len());
                pipelines.push(pipeline);
                writes.push(write);
            }
            if writes.is_empty() {
                return;
            }
            let writes = &writes;
            let write = |store: Arc<dyn Store>| async move { store.write(writes).await };
            let began = Instant::now();
            let made = self.call_for_each(writes.len(), write).await;
            if made.first().is_some_and(Result::is_err) {
                self.has_failed_write.store(true, Relaxed);
            }
            measure(Measure::CommitTime, "", "", began.elapsed().as_secs_f64());
            measure(Measure::BatchSize, "", "", writes.len() as f64);
            for ((pipeline, write), made) in pipelines.into_iter().zip(writes).zip(made) {
                pipeline.end_write(write, made);
            }
        }
    }

    pub(crate) async fn close(&self) -> Result<(), StoreError> {
        self.call(|store| async move { store.close().await }).await
    }

    pub(crate) fn drop_store(&self) {
        let _store = self.store.lock().take();
    }
}
