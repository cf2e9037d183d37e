//! Sends from turns that overlap others, and from stateless workers.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{node::*, rig::*};

#[derive(Actor, Grain)]
#[actor(max_in_flight = 64)]
#[grain(key = u32)]
struct Busy {
    #[state]
    bytes: Stored<Vec<u8>>,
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
        self.bytes.push(0);
        send(cx, number);
        sleep(secs(10)).await;
        if panics {
            blow_up();
        }
    }

    #[interleave]
    async fn read(&self) {
        sleep(secs(1)).await;
    }

    #[interleave]
    async fn interleaved_failing(&self, cx: &Context<Self>) {
        send(cx, 1);
        cx.fail("no");
        sleep(secs(1)).await;
    }

    #[reentrant]
    async fn reentrant_failing(_this: &This<Self>, cx: &Context<Self>) {
        sleep(secs(1)).await;
        send(cx, 1);
        cx.fail("no");
    }

    #[reentrant]
    async fn reentrant_row(_this: &This<Self>, cx: &Context<Self>) {
        sleep(secs(1)).await;
        cx.table::<u8, u8>("second").insert(1, &1);
    }

    #[reentrant]
    async fn grow(this: &This<Self>, bytes: usize, cx: &Context<Self>) {
        this.with(|me| me.bytes.resize(bytes, 0)).await;
        send(cx, 1);
        sleep(secs(1)).await;
    }

    #[reentrant]
    async fn call_back(_this: &This<Self>, cx: &Context<Self>) {
        sleep(secs(1)).await;
        cx.handle().work(0).once("a").await.unwrap();
    }

    async fn work(&mut self, milliseconds: u64) {
        if milliseconds > 0 {
            sleep(millis(milliseconds)).await;
        }
    }

    fn send_work(&self, times: usize, cx: &Context<Self>) {
        (0..times).for_each(|_| cx.send(cx.handle().work(10)));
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
    let factory = |bytes, cx: &Context<Busy>| {
        cx.table::<u8, u8>("first");
        Busy { bytes }
    };
    let world = World::with(Rig::default(), |silo| silo.grain(factory)).await;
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

#[tokio::test(start_paused = true)]
async fn cx_fail_undoes_a_send_in_every_kind_of_turn() {
    let (world, busy) = start().await;
    busy.interleaved_failing().await.unwrap_err();
    tokio::join!(busy.reentrant_failing(), busy.work(2000)).0.unwrap_err();
    world.silo.grain::<Relay>(1).fail_and_pass(1).await.unwrap_err();
    sleep(secs(5)).await;
    assert!(world.stored(1).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_turn_without_the_state_cannot_change_a_table() {
    let (_world, busy) = start().await;
    let (row, _) = tokio::join!(busy.reentrant_row(), busy.work(2000));
    assert_fails(row, ErrorKind::Unsupported, "`&mut self`");
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_turns_changes_to_a_large_state_do_not_wait_for_the_next_turn() {
    let (world, busy) = start().await;
    busy.grow(100_000).await.unwrap();
    // After these, `work` is not expected to suspend.
    join_all((0..10).map(|_| busy.work(0))).await;
    let (grown, work) = (tokio::spawn(busy.grow(200_000)), tokio::spawn(busy.work(10_000)));
    grown.await.unwrap().unwrap();
    assert_eq!(world.silo.peek::<Busy>(1).await.unwrap().unwrap().len(), 200_000);
    assert!(!work.is_finished());
}

#[tokio::test(start_paused = true)]
async fn interleaved_turns_and_a_long_inbox_share_the_time() {
    for shuts_down in [false, true] {
        let (world, busy) = start().await;
        busy.send_work(1000).await.unwrap();
        settle().await;
        let (began, reads) = (Instant::now(), begin(join_all((0..50).map(|_| busy.read()))).await);
        let _shutdown = shuts_down.then(|| world.silo.shutdown());
        reads.await.unwrap().into_iter().for_each(Result::unwrap);
        assert!(began.elapsed() < secs(2));
        if !shuts_down {
            for _ in 0..15 {
                busy.read().await.unwrap();
            }
            assert!(!world.store.has_messages().await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyed_callback_passes_calls_that_wait_for_max_in_flight() {
    let (_world, busy) = start().await;
    join_all((0..100).map(|_| busy.call_back())).await.into_iter().for_each(Result::unwrap);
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
