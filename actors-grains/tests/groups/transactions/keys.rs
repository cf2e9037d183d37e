//! Transactions with an idempotency key.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use super::{Calls, Outcome, make_calls, push};
use crate::{node::*, rig::*};

async fn once(world: &World, key: &str, calls: Calls) -> Outcome {
    world.over(&calls).once(key).run(async |tx| make_calls(&tx, &world.silo, &calls).await).await
}

fn counted(number: u32) -> Calls {
    vec![(1, vec![Count, Push(number)]), (2, vec![Push(number)])]
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_stored_value_and_locks_nothing() {
    let mut world = World::start().await;
    assert_eq!(once(&world, "a", counted(1)).await.unwrap().unwrap(), [1]);
    assert_eq!(once(&world, "b", counted(2)).await.unwrap().unwrap(), [1, 2]);
    world.restart().await;
    assert_eq!(once(&world, "a", push(&[2, 1], 1)).await.unwrap().unwrap(), [1]);
    assert_eq!((world.runs(), world.silo.active::<Node>()), (2, vec![]));
    assert_fails(once(&world, "a", push(&[1], 1)).await, ErrorKind::Unsupported, "other grains");
}

#[tokio::test(start_paused = true)]
async fn runs_at_the_same_time_commit_once_even_over_other_grains() {
    let world = World::start().await;
    let same = join_all((0..5).map(|_| once(&world, "a", counted(1)))).await;
    assert!(same.into_iter().all(|outcome| outcome.unwrap().unwrap() == [1]));
    assert_eq!(world.all_stored([1, 2]).await, [[1], [1]]);

    let others = join_all((3..6).map(|key| once(&world, "b", push(&[key], 1)))).await;
    assert_eq!(others.iter().filter(|outcome| outcome.is_ok()).count(), 1, "{others:?}");
    assert_eq!(world.all_stored([3, 4, 5]).await.concat(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_that_would_abort_on_what_the_first_has_done_gets_its_value() {
    let world = World::start().await;
    let node = world.node(1);
    let only_first = async || {
        let closure = async |tx: actors_grains::Tx| {
            let numbers = tx.call(node.run(vec![Push(1)])).await.unwrap().unwrap();
            if numbers == [1] { Ok("first".to_owned()) } else { Err("sold out") }
        };
        world.silo.transaction(&node).once(7).run(closure).await.unwrap()
    };
    assert_eq!(tokio::join!(only_first(), only_first()), (Ok("first".into()), Ok("first".into())));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_is_resolved() {
    for (mishap, runs) in [(Mishap::CommitThenFail, 1), (Mishap::Late, 2)] {
        let world = World::start().await;
        world.transact(push(&[1, 2], 0)).await.unwrap().unwrap();
        world.store.next(Op::Commit, mishap);
        assert_eq!(once(&world, "a", counted(1)).await.unwrap().unwrap(), [0, 1]);
        assert_eq!((world.runs(), world.store.land_late_commits().await), (runs, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_abort_stores_no_receipt_and_a_receipt_expires() {
    let world = World::with(Rig::default(), |silo| silo.keep_receipts(secs(60))).await;
    once(&world, "a", vec![(1, vec![Push(1), Error])]).await.unwrap().unwrap_err();
    assert_eq!(once(&world, "a", push(&[1], 2)).await.unwrap().unwrap(), [2]);
    // So that it has expired, and is not purged yet.
    world.store.hold(Op::Upkeep);
    sleep(secs(61)).await;
    assert_eq!(once(&world, "a", push(&[1], 3)).await.unwrap().unwrap(), [2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_key_or_value_commits_nothing() {
    let world = World::start().await;
    assert_fails(once(&world, "", counted(1)).await, ErrorKind::Codec, "may not be empty");
    assert_fails(once(&world, &"k".repeat(1022), counted(1)).await, ErrorKind::Codec, "1024 bytes");
    let calls = counted(1);
    let large = world
        .over(&calls)
        .once("a")
        .run(async |tx| make_calls(&tx, &world.silo, &calls).await.map(|_| "x".repeat(1 << 20)));
    assert_fails(large.await, ErrorKind::Codec, "limit of 1 MiB");
    assert_eq!(once(&world, &"k".repeat(1021), counted(2)).await.unwrap().unwrap(), [2]);
}
