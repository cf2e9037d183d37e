//! Gathers requests while earlier ones are at the store, so that one transaction serves many.

use std::sync::Arc;

use tokio::{
    sync::{Semaphore, mpsc},
    task::JoinSet,
};

/// The most items in one call to a store.
const LARGEST_BATCH: usize = 1024;

/// The queue needs no bound of its own: each item stands for an activation or a waiting call.
pub(crate) type Queue<T> = mpsc::UnboundedSender<T>;

pub(crate) struct Batches<T>(mpsc::UnboundedReceiver<T>);

pub(crate) fn batcher<T>() -> (Queue<T>, Batches<T>) {
    let (queue, items) = mpsc::unbounded_channel();
    (queue, Batches(items))
}

impl<T> Batches<T> {
    /// Runs up to `at_once` batches at a time. Dropping the future ends them.
    pub(crate) async fn serve<F>(mut self, at_once: usize, run: impl Fn(Vec<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (places, mut running) = (Arc::new(Semaphore::new(at_once)), JoinSet::new());
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            while running.try_join_next().is_some() {}
            let Some(first) = self.0.recv().await else { return };
            // Tasks that are ready to run now are about to add theirs.
            tokio::task::yield_now().await;
            let more = std::iter::from_fn(|| self.0.try_recv().ok()).take(LARGEST_BATCH - 1);
            let batch = run(std::iter::once(first).chain(more).collect());
            running.spawn(async move {
                batch.await;
                drop(place);
            });
        }
    }
}
