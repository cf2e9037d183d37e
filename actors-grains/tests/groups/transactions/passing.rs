//! Locks that are passed on before the commit.

use actors_grains::prelude::*;
use futures::{FutureExt, future::join_all};
use tokio::time::sleep;

use super::{Outcome, push, teller::*};
use crate::{node::*, rig::*};

const HOT: u32 = 99;

/// Each of these transactions adds its number to a node of its own, and to the hot one.
async fn on_hot_node(world: &World, numbers: std::ops::Range<u32>) -> Vec<Outcome> {
    join_all(numbers.map(|number| world.transact(push(&[number, HOT], number)))).await
}

async fn warm() -> World {
    let world = World::start().await;
    let idle = Vec::from_iter((0..50).chain([HOT]).map(|key| (key, vec![])));
    world.transact(idle).await.unwrap().unwrap();
    world
}

#[tokio::test(start_paused = true)]
async fn transactions_of_one_grain_share_commits() {
    let world = warm().await;
    let commits = world.store.calls(Op::Commit);
    world.store.next(Op::Commit, Mishap::Delay(millis(5)));
    let outcomes = on_hot_node(&world, 0..50).await;
    assert!(world.store.calls(Op::Commit) - commits <= 2);
    let hot = world.stored(HOT).await;
    for (number, outcome) in (0..).zip(outcomes) {
        let seen = outcome.unwrap().unwrap();
        assert!(hot.starts_with(&seen) && seen.last() == Some(&number));
        assert_eq!(world.stored(number).await, [number]);
    }
}

#[tokio::test(start_paused = true)]
async fn those_behind_a_failed_commit_try_again_or_hear_that_they_may_have_been_made() {
    for mishap in [Mishap::Fail, Mishap::CommitThenFail, Mishap::Late] {
        let world = warm().await;
        world.store.hold(Op::Commit);
        world.store.next(Op::Commit, mishap);
        let first = begin(world.transact(push(&[0, HOT], 0))).await;
        let (others, ()) = tokio::join!(on_hot_node(&world, 1..10), async {
            settle().await;
            world.store.release(Op::Commit);
        });
        assert!(first.await.unwrap().unwrap_err().may_have_run());
        assert!(others.into_iter().all(|outcome| outcome.unwrap().is_ok()));
        assert_eq!(world.store.land_late_commits().await, 0);
        let mut hot = world.node(HOT).numbers().await.unwrap();
        assert_eq!(hot, world.stored(HOT).await);
        hot.sort_unstable();
        assert_eq!(hot, [world.stored(0).await, Vec::from_iter(1..10)].concat());
    }
}

#[tokio::test(start_paused = true)]
async fn an_err_does_not_tell_of_a_change_that_is_never_committed() {
    let (world, tellers, _) = with_tellers().await;
    add_to_all(&world, &tellers, 1, true).await.unwrap().unwrap();
    world.store.hold(Op::Commit);
    world.store.next(Op::Commit, Mishap::Fail);
    let first = begin(add_to_all(&world, &tellers, 10, true)).await;
    let aborts = begin(add_to_all(&world, &tellers, 100, false)).await;
    assert!(!aborts.is_finished());
    world.store.release(Op::Commit);
    first.await.unwrap().unwrap_err();
    assert_eq!(aborts.await.unwrap().unwrap(), Err(101));
}

#[tokio::test(start_paused = true)]
async fn an_abort_does_not_undo_the_transaction_before_it() {
    let (world, tellers, _) = with_tellers().await;
    add_to_all(&world, &tellers, 1, true).await.unwrap().unwrap();
    world.store.next(Op::Commit, Mishap::Delay(secs(1)));
    let run = |amount, commits| add_to_all(&world, &tellers, amount, commits).map(Result::unwrap);
    assert_eq!(
        tokio::join!(run(10, true), run(100, false), run(1000, true)),
        (Ok(11), Err(111), Ok(1011))
    );
}

#[tokio::test(start_paused = true)]
async fn the_next_transaction_reads_rows_that_are_not_committed_yet() {
    let world = warm().await;
    world.store.hold(Op::Commit);
    begin(world.transact([(1, vec![Insert(1, "a".into()), Insert(2, "b".into())])])).await;
    begin(world.transact([(1, vec![Remove(1)])])).await;
    let (node, seen) = (world.node(1), std::sync::Mutex::new(None));
    let reads = world.silo.transaction(&node).run(async |tx| {
        *seen.lock().unwrap() = Some(tx.call(node.rows()).await??);
        world.store.release(Op::Commit);
        Ok::<_, AskError>(())
    });
    reads.await.unwrap().unwrap();
    assert_eq!(seen.into_inner().unwrap().unwrap(), [(2, "b".into())]);
    assert_eq!(world.row_keys(1).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_transactions_starves_no_call_message_timer_or_stop() {
    let (world, [teller, _], hooks) = with_tellers().await;
    let node = world.node(1);
    for _ in 0..10_000 {
        world.store.next(Op::Commit, Mishap::Delay(millis(2)));
    }
    let load = join_all((0..4).map(async |_| {
        loop {
            let slow = world.silo.transaction((&node, &teller)).run(async |tx| {
                sleep(millis(1)).await;
                tx.call(teller.add(0)).await
            });
            slow.await.unwrap().unwrap();
        }
    }));
    let others = async {
        teller.add_every(millis(100)).timeout(millis(100)).await.unwrap();
        world.run(2, [push_to(1, 5)]).await;
        sleep(millis(550)).await;
        assert_eq!(world.silo.peek::<Teller>(1).await.unwrap(), Some(5));
        assert_eq!(world.stored(1).await, [5]);
        tokio::time::timeout(millis(100), teller.stop()).await.unwrap();
        assert_eq!(hooks.starts_and_stops().1, 1);
    };
    tokio::select! {
        _ = load => unreachable!(),
        () = others => {}
    }
}
