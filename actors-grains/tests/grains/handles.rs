//! What a handle's own methods mean for a grain.

use actors_grains::prelude::*;

use crate::{account::*, rig::*};

#[tokio::test(start_paused = true)]
async fn a_handle_does_nothing_until_it_is_called() {
    let bank = Bank::open().await;
    assert_eq!(bank.a, bank.account("a"));
    assert_ne!(bank.a, bank.account("b"));
    bank.a.stop().await;
    bank.a.kill().await;
    assert!(bank.a.stats().is_none());
    assert_eq!((bank.store.calls(Op::Claim), bank.log.all().len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn started_activates_or_gives_the_cause() {
    let bank = Bank::open().await;
    bank.store.next(Op::Claim, Mishap::Fail);
    assert_says(bank.a.started().await.unwrap_err(), "the disk is full");
    bank.a.started().await.unwrap();
    bank.a.started().await.unwrap();
    assert_eq!(bank.log.all(), ["start"]);
}

#[tokio::test(start_paused = true)]
async fn stop_runs_what_is_queued_and_commits_it() {
    let bank = Bank::open().await;
    (0..5).for_each(|_| bank.a.add(1).try_tell().unwrap());
    bank.a.stop().await;
    assert_eq!(bank.stored("a").await, Some(5));
    assert!(bank.active().is_empty());
    assert_eq!(bank.log.all(), ["start", "stop"]);
}

#[tokio::test(start_paused = true)]
async fn cx_stop_leaves_the_queue_to_the_next_activation() {
    let Bank { a, log, .. } = Bank::open().await;
    let (first, _, second) = tokio::join!(biased; a.add(1), a.leave(), a.add(1));
    assert_eq!((first.unwrap(), second.unwrap()), (1, 2));
    assert_eq!(log.all(), ["start", "stop", "start"]);
}

#[tokio::test(start_paused = true)]
async fn kill_discards_the_turn_and_skips_the_hook_but_keeps_the_queue() {
    let Bank { a, log, .. } = Bank::open().await;
    a.add(1).await.unwrap();
    let (running, queued) = (begin(a.add_slowly(10, secs(9))).await, begin(a.add(1)).await);
    a.kill().await;
    assert_eq!(failure(running.await.unwrap()), (ErrorKind::Aborted, true));
    assert_eq!(queued.await.unwrap().unwrap(), 2);
    assert_eq!(log.all(), ["start", "start"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_survives_a_kill_during_the_load() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Claim);
    let call = begin(a.add(1)).await;
    a.kill().await;
    store.release(Op::Claim);
    assert_eq!(call.await.unwrap().unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_state_after_a_kill_is_loaded_only_once_the_last_write_has_ended() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    let first = begin(a.add(1)).await;
    begin(a.kill()).await;
    let second = begin(a.add(1)).await;
    store.release(Op::Write);
    assert_eq!((first.await.unwrap().unwrap(), second.await.unwrap().unwrap()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn stopped_waits_for_the_silo() {
    let Bank { a, silo, .. } = Bank::open().await;
    let stopped = begin(a.stopped()).await;
    a.get().await.unwrap();
    a.stop().await;
    settle().await;
    assert!(!stopped.is_finished());
    silo.shutdown().await.unwrap();
    assert!(stopped.await.unwrap().is_normal());
}

#[tokio::test(start_paused = true)]
async fn dropping_a_handle_does_nothing_and_a_weak_one_always_upgrades() {
    let bank = Bank::open().await;
    let weak = bank.account("b").downgrade();
    weak.upgrade().unwrap().add(1).await.unwrap();
    settle().await;
    assert_eq!(bank.active(), ["b"]);
    bank.account("b").stop().await;
    assert_eq!(weak.upgrade().unwrap().get().await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_call_straight_after_a_stop_meets_a_new_activation_and_never_two() {
    let Bank { a, log, .. } = Bank::open().await;
    for count in 1..=10_000 {
        assert_eq!(a.add(1).await.unwrap(), count);
        a.stop().await;
    }
    assert_eq!(log.all(), ["start", "stop"].repeat(10_000));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_silo_refuses_comes_back() {
    let (stopped, running) = (Bank::open().await, Bank::open().await);
    stopped.silo.shutdown().await.unwrap();
    let unknown = Silo::builder().start().await.unwrap().grain::<Account>("a");
    for (account, kind) in [(stopped.a, ErrorKind::Stopped), (unknown, ErrorKind::Unsupported)] {
        let refused = account.add(1).ask_or_return().await.unwrap_err();
        assert_eq!(refused.error().kind(), kind);
        refused.into_call().unwrap().redirect(&running.a).await.unwrap();
    }
    assert_eq!(running.stored("a").await, Some(2));
}

#[tokio::test(start_paused = true)]
async fn a_narrow_handle_names_the_grain_and_outlasts_its_activations() {
    let bank = Bank::open().await;
    let add = |key| Ask::to(&bank.account(key), AccountHandle::add);
    assert!(add("a") == add("a") && add("a") != add("b"));
    let weak = add("a").downgrade();
    for balance in [1, 2] {
        assert_eq!(weak.upgrade().unwrap().call(1).await.unwrap(), balance);
        bank.a.stop().await;
    }
}
