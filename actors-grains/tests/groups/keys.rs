//! A call with an idempotency key takes effect once, and always has the same answer.

use std::collections::{HashMap, HashSet};

use actors_core::__private::telemetry::Count as Counter;
use actors_grains::{prelude::*, store::groups::GroupStore};
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{capture::Capture, node::*, rig::*};

async fn push_once(world: &World, key: &str) -> Vec<u32> {
    world.node(1).run(vec![Count, Push(1)]).once(key).await.unwrap().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_first_answer_after_changes_a_deletion_and_a_restart() {
    let (capture, mut world) = (Capture::start(), World::start().await);
    assert_eq!(push_once(&world, "a").await, [1]);
    assert_eq!(push_once(&world, "ключ 🔑").await, [1, 1]);
    assert_eq!(push_once(&world, "a").await, [1]);
    world.run(1, [Delete]).await;
    world.restart().await;
    assert_eq!(push_once(&world, "ключ 🔑").await, [1, 1]);
    assert_eq!((world.runs(), world.silo.peek::<Node>(1).await.unwrap()), (2, None));
    assert_eq!(capture.count(Counter::RepeatedCall), 2);
    assert_eq!(world.node(2).run(vec![Push(5)]).once("a").await.unwrap(), Ok(vec![5]));
}

#[tokio::test(start_paused = true)]
async fn a_repeat_waits_for_the_first_and_for_its_commit() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    world.store.hold(Op::Commit);
    let call = || world.node(1).run(vec![Count, Sleep(secs(1)), Push(1)]).once(7);
    let (first, while_running) = (begin(call()).await, begin(call()).await);
    sleep(secs(2)).await;
    let while_committing = begin(call()).await;
    assert!(!while_running.is_finished() && !while_committing.is_finished());
    world.store.release(Op::Commit);
    for answer in join_all([first, while_running, while_committing]).await {
        assert_eq!(answer.unwrap().unwrap(), Ok(vec![0, 1]));
    }
    assert_eq!(world.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_answer_is_stored_though_its_caller_has_gone() {
    let world = World::start().await;
    for last in [Push(1), Error] {
        let call = || {
            world.node(1).run(vec![Count, Sleep(secs(2)), last.clone()]).once(format!("{last:?}"))
        };
        assert_fails(call().timeout(secs(1)).await, ErrorKind::Timeout, "may have run");
        sleep(secs(2)).await;
        assert_eq!(call().await.unwrap().is_err(), matches!(last, Error));
    }
    assert_eq!(world.runs(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_same_key_with_another_call_is_an_error() {
    let world = World::start().await;
    push_once(&world, "a").await;
    let other = world.node(1).run(vec![Count, Push(2)]).once("a").await;
    assert_fails(other, ErrorKind::Unsupported, "other arguments (the handler did not run)");
    assert_fails(
        world.node(1).numbers().once("a").await,
        ErrorKind::Unsupported,
        "another handler",
    );
    assert_eq!((push_once(&world, "a").await, world.runs()), (vec![1], 1));
}

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Maps;

#[handlers]
impl Maps {
    fn size(&self, map: HashMap<u32, u32>, pair: (u8, u8)) -> usize {
        map.len() + usize::from(pair.0)
    }

    fn sizes(&self, sets: Vec<HashSet<String>>) -> Vec<usize> {
        sets.iter().map(HashSet::len).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn the_order_of_a_map_or_a_set_does_not_count_and_that_of_a_tuple_or_a_list_does() {
    let world = World::with(Rig::default(), |silo| silo.grain(|(), _| Maps)).await;
    let (maps, map) =
        (world.silo.grain::<Maps>(1), |add| (0..50).map(|it| (it, it + add)).collect());
    for _ in 0..3 {
        assert_eq!(maps.size(map(0), (0, 1)).once(1).await.unwrap(), 50);
    }
    maps.size(map(0), (1, 0)).once(1).await.unwrap_err();
    maps.size(map(1), (0, 1)).once(1).await.unwrap_err();
    let set = |size: u32| (0..size).map(|it| it.to_string()).collect();
    for _ in 0..3 {
        assert_eq!(maps.sizes(vec![set(30), set(40)]).once(2).await.unwrap(), [30, 40]);
    }
    maps.sizes(vec![set(40), set(30)]).once(2).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_missing_key_is_refused() {
    let node = World::start().await.node(1);
    for call in [node.numbers().once(""), node.numbers().once(None::<u8>), node.numbers().once(())]
    {
        assert_fails(call.await, ErrorKind::Codec, "may not be empty");
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_retried_after_any_failure_of_the_store() {
    use Mishap::{CommitThenFail, Fail, Late};
    let cases = [
        (Op::Commit, Fail, 2),
        (Op::Commit, CommitThenFail, 1),
        (Op::Commit, Late, 2),
        (Op::Receipts, Fail, 1),
    ];
    for (op, mishap, runs) in cases {
        let world = World::start().await;
        world.run(1, [Push(0)]).await;
        world.store.next(op, mishap);
        assert_eq!(push_once(&world, "a").await, [0, 1]);
        assert_eq!(world.store.land_late_commits().await, 0);
        assert_eq!((world.stored(1).await, world.runs()), (vec![0, 1], runs));
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_retried_after_a_kill_and_not_after_its_own_panic() {
    let world = World::start().await;
    let killed = begin(world.node(1).run(vec![Push(1), Sleep(secs(1))]).once("a")).await;
    world.node(1).kill().await;
    assert_eq!(killed.await.unwrap().unwrap(), Ok(vec![1]));
    let call = || world.node(1).run(vec![Count, Push(2), PanicIfBroken]).once("b");
    assert_fails(call().await, ErrorKind::Panicked, "boom");
    world.mend();
    assert_eq!((call().await.unwrap(), world.runs()), (Ok(vec![1, 2]), 2));
    assert_fails(
        world.node(1).run(vec![Count, Fail]).once("c").await,
        ErrorKind::Panicked,
        "cx.fail",
    );
    assert_eq!(world.runs(), 3);
}

#[tokio::test(start_paused = true)]
async fn retries_end_at_the_deadline_or_with_the_silo() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    (0..1000).for_each(|_| world.store.next(Op::Commit, Mishap::Fail));
    let began = Instant::now();
    let error = world.node(1).run(vec![Push(1)]).timeout(secs(5)).once("a").await.unwrap_err();
    assert!(error.may_have_run() && (secs(4)..=millis(5100)).contains(&began.elapsed()), "{error}");
    let endless = begin(world.node(1).run(vec![Push(1)]).once("a").no_timeout()).await;
    sleep(secs(60)).await;
    assert!(!endless.is_finished());
    let _whatever_it_lost = world.silo.shutdown().await;
    endless.await.unwrap().unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn it_keeps_its_place_among_other_calls_and_shares_their_reads_and_commits() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    world.store.hold(Op::Receipts);
    let node = world.node(1);
    node.run(vec![Push(1)]).tell().await.unwrap();
    let keyed = begin(join_all((2..200).map(|it| node.run(vec![Push(it)]).once(it)))).await;
    node.run(vec![Push(200)]).tell().await.unwrap();
    world.store.release(Op::Receipts);
    keyed.await.unwrap();
    assert_eq!(node.numbers().await.unwrap(), Vec::from_iter(0..=200));
    assert!(world.store.calls(Op::Receipts) <= 4 && world.store.calls(Op::Commit) <= 20);
}

#[tokio::test(start_paused = true)]
async fn new_keys_need_no_read_until_a_grain_has_many_receipts_and_no_receipt_is_ever_missed() {
    let mut world = World::start().await;
    for (keys, reads) in [(0..255, 1), (255..256, 1), (256..300, 45)] {
        let before = world.store.calls(Op::Receipts);
        for key in keys.clone() {
            world.node(1).run(vec![Count]).once(key).await.unwrap().unwrap();
        }
        assert_eq!(world.store.calls(Op::Receipts) - before, reads);
        for _ in 0..2 {
            join_all((0..keys.end).map(|key| world.node(1).run(vec![Count]).once(key))).await;
            assert_eq!(world.runs(), keys.end);
            world.restart().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_of_a_receipt_is_not_taken_for_its_absence() {
    let mut world = World::start().await;
    push_once(&world, "a").await;
    world.restart().await;
    (0..3).for_each(|_| world.store.next(Op::Receipts, Mishap::Fail));
    assert_eq!((push_once(&world, "a").await, world.runs()), (vec![1], 1));
}

#[tokio::test(start_paused = true)]
async fn a_queued_repeat_does_not_trust_a_receipt_that_was_undone() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    world.store.hold(Op::Commit);
    let call = || world.node(1).run(vec![Push(1)]).once("a");
    let first = begin(call()).await;
    world.node(1).run(vec![Sleep(secs(1))]).tell().await.unwrap();
    let queued = begin(call()).await;
    world.store.next(Op::Commit, Mishap::Fail);
    world.store.release(Op::Commit);
    first.abort();
    assert_eq!(queued.await.unwrap().unwrap(), Ok(vec![0, 1]));
    assert_eq!(world.stored(1).await, [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn under_checkpoints_the_answer_waits_for_its_commit() {
    let world = World::start().await;
    world.silo.grain::<Lazy>(1).run(vec![Push(1)]).once("a").await.unwrap().unwrap();
    assert_eq!(world.silo.peek::<Lazy>(1).await.unwrap(), Some(vec![1]));
}

#[tokio::test(start_paused = true)]
async fn its_sends_are_made_once_and_save_fails() {
    let world = World::start().await;
    for _ in 0..2 {
        world.silo.grain::<Relay>(1).pass(2, vec![Push(1)]).once("a").await.unwrap();
        world.silo.grain::<Relay>(1).stop().await;
    }
    assert_eq!(world.stored(2).await, [1]);
    let saved = world.node(1).run(vec![Push(1), Save]).once("a").await.unwrap();
    assert!(saved.unwrap_err().contains("committed whole"));
    assert_eq!(world.run(1, [Push(2), Save]).await, [2], "the half before the `save` is undone");
}

#[tokio::test(start_paused = true)]
async fn receipts_expire_and_are_purged() {
    for (life, kept) in [(secs(86_400), None), (secs(100), Some(secs(100)))] {
        let keep = |silo: actors_grains::SiloBuilder| match kept {
            Some(time) => silo.keep_receipts(time),
            None => silo,
        };
        let world = World::with(Rig::default(), keep).await;
        push_once(&world, "a").await;
        sleep(life - secs(5)).await;
        assert_eq!(push_once(&world, "a").await, [1]);
        sleep(secs(6)).await;
        assert_eq!(push_once(&world, "a").await, [1, 1]);
        sleep(life + secs(60)).await;
        assert_eq!(world.store.memory.purge(0, 1).await.unwrap(), None);
    }
    Silo::builder().keep_receipts(secs(0)).start().await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_answers_those_that_are_queued() {
    let world = World::start().await;
    world.store.next(Op::Receipts, Mishap::Delay(secs(1)));
    let queued = begin(world.node(1).run(vec![Push(1)]).once("a")).await;
    world.silo.shutdown().await.unwrap();
    assert_eq!(queued.await.unwrap().unwrap(), Ok(vec![1]));
}
