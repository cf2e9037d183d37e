//! The two ways to add one to a stored count.

use actors_grains::{Silo, Store};
use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::{
    KEYS,
    rows::{self, Row},
};
use crate::{
    frameworks::{Framework, Ours},
    tally::{Tally, silo_on},
};

const LOADS_AT_ONCE: usize = 1000;

pub(super) trait Writer: Send + Sync + 'static {
    const NAME: &str;
    /// Keeps its records apart from the other writer's, in a table that they share.
    const KIND: &str;
    /// Whether it is also measured with all callers on one key.
    const SHARES_A_KEY: bool;

    fn start(store: impl Store) -> impl Future<Output = Self> + Send;

    fn load_every_key(&self) -> impl Future<Output = ()> + Send;

    /// Returns once the new count is durable.
    fn add_one(&self, key: u64) -> impl Future<Output = ()> + Send;

    fn close(&self) -> impl Future<Output = ()> + Send;
}

pub(super) struct Grains(pub(super) Silo);

impl Writer for Grains {
    const NAME: &str = Ours::NAME;
    const KIND: &str = "tally";
    const SHARES_A_KEY: bool = true;

    async fn start(store: impl Store) -> Self {
        Self(silo_on(store).start().await.expect("the silo starts"))
    }

    async fn load_every_key(&self) {
        for first in (0..KEYS).step_by(LOADS_AT_ONCE) {
            let keys = (first..KEYS).take(LOADS_AT_ONCE);
            let reads: Vec<_> = keys.map(|key| self.0.grain::<Tally>(key).count()).collect();
            try_join_all(reads).await.expect("the grains load");
        }
    }

    async fn add_one(&self, key: u64) {
        self.0.grain::<Tally>(key).add_one().await.expect("the grain replies");
    }

    async fn close(&self) {
        self.0.shutdown().await.expect("the silo shuts down");
    }
}

pub(super) struct OneTransaction {
    store: Box<dyn Store>,
    /// By key. No two callers share one, so no lock is ever waited for.
    known: Vec<Mutex<Option<Row>>>,
}

impl Writer for OneTransaction {
    const NAME: &str = "one-transaction";
    const KIND: &str = "plain";
    const SHARES_A_KEY: bool = false;

    async fn start(store: impl Store) -> Self {
        Self { store: Box::new(store), known: (0..KEYS).map(|_| Mutex::default()).collect() }
    }

    async fn load_every_key(&self) {
        for (known, row) in self.known.iter().zip(rows::claim_all(&*self.store, Self::KIND).await) {
            *known.lock().await = Some(row);
        }
    }

    async fn add_one(&self, key: u64) {
        let mut known = self.known[key as usize].lock().await;
        let row = match *known {
            Some(row) => row,
            None => rows::claim(&*self.store, Self::KIND, &[key]).await[0],
        };
        let (write, written) = row.change_to(Self::KIND, key, row.count + 1);
        rows::write(&*self.store, &[write]).await;
        *known = Some(written);
    }

    async fn close(&self) {
        self.store.close().await.expect("the store closes");
    }
}
