//! `durability = reply`: no answer leaves before what it saw is committed.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::Instant;

use crate::{account::*, rig::*};

#[tokio::test(start_paused = true)]
async fn state_is_the_default_until_written_and_again_once_deleted() {
    let bank = Bank::open().await;
    assert_eq!(bank.a.get().await.unwrap(), 0);
    bank.a.stop().await;
    assert_eq!(bank.store.calls(Op::Write), 0);
    bank.a.add(42).await.unwrap();
    bank.a.stop().await;
    assert_eq!(bank.a.get().await.unwrap(), 42);
    bank.a.clear().await.unwrap();
    assert_eq!(bank.stored("a").await, None);
    bank.a.stop().await;
    assert_eq!(bank.a.get().await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn writers_and_readers_wait_for_the_commit_while_turns_go_on() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    let calls = [begin(a.add(1)).await, begin(a.get()).await, begin(a.add(1)).await];
    assert_eq!(a.stats().unwrap().handled(), 3);
    assert!(calls.iter().all(|call| !call.is_finished()));
    store.release(Op::Write);
    let answers = join_all(calls).await.into_iter().map(|it| it.unwrap().unwrap());
    assert_eq!(Vec::from_iter(answers), [1, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_commit_does_not_release_a_later_answer() {
    let Bank { a, store, .. } = Bank::open().await;
    store.next(Op::Write, Mishap::Delay(secs(1)));
    let first = begin(a.add(1)).await;
    store.hold(Op::Write);
    let second = begin(a.add(1)).await;
    first.await.unwrap().unwrap();
    settle().await;
    assert!(!second.is_finished());
}

#[tokio::test(start_paused = true)]
async fn one_commit_covers_many_turns_and_many_grains() {
    let bank = Bank::open().await;
    bank.store.hold(Op::Write);
    let first = begin(bank.a.add(1)).await;
    let rest = begin(join_all((0..2000).map(|n| bank.account(n % 200).add(1)))).await;
    bank.store.release(Op::Write);
    first.await.unwrap().unwrap();
    assert!(rest.await.unwrap().iter().all(Result::is_ok));
    assert_eq!((bank.store.calls(Op::Write), bank.stored("199").await), (2, Some(10)));
    assert!(bank.store.calls(Op::Claim) < 20);
}

#[tokio::test(start_paused = true)]
async fn a_held_answer_does_not_wait_for_a_turn_that_asks_its_caller() {
    let bank = Bank::open().await;
    let (b, began) = (bank.account("b"), Instant::now());
    // B finds A's call in its mailbox, and right behind it the one that makes it ask A.
    let _busy = begin(b.add_slowly(0, millis(10))).await;
    let a_asks_b = begin(bank.a.pay("b".into(), secs(0))).await;
    assert_eq!(b.pay("a".into(), secs(0)).await.unwrap().unwrap(), 1);
    assert_eq!(a_asks_b.await.unwrap().unwrap().unwrap(), 1);
    assert!(began.elapsed() < secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_panic_undoes_the_uncommitted_turns_and_spares_the_queue() {
    let bank = Bank::open().await;
    let a = &bank.a;
    a.add(5).await.unwrap();
    let (write, read, panic, queued) = tokio::join!(biased; a.add(1), a.get(), a.spoil(), a.get());
    assert_eq!(failure(write), (ErrorKind::Aborted, true));
    assert_eq!(failure(read), (ErrorKind::Aborted, true));
    assert_eq!(failure(panic), (ErrorKind::Panicked, true));
    assert_eq!((queued.unwrap(), bank.stored("a").await), (5, Some(5)));
    assert_eq!(bank.log.all(), ["start", "start"]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_spares_the_write_that_is_under_way() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    let write = begin(a.add(1)).await;
    a.spoil().await.unwrap_err();
    store.release(Op::Write);
    assert_eq!((write.await.unwrap().unwrap(), a.get().await.unwrap()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn there_is_no_restart_limit() {
    let Bank { a, .. } = Bank::open().await;
    for outcome in join_all((0..200).map(|_| a.spoil())).await {
        assert_eq!(failure(outcome).0, ErrorKind::Panicked);
    }
    assert_eq!(a.get().await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_err_undoes_nothing() {
    let bank = Bank::open().await;
    bank.a.add_and_refuse(1).tell().await.unwrap();
    bank.a.add_and_refuse(1).await.unwrap().unwrap_err();
    assert_eq!(bank.stored("a").await, Some(2));
}

#[tokio::test(start_paused = true)]
async fn save_resolves_with_the_outcome_of_its_commit() {
    let Bank { a, store, log, .. } = Bank::open().await;
    store.hold(Op::Write);
    let call = begin(a.add_and_save(1)).await;
    assert_eq!(log.all(), ["start"]);
    store.release(Op::Write);
    call.await.unwrap().unwrap();
    store.next(Op::Write, Mishap::Fail);
    assert_eq!(failure(a.add_and_save(1).await), (ErrorKind::Storage, true));
    assert_eq!(a.get().await.unwrap(), 1);
    assert_eq!(log.all(), ["start", "saved: Ok(())", "saved: Err(Storage)", "start"]);
}

#[tokio::test(start_paused = true)]
async fn assigning_to_the_field_is_a_change_like_any_other() {
    let bank = Bank::open().await;
    bank.store.hold(Op::Write);
    let call = begin(bank.a.replace(8)).await;
    assert!(!call.is_finished());
    bank.store.release(Op::Write);
    call.await.unwrap().unwrap();
    assert_eq!(bank.stored("a").await, Some(8));
    bank.a.add(1).await.unwrap();
    assert_eq!(bank.stored("a").await, Some(9));
}

#[tokio::test(start_paused = true)]
async fn save_claims_no_commit_for_a_value_that_was_just_assigned() {
    let Bank { a, .. } = Bank::open().await;
    assert_says(a.replace_and_save(8).await.unwrap().unwrap_err(), "`*self.field = value`");
    Stored::new(8).save().await.unwrap();
}
