//! How the number of waits that are read grows with the graph, and that long searches miss no cycle.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{Actor, AskError, ErrorKind, Options, This, cell::waits::READ, handlers};

#[derive(Actor)]
#[actor(crate = crate)]
struct Node;

#[handlers(crate = crate)]
impl Node {
    fn ping(&self) {}

    async fn hang(&mut self) {
        std::future::pending().await
    }

    async fn ask_all(&mut self, delay: Duration, others: Vec<NodeHandle>) -> Result<(), AskError> {
        sleep(delay).await;
        join_all(others.iter().map(NodeHandle::ping)).await.into_iter().collect()
    }

    #[reentrant]
    async fn ask_aside(_this: &This<Self>, other: NodeHandle) {
        let _ = other.ping().await;
    }
}

fn nodes(count: usize) -> Vec<NodeHandle> {
    let options = Options::new().mailbox(10_000).max_in_flight(10_000);
    (0..count).map(|_| Node.spawn_with(options.clone())).collect()
}

fn stuck(count: usize) -> Vec<NodeHandle> {
    let nodes = nodes(count);
    nodes.iter().for_each(|node| node.hang().try_tell().unwrap());
    nodes
}

fn ask(from: &NodeHandle, after_millis: usize, to: &[NodeHandle]) {
    from.ask_all(Duration::from_millis(after_millis as u64), to.to_vec()).try_tell().unwrap();
}

/// An actor that waits for `size` others.
fn hub(size: usize) -> Vec<NodeHandle> {
    let hub = nodes(1);
    ask(&hub[0], 0, &stuck(size));
    hub
}

async fn assert_linear(shape: fn(usize)) {
    let mut each = Vec::new();
    for size in [200, 2000] {
        READ.set(0);
        shape(size);
        sleep(Duration::from_secs(10)).await;
        each.push(READ.get() as f64 / size as f64);
    }
    assert!(each[0] > 0.0 && each[1] <= 2.0 * each[0], "waits read for each actor: {each:?}");
}

#[tokio::test(start_paused = true)]
async fn many_ask_one_that_asks_many() {
    assert_linear(|size| {
        let hub = hub(size);
        nodes(size).iter().enumerate().for_each(|(at, asker)| ask(asker, 1 + at, &hub));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn many_paths_lead_from_one_hub_to_another() {
    assert_linear(|size| {
        let (upper, middle, lower) = (nodes(1), nodes(size), hub(size));
        middle.iter().enumerate().for_each(|(at, node)| ask(node, 3 + at, &lower));
        ask(&upper[0], 1, &middle);
        nodes(size).iter().for_each(|asker| ask(asker, 2, &upper));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_chain_grows_at_either_end() {
    fn chain(size: usize, delay: impl Fn(usize) -> usize) {
        let chain = [nodes(size), stuck(1)].concat();
        (0..size).for_each(|at| ask(&chain[at], delay(at), &chain[at + 1..at + 2]));
        ask(&nodes(1)[0], size + 1, &chain[..1]);
    }
    assert_linear(|size| chain(size, |at| size - at)).await;
    assert_linear(|size| chain(size, |at| 1 + at)).await;
}

#[tokio::test(start_paused = true)]
async fn many_call_back_the_one_that_asks_them() {
    assert_linear(|size| {
        let (hub, others) = (nodes(1), nodes(size));
        others.iter().for_each(|other| ask(other, 2, &hub));
        ask(&hub[0], 1, &others);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn many_ask_one_whose_reentrant_turns_wait() {
    assert_linear(|size| {
        let hub = nodes(1);
        stuck(size).into_iter().for_each(|node| hub[0].ask_aside(node).try_tell().unwrap());
        nodes(size).iter().for_each(|asker| ask(asker, 1, &hub));
    })
    .await;
}

/// Each actor asks earlier ones, at a random time. Then the first asks the last.
#[tokio::test(start_paused = true)]
async fn ranks_hide_no_cycle_and_invent_none() {
    for seed in 0..30 {
        let (mut rng, nodes) = (fastrand::Rng::with_seed(seed), nodes(150));
        let closes_a_cycle = seed % 3 > 0;
        let last = if closes_a_cycle { vec![nodes[149].clone()] } else { Vec::new() };
        let mut asks = vec![nodes[0].ask_all(Duration::from_millis(100), last)];
        for at in 1..nodes.len() {
            let others = (0..rng.usize(..5)).map(|_| rng.usize(..at)).chain([at - 1]);
            let others = others.map(|other| nodes[other].clone()).collect();
            asks.push(nodes[at].ask_all(Duration::from_millis(rng.u64(1..100)), others));
        }
        let began = Instant::now();
        let outcomes = join_all(asks).await;
        let failed = outcomes.into_iter().filter_map(|ask| Some(ask.unwrap().err()?.kind()));
        assert_eq!(
            Vec::from_iter(failed),
            Vec::from_iter(closes_a_cycle.then_some(ErrorKind::Deadlock))
        );
        assert_eq!(began.elapsed(), Duration::from_millis(100), "seed {seed}");
    }
}
