//! A grain with every kind of handler, which also runs transactions itself.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_grains::prelude::*;
use tokio::time::sleep;

use crate::{node::*, rig::*};

/// How often the hooks of all tellers have run.
#[derive(Default)]
pub(super) struct Hooks {
    starts: AtomicU32,
    stops: AtomicU32,
}

impl Hooks {
    pub(super) fn starts_and_stops(&self) -> (u32, u32) {
        (self.starts.load(Relaxed), self.stops.load(Relaxed))
    }
}

#[derive(Actor, Grain)]
#[grain(name = "teller", key = u32)]
pub(super) struct Teller {
    #[state]
    count: Stored<u32>,
    watchers: Vec<Reply<u32>>,
    hooks: Arc<Hooks>,
}

#[handlers]
impl Teller {
    pub(super) fn add(&mut self, amount: u32) -> u32 {
        *self.count += amount;
        self.watchers.drain(..).for_each(|watcher| watcher.send(*self.count));
        *self.count
    }

    pub(super) fn watch(&mut self, reply: Reply<u32>) {
        self.watchers.push(reply);
    }

    pub(super) fn add_and_stop(&mut self, cx: &Context<Self>) {
        *self.count += 1;
        cx.stop();
    }

    pub(super) fn add_every(&mut self, period: Duration, cx: &Context<Self>) {
        cx.every(period, |me| me.add(1));
    }

    #[reentrant]
    pub(super) async fn add_after(this: &This<Self>, delay: Duration, amount: u32) -> u32 {
        sleep(delay).await;
        this.with(|teller| teller.add(amount)).await
    }

    #[interleave]
    pub(super) async fn read_after(&self, delay: Duration) -> u32 {
        sleep(delay).await;
        *self.count
    }

    #[interleave]
    pub(super) async fn report(&self, node: u32, cx: &Context<Self>) {
        cx.send(cx.grain::<Node>(node).run(vec![Push(*self.count)]));
    }

    pub(super) async fn ask_after(
        &mut self,
        delay: Duration,
        other: u32,
        cx: &Context<Self>,
    ) -> Result<u32, AskError> {
        sleep(delay).await;
        cx.grain::<Self>(other).add(1).await
    }

    /// Adds one to another teller, in a transaction. `sends` is a misuse.
    pub(super) async fn transact_after(
        &mut self,
        delay: Duration,
        other: u32,
        sends: bool,
        cx: &Context<Self>,
    ) -> Result<u32, AskError> {
        sleep(delay).await;
        let other = cx.grain::<Self>(other);
        let transaction = cx.transaction(&other).run(async |tx| {
            if sends {
                cx.send(cx.grain::<Node>(1).run(vec![Push(1)]));
            }
            tx.call(other.add(1)).await
        });
        transaction.await?
    }

    #[on_start]
    fn started(&mut self) {
        self.hooks.starts.fetch_add(1, Relaxed);
    }

    #[on_stop]
    fn stopped(&mut self) {
        self.hooks.stops.fetch_add(1, Relaxed);
    }
}

#[derive(Actor, Grain)]
#[grain(name = "worker", key = u32, stateless_worker)]
pub(super) struct Worker;

#[handlers]
impl Worker {}

pub(super) async fn with_tellers() -> (World, [TellerHandle; 2], Arc<Hooks>) {
    let hooks = Arc::<Hooks>::default();
    let theirs = Arc::clone(&hooks);
    let teller = move |count, _: &_| Teller { count, watchers: Vec::new(), hooks: theirs.clone() };
    let world = World::with(Rig::default(), |silo| silo.grain(teller).grain(|(), _| Worker)).await;
    let tellers = [1, 2].map(|key| world.silo.grain::<Teller>(key));
    (world, tellers, hooks)
}

/// Adds to each teller in one transaction, which aborts unless it `commits`.
pub(super) fn add_to_all(
    world: &World,
    tellers: &[TellerHandle],
    amount: u32,
    commits: bool,
) -> impl Future<Output = Result<Result<u32, u32>, AskError>> + Send + use<> {
    let (transaction, tellers) = (world.silo.transaction(tellers), tellers.to_vec());
    async move {
        let closure = async |tx: actors_grains::Tx| {
            let mut count = 0;
            for teller in &tellers {
                count = tx.call(teller.add(amount)).await.unwrap_or_default();
            }
            if commits { Ok(count) } else { Err(count) }
        };
        transaction.run(closure).await
    }
}
