//! What is overloaded.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use actors_cluster::prelude::*;
use anyhow::{Result, bail};
use futures::future::{BoxFuture, FutureExt};
use tokio::time::sleep;

use super::slow_store::SlowStore;

pub(super) const NAMES: [&str; 5] = ["actor", "pool", "durable", "remote", "remote-durable"];
/// Long beside the delays of a busy machine, which would otherwise change the capacity.
const TURN: Duration = Duration::from_millis(40);
const WORKERS: usize = 4;

#[derive(Actor)]
struct Clerk;

#[handlers]
impl Clerk {
    async fn serve(&mut self) {
        sleep(TURN).await;
    }
}

#[derive(Actor, Grain)]
struct Desk;

#[handlers]
impl Desk {
    async fn serve(&mut self) {
        sleep(TURN).await;
    }
}

/// Each is called once, which costs a load and a write. It then leaves, so that idle ones hold no heap.
#[derive(Actor, Grain)]
#[grain(key = u64)]
struct Order(#[state] Stored<bool>);

#[handlers]
impl Order {
    fn place(&mut self, cx: &Context<Self>) {
        *self.0 = true;
        cx.stop();
    }
}

type Call = BoxFuture<'static, Result<(), AskError>>;

pub(super) struct Target {
    /// Is given a number that it has not had before.
    call: Box<dyn Fn(u64) -> Call + Send + Sync>,
    calls: AtomicU64,
    _host: Option<Silo>,
}

impl Target {
    pub(super) async fn start(name: &str, folder: &Path) -> Result<Self> {
        let builder = async |is_shared| {
            let store = SlowStore::new(SqliteStore::open(folder.join("a.db")).await?, is_shared);
            let builder = Silo::builder().store(store).grain::<Desk>(|(), _| Desk);
            anyhow::Ok(builder.grain::<Order>(|is_placed, _| Order(is_placed)))
        };
        let remote = async || {
            let membership = MemoryMembership::new();
            let cluster = || Cluster::new("overload", membership.clone()).plaintext();
            let host = builder(true).await?.cluster(cluster().listen(([127, 0, 0, 1], 0)));
            anyhow::Ok((host.start().await?, Client::connect(cluster()).await?))
        };
        Ok(match name {
            "actor" => {
                let clerk = Clerk.spawn();
                Self::new(None, move |_| clerk.serve().boxed())
            }
            "pool" => {
                let clerks = Clerk::pool(WORKERS, || Clerk).spawn();
                Self::new(None, move |_| clerks.serve().boxed())
            }
            "durable" => {
                let silo = builder(false).await?.start().await?;
                Self::new(None, move |key| silo.grain::<Order>(key).place().boxed())
            }
            "remote" => {
                let (host, client) = remote().await?;
                Self::new(Some(host), move |_| client.grain::<Desk>("a").serve().boxed())
            }
            "remote-durable" => {
                let (host, client) = remote().await?;
                Self::new(Some(host), move |key| client.grain::<Order>(key).place().boxed())
            }
            _ => bail!("the targets are {NAMES:?}"),
        })
    }

    fn new(host: Option<Silo>, call: impl Fn(u64) -> Call + Send + Sync + 'static) -> Self {
        Self { call: Box::new(call), calls: AtomicU64::new(0), _host: host }
    }

    pub(super) fn call(&self) -> Call {
        (self.call)(self.calls.fetch_add(1, Relaxed))
    }
}
