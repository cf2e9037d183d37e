//! A store that fails, is slow, or has another writer.

use actors_grains::prelude::*;
use tokio::time::{Instant, sleep};

use crate::{account::*, rig::*};

#[tokio::test(start_paused = true)]
async fn after_a_failed_write_the_grain_has_what_the_store_has() {
    for (mishap, cause, after) in [
        (Mishap::Fail, "the disk is full", 62),
        (Mishap::Panic, "the store panicked", 62),
        (Mishap::CommitThenFail, "the line broke", 63),
        (Mishap::Delay(secs(3600)), "the store took more than", 63),
    ] {
        let bank = Bank::open().await;
        bank.a.add(62).await.unwrap();
        bank.store.next(Op::Write, mishap);
        let outcome = bank.a.add(1).await;
        assert_says(outcome.as_ref().unwrap_err(), cause);
        assert_eq!(failure(outcome), (ErrorKind::Storage, true));
        assert_eq!(bank.a.get().await.unwrap(), after);
        bank.a.add(1).await.unwrap();
        assert_eq!((bank.stored("a").await, bank.log.count("stop")), (Some(after + 1), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_fails_the_turns_that_built_on_it() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    store.next(Op::Write, Mishap::Fail);
    let calls =
        [begin(a.add(1)).await, begin(a.add(1)).await, begin(a.add_slowly(1, secs(1))).await];
    store.release(Op::Write);
    for call in calls {
        assert_eq!(failure(call.await.unwrap()), (ErrorKind::Storage, true));
    }
    assert_eq!(a.get().await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_shows_no_handler_a_default() {
    let bank = Bank::open().await;
    bank.store.plant("account", "a", 1, 5).await;
    bank.store.next(Op::Claim, Mishap::Fail);
    assert_eq!(failure(bank.a.add(1).await), (ErrorKind::Storage, false));
    assert_eq!((bank.log.all().len(), bank.stored("a").await), (0, Some(5)));
    assert_eq!(bank.a.add(1).await.unwrap(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_hanging_read_fails_the_call_with_its_cause() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Claim);
    assert_eq!(failure(a.get().await), (ErrorKind::Storage, false));
}

#[tokio::test(start_paused = true)]
async fn a_conflict_reloads_the_callee_and_leaves_its_caller_alone() {
    let bank = Bank::open().await;
    let activation = bank.a.activation().await.unwrap();
    bank.account("b").get().await.unwrap();
    bank.store.plant("account", "b", 1, 50).await;
    let pay = || bank.a.pay("b".into(), secs(0));
    assert_says(pay().await.unwrap().unwrap_err(), "another writer");
    assert_eq!(pay().await.unwrap().unwrap(), 51);
    assert_eq!(bank.a.activation().await.unwrap(), activation);
}

#[tokio::test(start_paused = true)]
async fn a_stale_silo_can_neither_write_nor_delete() {
    let bank = Bank::open().await;
    let other = builder(&bank.store, &bank.log).start().await.unwrap().grain::<Account>("a");
    bank.a.add(1).await.unwrap();
    other.add(1).await.unwrap();
    assert_eq!(failure(bank.a.clear().await).0, ErrorKind::Storage);
    assert_eq!(bank.a.add(1).await.unwrap(), 3);
    assert_eq!(failure(other.add(10).await).0, ErrorKind::Storage);
    assert_eq!(bank.stored("a").await, Some(3));
}

#[tokio::test(start_paused = true)]
async fn a_stuck_store_holds_tells_back_and_loses_none() {
    const KEYS: usize = 6000;
    for op in [Op::Claim, Op::Write] {
        let Bank { silo, store, .. } = Bank::open().await;
        store.hold(op);
        let theirs = silo.clone();
        let telling = tokio::spawn(async move {
            for n in 0..KEYS {
                theirs.grain::<Account>(n.to_string()).add(1).tell().await.unwrap();
            }
        });
        sleep(secs(5)).await;
        assert!(!telling.is_finished() && silo.active::<Account>().len() < 5000);
        let began = Instant::now();
        store.release(op);
        telling.await.unwrap();
        silo.shutdown().await.unwrap();
        assert!(began.elapsed() < secs(1));
        for n in 0..KEYS {
            assert_eq!(store.number("account", &n.to_string()).await, Some(1));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_store_limits_the_answers_that_one_grain_holds() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    let calls: Vec<_> = (0..5000).map(|_| tokio::spawn(a.add(1))).collect();
    sleep(secs(1)).await;
    assert!(a.stats().unwrap().handled() <= 1024);
    store.release(Op::Write);
    for call in calls {
        call.await.unwrap().unwrap();
    }
    assert_eq!(a.get().await.unwrap(), 5000);
}
