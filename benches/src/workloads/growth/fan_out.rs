//! `growth-hub`, `growth-subscribers` and `growth-workers`: one actor, topic or pool and many others.
//!
//! - In `growth-hub` one actor asks 10,000 others, which do not answer until 10,000 more have asked
//!   it. The figure is for each of those askers, and the usual size is 1,000.
//! - `growth-subscribers` is a delivery by `Topic::publish` to 100,000 actors, beside 10,000. Only the
//!   publisher is timed.
//! - `growth-workers` is an ask to a pool of 65,530 idle workers, beside 6,553.

use std::time::{Duration, Instant};

use actors_core::prelude::*;
use futures::future::join_all;
use tokio::sync::{mpsc, watch};

use super::compare;
use crate::{
    figure::Cost,
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const EVENTS: u64 = 4;
const POOL_ASKS: u64 = 50_000;
/// Starting this many actors takes much longer than a usual round.
const ROUNDS: usize = 5;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let row = |name| Row::new(run, name, threads);
    compare(row("growth-hub"), 1_000, hub)?;
    compare(row("growth-subscribers").max_rounds(ROUNDS), 10_000, publish)?;
    compare(row("growth-workers").max_rounds(ROUNDS), 6_553, ask_a_pool)
}

#[derive(Actor)]
struct Node;

#[handlers]
impl Node {
    fn ping(&self) {}

    async fn hold(&mut self, entered: mpsc::UnboundedSender<()>, mut gate: watch::Receiver<bool>) {
        entered.send(()).expect("the workload listens");
        gate.wait_for(|is_open| *is_open).await.expect("the gate opens");
    }

    async fn hold_all(
        &mut self,
        others: Vec<NodeHandle>,
        entered: mpsc::UnboundedSender<()>,
        gate: watch::Receiver<bool>,
    ) {
        let asks = others.iter().map(|other| other.hold(entered.clone(), gate.clone()));
        assert!(join_all(asks).await.iter().all(|it| it.is_ok()), "an ask failed");
    }

    async fn ask(&mut self, entered: mpsc::UnboundedSender<()>, other: NodeHandle) {
        entered.send(()).expect("the workload listens");
        other.ping().await.expect("the hub replies");
    }
}

async fn nodes(count: u64) -> Vec<NodeHandle> {
    let nodes: Vec<_> = (0..count).map(|_| Node.spawn()).collect();
    ping_all(&nodes).await;
    nodes
}

async fn ping_all(nodes: &[NodeHandle]) {
    for node in nodes {
        node.ping().await.expect("the actor replies");
    }
}

fn hub(threads: Threads, size: u64) -> Cost {
    Stage::Tokio.run(threads, |_| async move {
        let (hub, asked, askers) = (Node.spawn(), nodes(size).await, nodes(size).await);
        let ((entered, mut entries), (open, gate)) =
            (mpsc::unbounded_channel(), watch::channel(false));
        let start = Instant::now();
        hub.hold_all(asked.clone(), entered.clone(), gate).try_tell().expect("there is room");
        for _ in 0..size {
            entries.recv().await;
        }
        for asker in &askers {
            asker.ask(entered.clone(), hub.clone()).try_tell().expect("there is room");
        }
        for _ in 0..size {
            entries.recv().await;
        }
        open.send_replace(true);
        ping_all(&askers).await;
        Cost::time_each(start.elapsed(), size)
    })
}

fn publish(threads: Threads, size: u64) -> Cost {
    Stage::Tokio.run(threads, |_| async move {
        let (topic, subscribers, mut spent) = (Topic::new(), nodes(size).await, Duration::ZERO);
        for subscriber in &subscribers {
            let subscriber = subscriber.clone();
            topic.subscribe(Tell::new(move |()| subscriber.ping()));
        }
        for _ in 0..EVENTS {
            let start = Instant::now();
            assert_eq!(topic.publish(()).await.delivered() as u64, size);
            spent += start.elapsed();
            ping_all(&subscribers).await;
        }
        Cost::time_each(spent, EVENTS * size)
    })
}

fn ask_a_pool(threads: Threads, size: u64) -> Cost {
    Stage::Tokio.run(threads, |_| async move {
        let pool = Node::pool(size as usize, || Node).spawn();
        pool.started().await.expect("the pool starts");
        let start = Instant::now();
        for _ in 0..POOL_ASKS {
            pool.ping().await.expect("a worker replies");
        }
        Cost::time_each(start.elapsed(), POOL_ASKS)
    })
}
