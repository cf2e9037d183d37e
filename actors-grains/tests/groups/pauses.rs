//! A message that cannot be delivered pauses its own inbox, and nothing else.

use actors_core::__private::telemetry::Count as Counter;
use actors_grains::{
    prelude::*,
    store::groups::{Group, GroupStore, NewMessage},
};
use tokio::time::sleep;

use crate::{capture::Capture, node::*, rig::*};

/// Node 2 gets two good messages, one that panics after a change, and another good one.
async fn poison(world: &World) {
    let poisoned = SendTo(2, vec![Count, Push(3), PanicIfBroken]);
    world.run(1, [push_to(2, 1), push_to(2, 2), poisoned, push_to(2, 4), push_to(3, 1)]).await;
}

#[tokio::test(start_paused = true)]
async fn those_ahead_get_through_and_asks_go_on() {
    let (capture, world) = (Capture::start(), World::start().await);
    poison(&world).await;
    settle().await;
    assert_eq!((world.stored(2).await, world.stored(3).await), (vec![1, 2], vec![1]));
    assert_eq!(capture.count(Counter::InboxPause), 1);
    capture.assert_logged("inbox paused", 1, &["node", "key=\"2\"", "handler=\"run\"", "boom"]);
    for number in 10..200 {
        assert_eq!(world.run(2, [Push(number)]).await.last(), Some(&number));
        sleep(secs(1)).await;
    }
    assert!((7..=10).contains(&world.runs()), "it backs off: {}", world.runs());
    world.mend();
    sleep(secs(62)).await;
    assert_eq!(world.stored(2).await[192..], [3, 4]);
}

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Sum {
    #[state]
    sum: Stored<u32>,
}

#[handlers]
impl Sum {
    fn add(&mut self, number: u32) {
        *self.sum += number;
        if number == 0 {
            blow_up();
        }
    }

    fn send_all(&self, numbers: Vec<u32>, cx: &Context<Self>) {
        numbers.into_iter().for_each(|number| cx.send(cx.grain::<Self>(2).add(number)));
    }
}

