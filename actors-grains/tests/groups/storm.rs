//! Seeded runs of keyed calls that send messages, with every failure at once.

use std::sync::Arc;

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use crate::{node::*, rig::*};

const NODES: u32 = 5;
const CALLS: u32 = 40;

/// Has node `me` pass numbers on to the others, which keep them in their state and their table.
async fn caller(world: Arc<World>, me: u32, mut random: fastrand::Rng) -> Vec<(u32, u32)> {
    let mut sent = Vec::new();
    for call in 0..CALLS {
        let (to, number) = (random.u32(..NODES), me * 1000 + call);
        let work =
            vec![Push(number), Sleep(millis(random.u64(..3))), Insert(number, String::new())];
        let steps = vec![SendTo(to, work), Sleep(millis(random.u64(..3)))];
        let call = || world.node(me).run(steps.clone()).once(number).timeout(millis(40));
        while call().await.is_err() {
            sleep(millis(1)).await;
        }
        sent.push((to, number));
    }
    sent
}

async fn troublemaker(world: Arc<World>, mut random: fastrand::Rng) {
    loop {
        sleep(millis(random.u64(..30))).await;
        let node = world.node(random.u32(..NODES));
        let op = [Op::Commit, Op::Commit, Op::Messages, Op::Receipts][random.usize(..4)];
        match random.u8(..9) {
            0 => world.store.next(op, Mishap::Fail),
            1 => world.store.next(op, Mishap::CommitThenFail),
            2 => world.store.next(op, Mishap::Late),
            3 => world.store.next(op, Mishap::Delay(millis(random.u64(..60)))),
            4 | 5 => _ = world.store.land_late_commits().await,
            6 => drop(node.kill()),
            7 => drop(node.stop()),
            _ => drop(node.run(vec![Push(9999), PanicIfBroken]).try_tell()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_takes_effect_once_and_in_order() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = Arc::new(World::with(Rig::default(), |silo| silo.max_active(3)).await);
        let trouble = tokio::spawn(troublemaker(Arc::clone(&world), random.fork()));
        let callers = (0..NODES).map(|me| caller(Arc::clone(&world), me, random.fork()));
        let sent = join_all(callers).await.concat();
        trouble.abort();
        world.store.heal();
        world.store.land_late_commits().await;
        sleep(secs(130)).await;
        for node in 0..NODES {
            let expected = sent.iter().filter(|(to, _)| *to == node).map(|(_, number)| *number);
            let (expected, mut stored) = (Vec::from_iter(expected), world.stored(node).await);
            // A stable sort, which keeps the order of each sender's.
            stored.sort_by_key(|number| number / 1000);
            assert_eq!(stored, expected, "seed {seed}");
            assert_eq!(world.row_keys(node).await, expected, "seed {seed}");
        }
    }
}
