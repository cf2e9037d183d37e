//! A count that many callers add to, behind an actor or behind a lock.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use tokio::sync::Semaphore;

use crate::{behavior::Counter, frameworks::Framework, stage::Stage};

pub(crate) trait Resource: Clone + Send + Sync + 'static {
    const STAGE: Stage = Stage::Tokio;

    fn create() -> impl Future<Output = Self> + Send;

    fn add(&self, amount: u64) -> impl Future<Output = ()> + Send;

    fn total(&self) -> impl Future<Output = u64> + Send;

    /// Waits until everything that was added has been counted, and panics on any other total.
    fn expect_total(&self, expected: u64) -> impl Future<Output = ()> + Send {
        settle(|| self.total(), expected)
    }
}

/// Reads a total until it reaches `expected`. One read is not enough, because xtra's mailbox is a
/// priority queue in which the read may overtake earlier messages.
pub(crate) async fn settle<T: Future<Output = u64>>(read: impl Fn() -> T, expected: u64) {
    const MAX_READS: usize = 10_000;
    let mut total = 0;
    for _ in 0..MAX_READS {
        total = read().await;
        if total >= expected {
            break;
        }
    }
    assert_eq!(total, expected, "operations were lost or repeated");
}

/// A counter actor, which is asked if `ASK` is set and otherwise told.
pub(crate) struct CounterActor<F: Framework, const ASK: bool>(F::Handle<Counter>);

pub(crate) type Asked<F> = CounterActor<F, true>;
pub(crate) type Told<F> = CounterActor<F, false>;

impl<F: Framework, const ASK: bool> Clone for CounterActor<F, ASK> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: Framework, const ASK: bool> Resource for CounterActor<F, ASK> {
    const STAGE: Stage = F::STAGE;

    async fn create() -> Self {
        Self(F::spawn(Counter::default()).await)
    }

    async fn add(&self, amount: u64) {
        if ASK {
            F::ask::<Counter>(&self.0, amount).await;
        } else {
            F::tell::<Counter>(&self.0, amount).await;
        }
    }

    async fn total(&self) -> u64 {
        F::ask::<Counter>(&self.0, 0).await
    }
}

pub(crate) type StdMutex = Arc<std::sync::Mutex<u64>>;

impl Resource for StdMutex {
    async fn create() -> Self {
        Self::default()
    }

    async fn add(&self, amount: u64) {
        *self.lock().expect("no holder panics") += amount;
    }

    async fn total(&self) -> u64 {
        *self.lock().expect("no holder panics")
    }
}

pub(crate) type TokioMutex = Arc<tokio::sync::Mutex<u64>>;

impl Resource for TokioMutex {
    async fn create() -> Self {
        Self::default()
    }

    async fn add(&self, amount: u64) {
        *self.lock().await += amount;
    }

    async fn total(&self) -> u64 {
        *self.lock().await
    }
}

#[derive(Clone)]
pub(crate) struct OnePermit(Arc<(Semaphore, AtomicU64)>);

impl Resource for OnePermit {
    async fn create() -> Self {
        Self(Arc::new((Semaphore::new(1), AtomicU64::new(0))))
    }

    async fn add(&self, amount: u64) {
        let (semaphore, total) = &*self.0;
        let _permit = semaphore.acquire().await.expect("the semaphore stays open");
        // A plain load and store, as under a mutex: the permit excludes and orders the callers.
        total.store(total.load(Relaxed) + amount, Relaxed);
    }

    async fn total(&self) -> u64 {
        // Read only after the callers have been joined.
        self.0.1.load(Relaxed)
    }
}
