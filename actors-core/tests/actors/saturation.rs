//! What holds when a mailbox or `max_in_flight` is at its bound.

use std::{sync::Arc, time::Duration};

use actors_core::prelude::*;
use futures::{future::join_all, poll};
use tokio::{sync::Semaphore, time::Instant};

#[derive(Actor, Default)]
struct Tally(u32);

#[handlers]
impl Tally {
    fn bonus(&self) -> u32 {
        1
    }

    #[reentrant]
    async fn add_bonus(this: &This<Self>, cx: &Context<Self>) {
        let bonus = cx.handle().bonus().await.unwrap();
        this.with(|me| me.0 += bonus).await;
    }

    fn total(&self) -> u32 {
        self.0
    }
}

#[tokio::test(start_paused = true)]
async fn callbacks_pass_the_calls_that_wait_for_reentrant_turns_to_end() {
    for (max_in_flight, calls) in [(1, 2), (3, 100), (1024, 3000)] {
        let tally = Tally::default().spawn_with(Options::new().max_in_flight(max_in_flight));
        let began = Instant::now();
        join_all((0..calls).map(|_| tally.add_bonus())).await.into_iter().for_each(Result::unwrap);
        assert_eq!((tally.total().await.unwrap(), began.elapsed()), (calls, Duration::ZERO));
    }
}

#[derive(Actor)]
#[actor(mailbox = 1)]
struct Leaver(Arc<Semaphore>);

#[handlers]
impl Leaver {
    async fn leave(&mut self, other: CallerHandle, cx: &Context<Self>) -> Result<(), AskError> {
        self.0.acquire().await.unwrap().forget();
        cx.stop();
        other.ping().await
    }

    fn ping(&self) {}
}

#[derive(Actor)]
struct Caller;

#[handlers]
impl Caller {
    async fn call(&mut self, other: LeaverHandle) -> Result<(), AskError> {
        other.ping().await
    }

    fn ping(&self) {}
}

#[tokio::test(start_paused = true)]
async fn an_ask_that_a_closed_mailbox_has_refused_is_part_of_no_cycle() {
    let gate = Arc::new(Semaphore::new(0));
    let (leaver, caller) = (Leaver(Arc::clone(&gate)).spawn(), Caller.spawn());
    let leave = tokio::spawn(leaver.leave(caller.clone()));
    tokio::time::sleep(Duration::from_millis(1)).await;
    leaver.ping().try_tell().unwrap();
    let call = tokio::spawn(caller.call(leaver.clone()));
    tokio::time::sleep(Duration::from_millis(1)).await;
    gate.add_permits(1);
    leave.await.unwrap().unwrap().unwrap();
    assert_eq!(call.await.unwrap().unwrap().unwrap_err().kind(), ErrorKind::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_tell_does_not_time_out_while_room_is_free() {
    let tally = Tally::default().spawn_with(Options::new().mailbox(1000).throughput(1));
    (0..1000).for_each(|_| tally.bonus().try_tell().unwrap());
    let mut tell = Box::pin(tally.bonus().tell().timeout(Duration::from_millis(5)));
    assert!(poll!(&mut tell).is_pending());
    tokio::time::advance(Duration::from_millis(10)).await;
    assert!((990..1000).contains(&tally.stats().unwrap().mailbox_depth()));
    tell.await.unwrap();
}

#[derive(Actor)]
struct Shelf;

#[handlers]
impl Shelf {
    #[interleave]
    async fn read(&self, millis: u64) -> Result<(), &'static str> {
        tokio::time::sleep(Duration::from_millis(millis)).await;
        if millis == 1 { Err("torn") } else { Ok(()) }
    }
}

#[tokio::test(start_paused = true)]
async fn an_err_that_nobody_hears_does_not_end_interleaving() {
    let shelf = Shelf.spawn();
    shelf.read(10_000).try_tell().unwrap();
    shelf.read(1).try_tell().unwrap();
    tokio::time::sleep(Duration::from_millis(5)).await;
    shelf.read(2).timeout(Duration::from_millis(10)).await.unwrap().unwrap();
}
