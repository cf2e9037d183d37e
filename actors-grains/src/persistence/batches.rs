//! Gathers requests while earlier ones are at the store, so that one transaction serves many.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::FutureExt;
use tokio::{
    sync::{Mutex, mpsc::UnboundedReceiver},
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
/// Each of `at_once` tasks gathers a batch and then runs it, so a batch passes through no other task.
/// The queue needs no bound of its own: each item stands for an activation or a waiting call.
pub(crate) async fn serve_in_batches<T, F>(
    queue: UnboundedReceiver<T>,
    at_once: usize,
    run: impl Fn(Vec<T>) -> F + Send + Sync + 'static,
) where
    T: Send + 'static,
    F: Future<Output = ()> + Send + 'static,
{
    let (queue, limit) = (Mutex::new(queue), AtomicUsize::new(LARGEST_BATCH));
    let batcher = Arc::new(Batcher { queue, limit, run });
    let mut tasks: JoinSet<_> = (0..at_once).map(|_| Arc::clone(&batcher).serve()).collect();
    while tasks.join_next().await.is_some() {}
}

struct Batcher<T, R> {
    /// Locked while a batch is gathered, so that idle tasks do not split one between them.
    queue: Mutex<UnboundedReceiver<T>>,
    /// The most items for the next batch.
    limit: AtomicUsize,
    run: R,
}

impl<T, F: Future<Output = ()>, R: Fn(Vec<T>) -> F> Batcher<T, R> {
    async fn serve(self: Arc<Self>) {
        while let Some(items) = self.gather().await {
            let (size, began) = (items.len(), Instant::now());
            // A panic ends only its own batch.
            if AssertUnwindSafe((self.run)(items)).catch_unwind().await.is_ok() {
                self.limit.store(next_limit(size, began.elapsed()), Relaxed);
            }
        }
    }

    /// `None` once the queue is closed and empty.
    async fn gather(&self) -> Option<Vec<T>> {
        let mut queue = self.queue.lock().await;
        let first = queue.recv().await?;
        // Tasks that are ready to run now are about to add theirs.
        tokio::task::yield_now().await;
        let more = std::iter::from_fn(|| queue.try_recv().ok());
        Some(std::iter::once(first).chain(more).take(self.limit.load(Relaxed)).collect())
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

#[cfg(test)]
mod tests {
    use tokio::{
        sync::{
            mpsc::{UnboundedSender, unbounded_channel},
            oneshot,
        },
        task::JoinHandle,
        time::timeout,
    };

    use super::*;

    /// Each batch reports its items and waits for its signal. It panics if that is dropped.
    struct Served {
        queue: UnboundedSender<u8>,
        begun: UnboundedReceiver<(Vec<u8>, oneshot::Sender<()>)>,
        task: JoinHandle<()>,
    }

    impl Served {
        fn start(at_once: usize) -> Self {
            let ((queue, items), (begin, begun)) = (unbounded_channel(), unbounded_channel());
            let task = tokio::spawn(serve_in_batches(items, at_once, move |batch| {
                let (end, ended) = oneshot::channel();
                begin.send((batch, end)).unwrap();
                async { ended.await.unwrap() }
            }));
            Self { queue, begun, task }
        }

        /// Queues `items`, and gives the batch that begins, if one does.
        async fn add(&mut self, items: &[u8]) -> Option<(Vec<u8>, oneshot::Sender<()>)> {
            items.iter().for_each(|item| self.queue.send(*item).unwrap());
            timeout(Duration::from_millis(1), self.begun.recv()).await.ok().flatten()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn items_share_a_batch_and_wait_while_the_most_batches_run() {
        let mut served = Served::start(2);
        let (first, _running) = served.add(&[1, 2]).await.unwrap();
        let (second, end) = served.add(&[3]).await.unwrap();
        assert!(served.add(&[4]).await.is_none() && served.add(&[5]).await.is_none());
        end.send(()).unwrap();
        let (third, _running) = served.add(&[]).await.unwrap();
        assert_eq!([first, second, third], [vec![1, 2], vec![3], vec![4, 5]]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_that_panics_does_not_stop_the_next() {
        let mut served = Served::start(1);
        drop(served.add(&[1]).await.unwrap());
        assert_eq!(served.add(&[2]).await.unwrap().0, [2]);
    }

    #[tokio::test(start_paused = true)]
    async fn dropping_the_future_ends_the_running_batch_and_closes_the_queue() {
        let mut served = Served::start(2);
        let (_, mut end) = served.add(&[1]).await.unwrap();
        served.task.abort();
        let ended = async { tokio::join!(end.closed(), served.queue.closed()) };
        timeout(Duration::from_secs(1), ended).await.unwrap();
    }
}
