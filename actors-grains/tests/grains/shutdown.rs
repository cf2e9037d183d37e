//! The end of a silo.

use actors_grains::prelude::*;
use futures::executor::block_on;
use tokio::time::Instant;

use crate::{account::*, rig::*};

#[tokio::test(start_paused = true)]
async fn queued_calls_run_and_later_ones_are_refused() {
    let bank = Bank::open().await;
    (0..10).for_each(|_| bank.a.add_slowly(1, millis(100)).try_tell().unwrap());
    let shutdown = bank.silo.shutdown();
    assert_eq!(failure(bank.a.add(1).await), (ErrorKind::Stopped, false));
    assert_eq!(failure(bank.account("cold").add(1).await), (ErrorKind::Stopped, false));
    shutdown.await.unwrap();
    assert_eq!(bank.stored("a").await, Some(10));
    assert_eq!(bank.log.all(), ["start", "stop"]);
}

#[tokio::test(start_paused = true)]
async fn grains_call_each_other_until_they_are_done() {
    let bank = Bank::open().await;
    bank.account("warm").get().await.unwrap();
    for (to, after) in [("cold", 1), ("warm", 20)] {
        bank.a.pay(to.into(), secs(after)).tell().await.unwrap();
    }
    bank.silo.shutdown().await.unwrap();
    assert_eq!((bank.stored("cold").await, bank.stored("warm").await), (Some(1), Some(1)));
    assert_eq!(bank.log.count("start"), bank.log.count("stop"));
}

#[tokio::test(start_paused = true)]
async fn the_deadline_kills_what_is_left_and_says_so() {
    let bank = Bank::with(|it| it.shutdown_timeout(secs(2))).await;
    let (running, queued) =
        (begin(bank.a.add_slowly(1, secs(99))).await, begin(bank.a.get()).await);
    let began = Instant::now();
    assert_says(bank.silo.shutdown().await.unwrap_err(), "killed");
    assert_says(bank.silo.shutdown().await.unwrap_err(), "killed");
    assert_eq!(failure(running.await.unwrap()), (ErrorKind::Stopped, true));
    assert_eq!(failure(queued.await.unwrap()), (ErrorKind::Stopped, false));
    assert!(began.elapsed() < secs(3));
    assert_eq!((bank.stored("a").await, bank.store.calls(Op::Close)), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_hanging_store_cannot_put_off_the_deadline() {
    let Bank { silo, store, a, .. } = Bank::with(|it| it.shutdown_timeout(secs(2))).await;
    store.hold(Op::Write);
    store.hold(Op::Close);
    let (write, began) = (begin(a.add(1)).await, Instant::now());
    assert_says(silo.shutdown().await.unwrap_err(), "the store did not close");
    assert_eq!(failure(write.await.unwrap()), (ErrorKind::Stopped, true));
    assert!(began.elapsed() < secs(4));
    assert_eq!(store.other_clones(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_open_reply_does_not_make_a_shutdown_fail() {
    let Bank { silo, a, log, .. } = Bank::open().await;
    let watching = begin(a.watch().no_timeout()).await;
    silo.shutdown().await.unwrap();
    assert_eq!(failure(watching.await.unwrap()), (ErrorKind::Aborted, true));
    assert_eq!(log.all(), ["start", "stop"]);
}

#[tokio::test(start_paused = true)]
async fn the_store_is_released_while_handles_remain() {
    let Bank { silo, store, a, .. } = Bank::open().await;
    a.add(1).await.unwrap();
    silo.clone().shutdown().await.unwrap();
    assert_eq!((store.calls(Op::Close), store.other_clones()), (1, 0));
    assert_eq!(failure(a.get().await), (ErrorKind::Stopped, false));
    assert_eq!(failure(silo.peek::<Account>("a").await).0, ErrorKind::Stopped);
    assert_says(a.started().await.unwrap_err(), "shut down");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_silo_and_its_last_handle_shuts_it_down() {
    let Bank { silo, store, a, log } = Bank::open().await;
    drop(silo);
    settle().await;
    a.add(1).tell().await.unwrap();
    let (stopped, _weak) = (a.stopped(), a.downgrade());
    drop(a);
    stopped.await;
    assert_eq!((store.number("account", "a").await, store.other_clones()), (Some(1), 0));
    assert_eq!(log.all(), ["start", "stop"]);
}

#[test]
fn a_runtime_that_is_dropped_under_a_silo_leaves_nobody_waiting() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let bank = runtime.block_on(Bank::open());
    bank.store.hold(Op::Write);
    let calls = [bank.a.add(1), bank.a.add_slowly(1, secs(9)), bank.a.get()];
    let mut calls = calls.map(|call| Box::pin(call.no_timeout()));
    runtime.block_on(async {
        for call in &mut calls {
            assert!(futures::poll!(call).is_pending());
        }
        settle().await;
    });
    drop(runtime);
    let ran = [true, true, false].map(|ran| (ErrorKind::Stopped, ran));
    assert_eq!(calls.map(|call| failure(block_on(call))), ran);
    assert_eq!(failure(block_on(bank.a.get())), (ErrorKind::Stopped, false));
    assert_says(block_on(bank.silo.shutdown()).unwrap_err(), "runtime");
    assert_eq!(bank.store.other_clones(), 0);
}
