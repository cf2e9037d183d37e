//! Gathers requests while earlier ones are at the store, so that one transaction serves many.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, mpsc::UnboundedReceiver},
    task::JoinSet,
    time::Instant,
};

/// The most items in one call to a store.
const LARGEST_BATCH: usize = 1024;
/// A slow store gets batches that take about this long, or it would meet its time limit with each.
const LONGEST_BATCH: Duration = Duration::from_secs(5);
const SMALLEST_LIMIT: usize = 32;

/// Runs up to `at_once` batches of the queue's items at a time. Dropping the future ends them.
///
/// The queue needs no bound of its own: each item stands for an activation or a waiting call.
pub(crate) async fn serve_in_batches<T, F: Future<Output = ()> + Send + 'static>(
    mut queue: UnboundedReceiver<T>,
    at_once: usize,
    run: impl Fn(Vec<T>) -> F,
) {
    let (slots, mut running) = (Arc::new(Semaphore::new(at_once)), JoinSet::new());
    let mut limit = LARGEST_BATCH;
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        while let Some(ended) = running.try_join_next() {
            limit = ended.unwrap_or(limit);
        }
        let Some(first) = queue.recv().await else { return };
        // Tasks that are ready to run now are about to add theirs.
        tokio::task::yield_now().await;
        let more = std::iter::from_fn(|| queue.try_recv().ok()).take(limit - 1);
        let items: Vec<_> = std::iter::once(first).chain(more).collect();
        let (size, began, batch) = (items.len(), Instant::now(), run(items));
        running.spawn(async move {
            batch.await;
            drop(slot);
            next_limit(size, began.elapsed())
        });
    }
}

/// The most items for the next batch, given the size of the last and how long it took.
fn next_limit(size: usize, took: Duration) -> usize {
    // The time of a quick batch is mostly its round trip, which says nothing about a larger one.
    if took < LONGEST_BATCH / 10 {
        return LARGEST_BATCH;
    }
    ((size as f64 * LONGEST_BATCH.div_duration_f64(took)) as usize)
        .clamp(SMALLEST_LIMIT, LARGEST_BATCH)
}
