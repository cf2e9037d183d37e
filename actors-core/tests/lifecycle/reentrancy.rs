//! `#[reentrant]` turns.

use actors_core::prelude::*;
use futures::{future::join_all, stream};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[derive(Actor, Default)]
struct Account(u32);

#[handlers]
impl Account {
    fn add(&mut self, n: u32) -> u32 {
        self.0 += n;
        self.0
    }

    async fn relay(&mut self, call: Box<Call<Account, u32>>) -> u32 {
        (*call).await.unwrap()
    }

    #[reentrant]
    async fn add_answer(this: &This<Self>, call: Box<Call<Account, u32>>) -> u32 {
        let n = (*call).await.unwrap();
        this.with(|me| me.add(n)).await
    }

    #[reentrant]
    async fn add_after(this: &This<Self>, millis: u64, n: u32) -> u32 {
        sleep(ms(millis)).await;
        this.with(|me| me.add(n)).await
    }

    #[reentrant]
    async fn add_when(this: &This<Self>, gate: Gate, woken: Gate) -> u32 {
        gate.cancelled().await;
        woken.cancel();
        this.with(|me| me.add(1)).await
    }

    async fn hold(&mut self, entered: Gate, gate: Gate) -> u32 {
        self.share(entered, gate).await
    }

    #[blocking]
    fn block(&mut self, entered: Gate, gate: Gate) -> u32 {
        futures::executor::block_on(self.share(entered, gate))
    }

    #[interleave]
    async fn share(&self, entered: Gate, gate: Gate) -> u32 {
        entered.cancel();
        gate.cancelled().await;
        tokio::task::yield_now().await;
        self.0
    }

    #[reentrant]
    async fn explode(this: &This<Self>) -> u32 {
        this.with(|_| panic!("boom")).await
    }

    fn open(&mut self, gate: Gate) {
        gate.cancel();
    }

    fn open_after(&mut self, millis: u64, gate: Gate, cx: &Context<Self>) {
        cx.after(ms(millis), |me| me.open(gate));
    }

    fn add_soon_when(&mut self, gate: Gate, cx: &Context<Self>) {
        cx.after(ms(0), |me| me.add_when(gate, Gate::new()));
    }

    fn answer_after(&mut self, millis: u64, reply: Reply<u32>, cx: &Context<Self>) {
        cx.after(ms(millis), |me| me.answer(Box::new(reply)));
    }

    #[reentrant]
    async fn answer(this: &This<Self>, reply: Box<Reply<u32>>) {
        reply.send(this.with(|me| me.0).await);
    }

    fn add_forever(&mut self, cx: &Context<Self>) {
        cx.attach(stream::repeat(()), |me, _| me.add_after(30, 1));
    }

    fn add_often(&mut self, cx: &Context<Self>) {
        cx.every(ms(10), |me| me.add_after(30, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_back_can_change_the_state() {
    let (a, b) = (Account(1).spawn(), Account(0).spawn());
    assert_eq!(a.add_answer(b.relay(a.add(2).into()).into()).await.unwrap(), 6);
    assert_eq!(a.add_answer(a.add_answer(a.add(0).into()).into()).await.unwrap(), 24);
}

#[tokio::test]
async fn with_waits_for_every_other_kind_of_turn() {
    for other in [AccountHandle::hold, AccountHandle::block, AccountHandle::share] {
        let (a, entered, woken) = (Account(0).spawn(), Gate::new(), Gate::new());
        let calls = [a.add_when(entered.clone(), woken.clone()), other(&a, entered, woken)];
        let seen: Vec<_> = join_all(calls).await.into_iter().map(Result::unwrap).collect();
        assert_eq!(seen, [1, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn turns_past_the_bound_stay_in_the_mailbox() {
    let a = Account(0).spawn_with(Options::new().mailbox(2).max_in_flight(3));
    let mut accepted = 0;
    for _ in 0..20 {
        accepted += u32::from(a.add_after(100, 1).try_tell().is_ok());
        settle().await;
    }
    assert_eq!((accepted, counts(&a)), (5, (2, 0, 0)));
    sleep(ms(200)).await;
    assert_eq!(a.add(0).await.unwrap(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_for_reentrant_turns_and_a_kill_does_not() {
    let (a, b, start) = (Account(0).spawn(), Account(0).spawn(), Instant::now());
    let calls = tokio::spawn(join_all([a.add_after(50, 1), b.add_after(50, 1)]));
    settle().await;
    within(1, b.kill()).await;
    a.stop().await;
    assert_eq!(start.elapsed(), ms(50));
    let mut outcomes = calls.await.unwrap();
    assert_eq!(fault(outcomes.remove(1)), (ErrorKind::Stopped, true));
    assert_eq!(outcomes.remove(0).unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_turn_of_an_old_state_reaches_the_new_one() {
    let a = Account::supervise(Account::default).spawn();
    let (cut_short, exploded) = tokio::join!(biased; a.add_after(50, 1), a.explode());
    assert!(fault(cut_short).1);
    assert_eq!(fault(exploded), (ErrorKind::Panicked, true));
    assert_eq!(a.add_after(100, 0).await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn reentrant_turns_from_a_feed_starve_neither_the_mailbox_nor_a_stop() {
    for start in [AccountHandle::add_often, AccountHandle::add_forever] {
        let a = Account(0).spawn_with(Options::new().max_in_flight(8));
        start(&a).await.unwrap();
        sleep(ms(45)).await;
        within(100, a.add_after(1, 0)).await.unwrap();
        within(100, a.stop()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn at_the_bound_a_waiting_feed_holds_up_no_exclusive_mail_nor_the_other_way_round() {
    let (a, gate) = (Account(0).spawn_with(Options::new().max_in_flight(1)), Gate::new());
    for _ in 0..2 {
        a.add_soon_when(gate.clone()).await.unwrap();
        settle().await;
    }
    within(1, a.open(gate)).await.unwrap();
    settle().await;
    assert_eq!(a.add(0).await.unwrap(), 2);

    let gate = Gate::new();
    a.open_after(0, Gate::new()).await.unwrap();
    a.open_after(10, gate.clone()).await.unwrap();
    let calls = [(); 2].map(|()| a.add_when(gate.clone(), Gate::new()));
    assert_eq!(within(20, join_all(calls)).await.into_iter().flatten().collect::<Vec<_>>(), [3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_keeps_the_feeds_that_a_running_turn_or_an_open_reply_needs() {
    let (a, gate) = (Account(0).spawn(), Gate::new());
    a.add_often().await.unwrap();
    a.open_after(50, gate.clone()).await.unwrap();
    let b = Account(7).spawn();
    let calls = tokio::spawn(join_all([a.add_when(gate, Gate::new()), b.answer_after(50)]));
    settle().await;
    within(60, join_all([a.stop(), b.stop()])).await;
    assert_eq!(calls.await.unwrap().into_iter().flatten().collect::<Vec<_>>(), [1, 7]);
}
