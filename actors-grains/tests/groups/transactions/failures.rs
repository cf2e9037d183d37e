//! Handlers, closures, callers and commits that fail.

use actors_grains::prelude::*;
use futures::FutureExt;
use tokio::time::{Instant, sleep};

use super::{make_calls, push};
use crate::{node::*, rig::*};

async fn started_with_records() -> World {
    let world = World::start().await;
    world.transact(push(&[1, 2], 0)).await.unwrap().unwrap();
    world
}

/// What the nodes 1 and 2 say, which they must do at once.
async fn numbers(world: &World) -> [Vec<u32>; 2] {
    let ask = async |key| world.node(key).numbers().timeout(millis(500)).await.unwrap();
    [ask(1).await, ask(2).await]
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_fails_ends_the_transaction_and_is_not_run_again() {
    for (step, words) in [(PanicIfBroken, "`run`: "), (Fail, "it called `cx.fail`")] {
        let world = started_with_records().await;
        let outcome = world.transact([(1, vec![Push(1)]), (2, vec![Count, Push(1), step])]).await;
        let error = outcome.clone().unwrap_err();
        assert!(
            error.to_string().starts_with(r#"transaction on Node "2""#) && !error.may_have_run()
        );
        assert_fails(outcome, ErrorKind::Panicked, words);
        assert_eq!((numbers(&world).await, world.runs()), ([vec![0], vec![0]], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_closure_that_panics_or_is_dropped_unlocks_at_once() {
    let world = started_with_records().await;
    world.pause_after(push(&[1, 2], 1), Ok(())).await.task.abort();
    assert_eq!(numbers(&world).await, [[0], [0]]);

    let calls = push(&[1, 2], 1);
    let panics = world
        .over(&calls)
        .run(async |tx| make_calls(&tx, &world.silo, &calls).await.map(|_| blow_up()));
    assert!(std::panic::AssertUnwindSafe(panics).catch_unwind().await.is_err());
    assert_eq!(numbers(&world).await, [[0], [0]]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_goes_on_without_its_caller() {
    let world = started_with_records().await;
    world.store.hold(Op::Commit);
    begin(world.transact(push(&[1, 2], 1))).await.abort();
    settle().await;
    world.store.release(Op::Commit);
    assert_eq!(numbers(&world).await, [[0, 1], [0, 1]]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_says_whether_the_commit_had_begun() {
    let world = started_with_records().await;
    let run = async |calls| {
        let transaction = world.over(&calls).timeout(secs(2));
        transaction.run(async |tx| make_calls(&tx, &world.silo, &calls).await).await
    };
    let slow = run(vec![(1, vec![Push(1)]), (2, vec![Push(1), Sleep(millis(2100))])]).await;
    assert_fails(slow, ErrorKind::Timeout, "within 2s (it was not committed)");
    assert_eq!(numbers(&world).await, [[0], [0]]);

    world.store.next(Op::Commit, Mishap::Delay(millis(2100)));
    assert_fails(run(push(&[1, 2], 1)).await, ErrorKind::Timeout, "(it may have been committed)");
    assert_eq!(numbers(&world).await, [[0, 1], [0, 1]]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_is_not_tried_again_and_cannot_change_once_a_grain_has_answered() {
    for has_records in [true, false] {
        for (mishap, made) in [(Mishap::CommitThenFail, vec![1]), (Mishap::Late, vec![])] {
            let world = World::start().await;
            let before = if has_records { vec![0] } else { vec![] };
            let first = Vec::from_iter(before.iter().copied().map(Push));
            world.transact([(1, first.clone()), (2, first)]).await.unwrap().unwrap();
            world.store.next(Op::Commit, mishap);
            let outcome = world.transact([(1, vec![Count, Push(1)]), (2, vec![Push(1)])]).await;
            assert_fails(outcome, ErrorKind::Storage, "(it may have been committed)");
            let after = [before, made].concat();
            assert_eq!(numbers(&world).await, [after.clone(), after]);
            assert_eq!((world.store.land_late_commits().await, world.runs()), (0, 1));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_killed_grain_has_it_try_again_unless_its_commit_has_begun() {
    let world = started_with_records().await;
    let calls = [(1, vec![Count, Push(1)]), (2, vec![Push(1)])];
    let paused = world.pause_after(calls.clone(), Ok(())).await;
    world.node(1).kill().await;
    paused.finish().await.unwrap().unwrap();
    assert_eq!((numbers(&world).await, world.runs()), ([vec![0, 1], vec![0, 1]], 2));

    world.store.next(Op::Commit, Mishap::Delay(secs(1)));
    let transaction = begin(world.transact(calls)).await;
    world.node(1).kill().await;
    transaction.await.unwrap().unwrap().unwrap();
    assert_eq!((numbers(&world).await, world.runs()), ([vec![0, 1, 1], vec![0, 1, 1]], 3));
}

#[tokio::test(start_paused = true)]
async fn a_silent_holder_loses_its_locks_after_5_s_and_tries_again() {
    let world = started_with_records().await;
    let (began, paused) = (Instant::now(), world.pause_after(push(&[1, 2], 1), Ok(())).await);
    assert_eq!(world.run(1, [Push(2)]).await, [0, 2]);
    assert_eq!(began.elapsed().as_secs(), 5);
    paused.finish().await.unwrap().unwrap();
    assert_eq!(numbers(&world).await, [vec![0, 2, 1], vec![0, 1]]);
}

#[tokio::test(start_paused = true)]
async fn each_step_renews_a_lock_and_a_slow_commit_does_not_lose_it() {
    let world = started_with_records().await;
    let node = world.node(1);
    world.store.next(Op::Commit, Mishap::Delay(secs(8)));
    let slow = world.silo.transaction(&node).run(async |tx| {
        for _ in 0..3 {
            sleep(secs(4)).await;
            tx.call(node.run(vec![Count, Push(1), Sleep(secs(2))])).await?.unwrap();
        }
        Ok::<_, AskError>(())
    });
    slow.await.unwrap().unwrap();
    assert_eq!((world.stored(1).await, world.runs()), (vec![0, 1, 1, 1], 3));
}

#[tokio::test(start_paused = true)]
async fn a_closure_that_is_always_too_slow_is_told_so() {
    let world = started_with_records().await;
    let outcome = world.transact([(1, vec![Push(1)]), (2, vec![Sleep(secs(7))])]).await;
    assert_fails(outcome, ErrorKind::Timeout, "heard nothing of the transaction for 5 s");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_fails_before_the_commit_is_tried_again() {
    let world = World::start().await;
    for _ in 0..3 {
        world.store.next(Op::Commit, Mishap::Fail);
    }
    assert_eq!(world.transact([(1, vec![Count, Push(1)])]).await.unwrap().unwrap(), [1]);
    assert_eq!((world.runs(), world.store.calls(Op::Commit)), (1, 5));
}
