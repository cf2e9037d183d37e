//! The forms of a call, their order and their cancellation.

use std::{pin::pin, thread};

use actors_core::prelude::*;
use futures::{future::join_all, poll};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_call_sends_nothing_until_it_is_polled() {
    let (actor, log) = recorder(Options::new());
    let (first, second) = (actor.push(1), actor.push(2));
    drop((actor.push(3), actor.push(4).tell()));
    settle().await;
    assert_eq!(counts(&actor), (0, 0, 0));
    assert_eq!((second.await.unwrap(), first.await.unwrap()), (2, 1));
    assert_eq!(log.all(), [2, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_tell_returns_once_queued() {
    let (actor, log, _gate) = stuck(Options::new()).await;
    within(1, actor.push(1).tell()).await.unwrap();
    assert_eq!((counts(&actor), log.all()), ((1, 0, 0), vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_call_works_in_select_and_spawn_and_outlives_its_handle() {
    let (actor, _) = recorder(Options::new());
    let (quick, slow) = (actor.push(1), actor.push_after(ms(50), 2));
    drop(actor);
    assert_eq!(tokio::spawn(quick).await.unwrap().unwrap(), 1);
    tokio::select! {
        reply = slow => assert_eq!(reply.unwrap(), 2),
        () = sleep(ms(60)) => panic!("the reply comes first"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_moved_to_another_task_wakes_that_task() {
    let (actor, _, gate) = full().await;
    let (mut ask, mut tell) = (Box::pin(actor.push(1)), Box::pin(actor.push(2).tell()));
    let mut late = Box::pin(actor.push(3).timeout(ms(5)));
    assert!(poll!(&mut ask).is_pending() && poll!(&mut tell).is_pending());
    assert!(poll!(&mut late).is_pending());
    let (ask, tell, late) = (tokio::spawn(ask), tokio::spawn(tell), tokio::spawn(late));
    assert_eq!(fault(within(10, late).await.unwrap()), (ErrorKind::Timeout, false));
    gate.cancel();
    assert_eq!(within(1, ask).await.unwrap().unwrap(), 1);
    within(1, tell).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn asks_and_tells_of_every_handler_share_one_order() {
    let (actor, log) = recorder(Options::new());
    actor.push_after(ms(5), 1).tell().await.unwrap();
    let mut ask = pin!(actor.push(2));
    assert!(poll!(&mut ask).is_pending());
    actor.push(3).try_tell().unwrap();
    actor.push_after(ms(1), 4).await.unwrap();
    assert_eq!((ask.await.unwrap(), log.all()), (2, vec![1, 2, 3, 4]));
}

#[tokio::test(start_paused = true)]
async fn join_all_keeps_order_far_past_the_capacity_and_the_budget() {
    for capacity in [1, 7, 1024, 10_000] {
        let expected: Vec<_> = (0..5000).collect();
        let (actor, log) = recorder(Options::new().mailbox(capacity));
        let replies = join_all((0..5000).map(|n| actor.push(n))).await;
        assert!(replies.into_iter().map(Result::unwrap).eq(0..5000));
        assert_eq!(log.all(), expected, "asks, capacity {capacity}");

        let (actor, log) = recorder(Options::new().mailbox(capacity));
        join_all((0..5000).map(|n| actor.push(n).tell())).await;
        actor.stop().await;
        assert_eq!(log.all(), expected, "tells, capacity {capacity}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_takes_its_place_even_with_no_budget_left() {
    let (actor, _) = recorder(Options::new());
    while poll!(pin!(tokio::task::coop::consume_budget())).is_ready() {}
    let _ = (poll!(pin!(actor.push(1))), poll!(pin!(actor.push(2).tell())));
    assert_eq!(counts(&actor).0, 2);
}

#[tokio::test(start_paused = true)]
async fn turns_never_overlap_across_awaits() {
    let (actor, _) = recorder(Options::new());
    let began = Instant::now();
    let ends = join_all((1..=20).map(|n| {
        let call = actor.push_after(ms(50), n);
        async move { (call.await.unwrap(), began.elapsed()) }
    }));
    for (n, ended) in ends.await {
        assert_eq!(ended, ms(50) * n);
    }
}

#[tokio::test(start_paused = true)]
async fn an_async_handler_runs_to_its_end_by_ask_and_by_tell() {
    let (actor, log) = recorder(Options::new());
    for n in 0..10 {
        actor.push_after(ms(1), n).tell().await.unwrap();
        actor.push_after(ms(1), n).await.unwrap();
    }
    assert_eq!(log.all().len(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_call_dropped_while_it_waits_for_room_never_runs() {
    let (actor, log, gate) = full().await;
    let mut kept = pin!(actor.push(3));
    {
        let (mut ask, mut tell) = (pin!(actor.push(1)), pin!(actor.push(2).tell()));
        assert!(poll!(&mut ask).is_pending() && poll!(&mut tell).is_pending());
        assert!(poll!(&mut kept).is_pending());
    }
    gate.cancel();
    kept.await.unwrap();
    assert_eq!((log.all(), counts(&actor)), (vec![0, 3], (0, 3, 0)));
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_leaves_cancels_neither_a_turn_nor_a_queued_ask() {
    let (actor, log) = recorder(Options::new());
    let callers = [tokio::spawn(actor.push_after(ms(50), 1)), tokio::spawn(actor.push(2))];
    settle().await;
    callers.iter().for_each(|caller| caller.abort());
    actor.stop().await;
    assert_eq!(log.all(), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn skip_abandoned_skips_only_asks_whose_caller_has_gone() {
    let (actor, log, gate) = stuck(Options::new()).await;
    assert!(poll!(pin!(actor.push_if_wanted(1))).is_pending());
    assert_eq!(fault(actor.push_if_wanted(2).timeout(ms(5)).await).0, ErrorKind::Timeout);
    actor.push_if_wanted(3).tell().await.unwrap();
    gate.cancel();
    assert_eq!(actor.push_if_wanted(4).await.unwrap(), 4);
    assert_eq!((log.all(), counts(&actor)), (vec![3, 4], (0, 3, 2)));
}

#[test]
fn plain_threads_and_the_blocking_pool_can_call() {
    let runtime = threaded_runtime();
    let (actor, log) = recorder(Options::new().mailbox(1).runtime(runtime.handle().clone()));
    actor.push(0).try_tell().unwrap();
    (1..100).for_each(|n| actor.push(n).blocking_tell().unwrap());
    assert_eq!(actor.push(100).blocking_ask().unwrap(), 100);
    let (tell, ask) = (actor.push(101), actor.push(102));
    let job = runtime.spawn_blocking(|| (tell.blocking_tell(), ask.blocking_ask()));
    assert!(matches!(runtime.block_on(job).unwrap(), (Ok(()), Ok(102))));
    assert!(log.all().into_iter().eq(0..=102));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn blocking_calls_from_async_code_are_refused_and_send_nothing() {
    let (actor, log) = recorder(Options::new());
    let try_both = |actor: &RecorderHandle| {
        assert_eq!(fault(actor.push(1).blocking_ask()), (ErrorKind::WouldBlock, false));
        assert_eq!(fault(actor.push(1).blocking_tell()), (ErrorKind::WouldBlock, false));
    };
    try_both(&actor);
    let copy = actor.clone();
    tokio::spawn(async move { try_both(&copy) }).await.unwrap();
    assert_eq!(tokio::task::block_in_place(|| actor.push(2).blocking_ask()).unwrap(), 2);
    assert_eq!(log.all(), [2]);
}

#[tokio::test]
async fn blocking_calls_time_out_while_the_runtime_is_stuck() {
    let (actor, log, gate) = stuck(Options::new().mailbox(1)).await;
    let calls = || {
        let began = std::time::Instant::now();
        let call = |n| actor.push(n).timeout(ms(10));
        assert_eq!(fault(call(1).blocking_ask()), (ErrorKind::Timeout, true));
        assert_eq!(fault(call(2).blocking_ask()), (ErrorKind::Timeout, false));
        assert_eq!(fault(call(3).blocking_tell()), (ErrorKind::Timeout, false));
        assert!(began.elapsed() >= ms(30));
    };
    thread::scope(|scope| scope.spawn(calls).join().unwrap());
    gate.cancel();
    actor.stop().await;
    assert_eq!(log.all(), [1]);
}