#[tokio::test(start_paused = true)]
async fn those_that_shared_its_commit_are_run_again_one_by_one() {
    let world = World::with(Rig::default(), |silo| silo.grain(|sum, _| Sum { sum })).await;
    world.silo.grain::<Sum>(1).send_all(vec![1, 2, 4, 0, 8]).await.unwrap();
    settle().await;
    assert_eq!(world.silo.peek::<Sum>(2).await.unwrap(), Some(7));
    assert_eq!(world.silo.inbox::<Sum>(2).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_operator_lists_and_discards_it() {
    let world = World::start().await;
    poison(&world).await;
    sleep(secs(600)).await;
    let waiting = world.silo.inbox::<Node>(2).await.unwrap();
    let listed = Vec::from_iter(waiting.iter().map(|it| (it.handler(), it.sender())));
    assert_eq!(listed, [("run", ("node", "1")); 2]);
    assert!(!world.silo.discard::<Node>(3, waiting[0].id()).await.unwrap());
    assert!(world.silo.discard::<Node>(2, waiting[0].id()).await.unwrap());
    assert!(!world.silo.discard::<Node>(2, waiting[0].id()).await.unwrap());
    settle().await;
    assert_eq!(world.stored(2).await, [1, 2, 4]);
}

#[tokio::test(start_paused = true)]
async fn one_that_is_discarded_during_its_turn_takes_no_effect() {
    let world = World::start().await;
    world.run(1, [SendTo(2, vec![Push(1), push_to(3, 1), Sleep(secs(1))]), push_to(2, 2)]).await;
    settle().await;
    let running = world.silo.inbox::<Node>(2).await.unwrap()[0].id();
    assert!(world.silo.discard::<Node>(2, running).await.unwrap());
    sleep(secs(5)).await;
    assert_eq!((world.stored(2).await, world.stored(3).await), (vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn cx_fail_leaves_it_in_the_inbox() {
    for steps in [vec![Count, Fail], vec![Count, Fail, Error]] {
        let world = World::start().await;
        world.run(1, [SendTo(2, steps)]).await;
        sleep(secs(10)).await;
        assert!(world.runs() > 1 && world.store.has_messages().await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_store_or_a_kill_blames_no_message_and_builds_up_no_pause() {
    let (capture, world) = (Capture::start(), World::start().await);
    world.run(2, [Push(0)]).await;
    world.run(1, [SendTo(2, vec![Sleep(millis(10)), Push(1)])]).await;
    settle().await;
    world.node(2).kill().await;
    (0..40).for_each(|_| world.store.next(Op::Commit, Mishap::Fail));
    sleep(secs(90)).await;
    assert_eq!((world.stored(2).await, capture.count(Counter::InboxPause)), (vec![0, 1], 0));
}

#[tokio::test(start_paused = true)]
async fn a_keyed_call_that_waits_for_its_receipt_outlasts_messages_that_end_the_incarnation() {
    for last in [PanicIfBroken, Stop] {
        let world = World::start().await;
        world.store.hold(Op::Receipts);
        let keyed = begin(world.node(2).run(vec![]).once("a")).await;
        world.run(1, vec![SendTo(2, vec![Push(1), last]); 3]).await;
        sleep(secs(10)).await;
        world.store.release(Op::Receipts);
        keyed.await.unwrap().unwrap().unwrap();
    }
}

/// Another version of `Node`. The real one has no `jump` and its `run` takes a list.
mod other {
    use actors_grains::prelude::*;

    #[derive(Actor, Grain)]
    #[grain(name = "node", key = u32)]
    pub(super) struct Node;

    #[handlers]
    impl Node {
        pub(super) fn send(&self, cx: &Context<Self>) {
            cx.send(cx.grain::<Self>(2).jump());
            cx.send(cx.grain::<Self>(3).run(5));
        }

        fn jump(&self) {}

        fn run(&self, _steps: u32) {}
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_handler_bad_arguments_or_a_damaged_body_pause_and_lose_nothing() {
    let (capture, store) = (Capture::start(), Rig::default());
    let silo =
        Silo::builder().store(store.clone()).grain(|(), _| other::Node).start().await.unwrap();
    store.hold(Op::Messages);
    silo.grain::<other::Node>(1).send().await.unwrap();
    silo.shutdown().await.unwrap();
    store.release(Op::Messages);
    let damaged = NewMessage::new(id("node", 4), 0, [0xc1]);
    store.memory.commit(&[Group::new(vec![], vec![damaged])]).await.unwrap();

    let world = World::with(store, |silo| silo).await;
    settle().await;
    capture.assert_logged("no such handler", 1, &["inbox paused", "jump"]);
    capture.assert_logged("argument `steps`", 1, &["inbox paused", "run"]);
    for key in 2..=4 {
        world.run(1, [push_to(key, 1)]).await;
        assert_eq!(world.run(key, [Push(0)]).await, [0]);
    }
    sleep(secs(100)).await;
    assert!((15..=30).contains(&capture.count(Counter::InboxPause)));
    for key in 2..=4 {
        let waiting = world.silo.inbox::<Node>(key).await.unwrap();
        assert_eq!(waiting.len(), 2);
        assert!(world.silo.discard::<Node>(key, waiting[0].id()).await.unwrap());
        settle().await;
        assert_eq!(world.stored(key).await, [0, 1]);
    }
}

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Unstartable;

#[handlers]
impl Unstartable {
    #[on_start]
    fn start(&mut self, cx: &Context<Self>) -> Result<(), String> {
        if *cx.key() == 3 {
            cx.stop();
        }
        if *cx.key() == 2 { Err("no".into()) } else { Ok(()) }
    }

    fn send(&self, to: u32, cx: &Context<Self>) {
        cx.send(cx.grain::<Self>(to).send(1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_cannot_start_is_tried_once_a_sweep() {
    for to in [2, 3] {
        let (count, counted) = tokio::sync::mpsc::unbounded_channel();
        let factory = move |(), _: &_| count.send(()).map(|()| Unstartable).unwrap();
        let world = World::with(Rig::default(), |silo| silo.grain::<Unstartable>(factory)).await;
        world.silo.grain::<Unstartable>(1).send(to).await.unwrap();
        sleep(secs(20)).await;
        assert!((15..=25).contains(&counted.len()), "{}", counted.len());
        assert!(world.store.has_messages().await);
    }
}
