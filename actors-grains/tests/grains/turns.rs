//! Every kind of turn, in a grain.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{account::*, rig::*};

#[tokio::test(start_paused = true)]
async fn a_reply_waits_for_the_commit_and_is_undone_by_a_panic() {
    let Bank { a, store, .. } = Bank::open().await;
    let watching = begin(a.watch()).await;
    store.hold(Op::Write);
    begin(a.add_and_announce(1)).await;
    assert!(!watching.is_finished());
    store.release(Op::Write);
    assert_eq!(watching.await.unwrap().unwrap(), 1);

    let (sent, _, open, _) =
        tokio::join!(biased; a.watch(), a.add_and_announce(1), a.watch(), a.spoil());
    assert_eq!([failure(sent), failure(open)], [(ErrorKind::Aborted, true); 2]);
}

#[tokio::test(start_paused = true)]
async fn an_open_reply_delays_a_stop_only_for_a_while() {
    let Bank { a, .. } = Bank::open().await;
    let watching = begin(a.watch().no_timeout()).await;
    a.stop().await;
    assert_eq!(failure(watching.await.unwrap()), (ErrorKind::Aborted, true));
}

#[tokio::test(start_paused = true)]
async fn interleaved_turns_overlap_and_wait_for_what_they_saw() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    a.add(1).tell().await.unwrap();
    let reads = begin(join_all((0..10).map(|_| a.get_slowly(secs(1))))).await;
    sleep(secs(1)).await;
    assert_eq!(a.stats().unwrap().handled(), 11);
    assert!(!reads.is_finished());
    store.release(Op::Write);
    assert!(reads.await.unwrap().into_iter().all(|read| read.unwrap() == 1));
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_turn_waits_for_its_commit_but_not_for_a_later_turn() {
    let Bank { a, store, .. } = Bank::open().await;
    store.hold(Op::Write);
    let reentrant = begin(a.add_then_wait(1, secs(1))).await;
    let long = begin(a.add_slowly(1, secs(15))).await;
    sleep(secs(2)).await;
    assert!(!reentrant.is_finished());
    store.release(Op::Write);
    assert_eq!(reentrant.await.unwrap().unwrap(), 1);
    assert!(!long.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_panic_discards_the_state_and_its_other_turns() {
    let Bank { a, .. } = Bank::open().await;
    let other = begin(a.add_then_wait(1, secs(9))).await;
    assert_eq!(failure(a.spoil_reentrantly().await), (ErrorKind::Panicked, true));
    assert_eq!(failure(other.await.unwrap()), (ErrorKind::Aborted, true));
    assert_eq!(a.get().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_blocking_turn_is_committed_or_undone_like_any_other() {
    let bank = Bank::open().await;
    bank.store.next(Op::Write, Mishap::Fail);
    assert_eq!(failure(bank.a.add_blocking(5).await), (ErrorKind::Storage, true));
    assert_eq!(bank.a.add_blocking(1).await.unwrap(), 1);
    assert_eq!(failure(bank.a.spoil_blocking().await), (ErrorKind::Panicked, true));
    assert_eq!((bank.a.get().await.unwrap(), bank.stored("a").await), (1, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_cycle_through_cold_grains_is_a_deadlock() {
    for keys in [&["a"][..], &["a", "b"], &["a", "c", "b"]] {
        let Bank { a, .. } = Bank::open().await;
        let outcome = a.relay(keys.iter().map(|key| key.to_string()).collect()).await.unwrap();
        assert_eq!(failure(outcome), (ErrorKind::Deadlock, false));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_cycle_through_cold_grains_is_found_on_many_threads() {
    let bank = Bank::open().await;
    for round in 0..300 {
        let keys = ["a", "b", "c"].map(|key| format!("{key}{round}"));
        let outcome = bank.account(&keys[0]).relay(keys.into()).await.unwrap();
        assert_eq!(failure(outcome), (ErrorKind::Deadlock, false));
    }
}

#[derive(Actor, Grain)]
struct Brooder(#[state] Stored<i64>);

#[handlers]
impl Brooder {
    #[on_error]
    async fn failed(&mut self, _failure: &Failure) -> Directive {
        sleep(secs(9)).await;
        Directive::Resume
    }

    fn add(&mut self) -> Result<(), String> {
        *self.0 += 1;
        Err("refused".into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_answer_does_not_wait_for_an_error_hook() {
    let bank = Bank::with(|it| it.grain(|state, _| Brooder(state))).await;
    let (grain, began) = (bank.silo.grain::<Brooder>("a"), Instant::now());
    let (asked, _) = tokio::join!(biased; grain.add(), grain.add().tell());
    asked.unwrap().unwrap_err();
    assert!(began.elapsed() < secs(1));
}

#[derive(Actor, Grain)]
#[grain(local)]
struct Herald(#[state] Stored<i64>);

#[handlers]
impl Herald {
    fn add_and_die(&mut self, to: std::sync::mpsc::Sender<Reply<i64>>, reply: Reply<i64>) {
        *self.0 += 1;
        to.send(reply).unwrap();
        blow_up()
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reply_from_another_thread_never_outlives_the_state_that_it_saw() {
    let bank = Bank::with(|it| it.grain(|state, _| Herald(state))).await;
    let (to, replies) = std::sync::mpsc::channel::<Reply<i64>>();
    let sender = std::thread::spawn(move || replies.iter().for_each(|reply| reply.send(1)));
    let herald = bank.silo.grain::<Herald>("a");
    for outcome in join_all((0..3000).map(|_| herald.add_and_die(to.clone()).no_timeout())).await {
        assert_eq!(failure(outcome), (ErrorKind::Aborted, true));
    }
    drop(to);
    sender.join().unwrap();
}
