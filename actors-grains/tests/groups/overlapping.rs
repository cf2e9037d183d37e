//! Sends from turns that overlap others, and from stateless workers.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use crate::{node::*, rig::*};

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Busy {
    #[state]
    count: Stored<u32>,
}

fn send<G: Grain>(cx: &Context<G>, number: u32) {
    cx.send(cx.grain::<Node>(1).run(vec![Push(number)]));
}

#[handlers]
impl Busy {
    #[interleave]
    async fn interleaved(&self, number: u32, seconds: u64, panics: bool, cx: &Context<Self>) {
        send(cx, number);
        sleep(secs(seconds)).await;
        if panics {
            blow_up();
        }
    }

    #[reentrant]
    async fn reentrant(_this: &This<Self>, number: u32, panics: bool, cx: &Context<Self>) {
        sleep(secs(1)).await;
        send(cx, number);
        if panics {
            blow_up();
        }
    }

    async fn exclusive(&mut self, number: u32, panics: bool, cx: &Context<Self>) {
        *self.count += 1;
        send(cx, number);
        sleep(secs(10)).await;
        if panics {
            blow_up();
        }
    }

    #[blocking]
    fn blocking(&mut self, number: u32, cx: &Context<Self>) {
        send(cx, number);
    }

    fn with_reply(&mut self, number: u32, reply: Reply<()>, cx: &Context<Self>) {
        send(cx, number);
        reply.send(());
    }
}

async fn start() -> (World, BusyHandle) {
    let world = World::with(Rig::default(), |silo| silo.grain(|count, _| Busy { count })).await;
    let busy = world.silo.grain::<Busy>(1);
    (world, busy)
}

#[tokio::test(start_paused = true)]
async fn an_interleaved_turn_sends_when_it_ends_and_waits_for_no_other() {
    let (world, busy) = start().await;
    let doomed = begin(busy.interleaved(1, 10, true)).await;
    world.store.hold(Op::Commit);
    let quick = begin(busy.interleaved(2, 0, false)).await;
    sleep(millis(5)).await;
    assert!(!quick.is_finished());
    world.store.release(Op::Commit);
    settle().await;
    assert_eq!((quick.is_finished(), world.stored(1).await), (true, vec![2]));
    doomed.await.unwrap().unwrap_err();
    sleep(secs(5)).await;
    assert_eq!(world.stored(1).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_step_beside_an_exclusive_turn_shares_no_fate_with_it() {
    for (step_panics, sent) in [(false, 1), (true, 2)] {
        let (world, busy) = start().await;
        let reentrant = begin(busy.reentrant(1, step_panics)).await;
        let exclusive = begin(busy.exclusive(2, !step_panics)).await;
        assert_eq!(reentrant.await.unwrap().is_err(), step_panics);
        assert!(!exclusive.is_finished());
        sleep(secs(20)).await;
        assert_eq!(world.stored(1).await, [sent]);
    }
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_turn_holds_its_reply_until_its_send_is_committed() {
    let (world, busy) = start().await;
    for call in [busy.reentrant(1, false), busy.blocking(2), busy.with_reply(3)] {
        world.store.hold(Op::Commit);
        let held = begin(call).await;
        sleep(secs(2)).await;
        assert!(!held.is_finished());
        world.store.release(Op::Commit);
        held.await.unwrap().unwrap();
    }
    settle().await;
    assert_eq!(world.stored(1).await, [1, 2, 3]);
}

#[derive(Actor, Grain)]
#[grain(key = u32, stateless_worker = 4)]
struct Worker;

#[handlers]
impl Worker {
    async fn work(&mut self, number: u32, cx: &Context<Self>) {
        sleep(millis(1)).await;
        send(cx, number);
    }
}

#[tokio::test(start_paused = true)]
async fn stateless_workers_send_side_by_side() {
    let world = World::with(Rig::default(), |silo| silo.grain(|(), _| Worker)).await;
    let worker = world.silo.grain::<Worker>(1);
    join_all((0..40).map(|number| worker.work(number))).await.into_iter().for_each(Result::unwrap);
    settle().await;
    let mut stored = world.stored(1).await;
    stored.sort_unstable();
    assert_eq!(stored, Vec::from_iter(0..40));
}
