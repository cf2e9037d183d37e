//! A message exists exactly if its turn was committed, and takes effect once and in order.

use actors_core::__private::telemetry::Count as Counter;
use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use crate::{capture::Capture, node::*, rig::*};

#[tokio::test(start_paused = true)]
async fn it_arrives_after_its_senders_commit_and_without_a_sweep() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    world.store.hold(Op::Commit);
    let sent = begin(world.node(1).run(vec![Push(1), SendTo(2, vec![Count, Push(7)])])).await;
    assert_eq!((sent.is_finished(), world.runs()), (false, 0));
    world.store.release(Op::Commit);
    settle().await;
    assert_eq!((world.stored(1).await, world.stored(2).await), (vec![0, 1], vec![7]));
    assert!(!world.store.has_messages().await);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_undone_sends_nothing() {
    let world = World::start().await;
    for last in [PanicIfBroken, Fail] {
        world.node(1).run(vec![push_to(2, 1), last]).await.unwrap_err();
    }
    world.silo.grain::<Relay>(1).pass_and_panic(2).await.unwrap_err();
    let killed = begin(world.node(1).run(vec![push_to(2, 2), Sleep(secs(9))])).await;
    world.node(1).kill().await;
    killed.await.unwrap().unwrap_err();
    world.run(1, [Push(0)]).await;
    world.store.next(Op::Commit, Mishap::Fail);
    assert_fails(world.node(1).run(vec![push_to(2, 3)]).await, ErrorKind::Storage, "line is down");
    sleep(secs(60)).await;
    assert!(world.stored(2).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn save_commits_what_was_sent_so_far() {
    let world = World::start().await;
    world.node(1).run(vec![push_to(2, 1), Save, push_to(2, 2), PanicIfBroken]).await.unwrap_err();
    sleep(secs(5)).await;
    assert_eq!(world.stored(2).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_sweep_finds_one_whose_commit_seemed_to_fail() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    world.store.next(Op::Commit, Mishap::CommitThenFail);
    let steps = vec![push_to(2, 1), SendAfter(secs(5), 2, vec![Push(2)])];
    world.node(1).run(steps).await.unwrap_err();
    sleep(secs(2)).await;
    assert_eq!(world.stored(2).await, [1]);
    sleep(secs(4)).await;
    assert_eq!(world.stored(2).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_sweep_that_had_to_wait_for_the_store_does_not_put_off_the_next() {
    let store = Rig::default();
    store.hold(Op::Upkeep);
    let world = World::with(store, |silo| silo).await;
    world.run(1, [Push(0)]).await;
    sleep(secs(15)).await;
    world.store.release(Op::Upkeep);
    settle().await;
    world.store.next(Op::Commit, Mishap::CommitThenFail);
    world.node(1).run(vec![push_to(2, 1)]).await.unwrap_err();
    sleep(secs(4)).await;
    assert_eq!(world.stored(2).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn it_takes_effect_once_whatever_becomes_of_the_receivers_commit() {
    for (mishap, runs) in [(Mishap::Fail, 2), (Mishap::CommitThenFail, 1), (Mishap::Late, 2)] {
        let world = World::start().await;
        world.run(2, [Push(0)]).await;
        world.store.hold(Op::Messages);
        world.run(1, [SendTo(2, vec![Count, Push(1), push_to(3, 1)])]).await;
        world.store.next(Op::Commit, mishap);
        world.store.release(Op::Messages);
        sleep(secs(5)).await;
        assert_eq!(world.store.land_late_commits().await, 0);
        assert_eq!((world.stored(2).await, world.stored(3).await), (vec![0, 1], vec![1]));
        assert_eq!(world.runs(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_of_the_inbox_is_made_again() {
    let world = World::start().await;
    world.store.next(Op::Messages, Mishap::Fail);
    world.store.next(Op::Messages, Mishap::Fail);
    world.run(1, [push_to(2, 1)]).await;
    sleep(secs(4)).await;
    assert_eq!(world.stored(2).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_long_inbox_runs_in_order_and_asks_get_their_turns() {
    let world = World::start().await;
    world.store.hold(Op::Messages);
    let steps = (0..5000).map(|number| SendTo(2, vec![Insert(number, String::new()), Count]));
    world.run(1, Vec::from_iter(steps)).await;
    world.store.hold(Op::Commit);
    world.store.release(Op::Messages);
    settle().await;
    assert_eq!(world.runs(), 2048, "no more run while that many are not committed");
    world.store.release(Op::Commit);
    settle().await;
    assert_eq!((world.runs(), world.row_keys(2).await), (5000, Vec::from_iter(0..5000)));

    let slow = |number| SendTo(3, vec![Sleep(secs(1)), Push(number)]);
    world.run(1, Vec::from_iter((0..100).map(slow))).await;
    settle().await;
    assert_eq!(world.node(3).numbers().await.unwrap(), [0]);
    sleep(secs(100)).await;
    assert_eq!(world.stored(3).await, Vec::from_iter(0..100));
}

#[tokio::test(start_paused = true)]
async fn a_busy_mailbox_does_not_starve_the_inbox() {
    let world = World::start().await;
    for _ in 0..100 {
        world.node(2).run(vec![Sleep(secs(1))]).tell().await.unwrap();
    }
    world.run(1, [push_to(2, 1)]).await;
    sleep(secs(4)).await;
    assert_eq!(world.stored(2).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn an_error_consumes_it_and_keeps_the_refund() {
    let (capture, world) = (Capture::start(), World::start().await);
    world.run(1, [SendTo(2, vec![Count, push_to(1, 9), Error]), push_to(2, 1)]).await;
    sleep(secs(5)).await;
    assert_eq!((world.stored(1).await, world.stored(2).await, world.runs()), (vec![9], vec![1], 1));
    assert_eq!((capture.count(Counter::MessageError), capture.count(Counter::MessageSent)), (1, 3));
    capture.assert_logged("actor failure", 1, &["refused"]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_stops_at_save_commits_no_half() {
    let (capture, world) = (Capture::start(), World::start().await);
    world.run(1, [SendTo(2, vec![Push(1), Save, Push(2)])]).await;
    settle().await;
    assert_eq!((world.stored(2).await, world.store.has_messages().await), (vec![], true));
    capture.assert_logged("inbox paused", 1, &["committed whole"]);
}

#[tokio::test(start_paused = true)]
async fn a_wide_fan_out_activates_no_faster_than_the_store_serves() {
    let world = World::start().await;
    world.store.hold(Op::Messages);
    world.run(0, Vec::from_iter((1..=9000).map(|to| push_to(to, 1)))).await;
    sleep(millis(500)).await;
    assert!(world.silo.active::<Node>().len() < 5500);
    world.store.release(Op::Messages);
    sleep(secs(3)).await;
    assert!(!world.store.has_messages().await);
}

#[tokio::test(start_paused = true)]
async fn a_delayed_one_is_never_early_and_outlasts_restarts() {
    let mut world = World::start().await;
    let (day, push) = (secs(86_400), |number| vec![Push(number)]);
    let never = SendAfter(std::time::Duration::MAX, 2, push(3));
    world.run(1, [SendAfter(day, 2, push(2)), never, SendAfter(millis(300), 2, push(1))]).await;
    sleep(millis(290)).await;
    assert!(world.stored(2).await.is_empty());
    sleep(millis(110)).await;
    assert_eq!(world.stored(2).await, [1]);
    world.restart().await;
    sleep(day - secs(10)).await;
    assert_eq!(world.stored(2).await, [1]);
    sleep(secs(10)).await;
    assert_eq!(world.stored(2).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_leaves_them_for_the_next_silo() {
    let mut world = World::start().await;
    let slow = |number| SendTo(2, vec![Count, Sleep(secs(1)), Push(number)]);
    world.run(1, Vec::from_iter((0..50).map(slow))).await;
    sleep(millis(2500)).await;
    world.node(1).run(vec![Sleep(secs(1)), push_to(3, 1)]).tell().await.unwrap();
    world.silo.shutdown().await.unwrap();
    assert_eq!(world.runs(), 3);
    world.restart().await;
    sleep(secs(50)).await;
    assert_eq!((world.stored(2).await, world.runs()), (Vec::from_iter(0..50), 50));
    assert_eq!(world.stored(3).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn passivation_does_not_hold_up_an_inbox() {
    let world = World::with(Rig::default(), |builder| builder.max_active(1)).await;
    world.run(1, Vec::from_iter((0..20).map(|number| SendTo(2, vec![Push(number), Stop])))).await;
    world.run(1, Vec::from_iter((10..60).map(|to| push_to(to, to)))).await;
    sleep(millis(500)).await;
    assert_eq!(world.stored(2).await, Vec::from_iter(0..20));
    for to in 10..60 {
        assert_eq!(world.stored(to).await, [to]);
    }
}

#[tokio::test(start_paused = true)]
async fn grains_without_state_send_and_receive_and_leave_no_record() {
    let world = World::start().await;
    let relay = world.silo.grain::<Relay>(1);
    for outcome in join_all((0..20).map(|number| relay.pass_through(2, 3, number))).await {
        outcome.unwrap();
    }
    relay.stop().await;
    relay.pass_through(2, 3, 20).await.unwrap();
    world.run(4, [push_to(5, 1)]).await;
    settle().await;
    assert_eq!(world.stored(3).await, Vec::from_iter(0..=20));
    assert_eq!(world.silo.keys::<Relay>().next_page().await.unwrap(), None);
    assert_eq!(world.silo.keys::<Node>().next_page().await.unwrap(), Some(vec![3, 5]));
}

#[tokio::test(start_paused = true)]
async fn under_checkpoints_a_send_is_committed_at_once_with_the_state() {
    let world = World::start().await;
    let lazy = world.silo.grain::<Lazy>(1);
    lazy.run(vec![Push(1), Insert(1, "a".into())]).await.unwrap().unwrap();
    settle().await;
    assert_eq!(world.store.calls(Op::Commit), 0);
    lazy.run(vec![push_to(2, 1)]).await.unwrap().unwrap();
    settle().await;
    assert_eq!(world.silo.peek::<Lazy>(1).await.unwrap(), Some(vec![1]));
    assert_eq!(world.stored(2).await, [1]);
}

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Hooked {
    #[state]
    errors: Stored<u32>,
}

#[handlers]
impl Hooked {
    #[on_start]
    fn start(&mut self, cx: &Context<Self>) {
        cx.send(cx.grain::<Node>(1).run(vec![Push(1)]));
        cx.after(secs(1), |me| me.tick());
    }

    fn tick(&mut self, cx: &Context<Self>) {
        cx.send(cx.handle().refuse());
    }

    fn refuse(&mut self, cx: &Context<Self>) -> Result<(), String> {
        cx.send(cx.grain::<Node>(1).run(vec![Push(2)]));
        Err("no".into())
    }

    #[on_error]
    async fn error(&mut self) -> Directive {
        sleep(secs(1)).await;
        Directive::Restart
    }

    #[on_stop]
    fn stopping(&mut self, cx: &Context<Self>) {
        cx.send(cx.grain::<Node>(1).run(vec![Push(3)]));
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_and_timers_send_and_an_error_hook_cannot_split_a_turn() {
    let world = World::with(Rig::default(), |silo| silo.grain(|errors, _| Hooked { errors })).await;
    let hooked = world.silo.grain::<Hooked>(1);
    hooked.started().await.unwrap();
    sleep(secs(10)).await;
    assert_eq!(world.stored(1).await, [1, 2]);
    hooked.started().await.unwrap();
    hooked.stop().await;
    settle().await;
    assert_eq!(world.stored(1).await, [1, 2, 1, 3]);
}

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Plain {
    #[state]
    count: Stored<u32>,
}

#[handlers]
impl Plain {
    fn add(&mut self) {
        *self.count += 1;
    }

    fn delete(&mut self) {
        Stored::delete(&mut self.count);
    }
}

#[tokio::test(start_paused = true)]
async fn those_who_use_none_of_it_make_no_group_and_leave_the_store_in_peace() {
    let world = World::with(Rig::default(), |silo| silo.grain(|count, _| Plain { count })).await;
    world.silo.grain::<Plain>(1).add().await.unwrap();
    world.silo.grain::<Plain>(1).delete().await.unwrap();
    sleep(secs(86_400)).await;
    let calls = [Op::Write, Op::Commit, Op::Messages, Op::Upkeep].map(|op| world.store.calls(op));
    assert_eq!(calls, [2, 0, 0, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_plain_write_shares_the_transaction_of_a_group() {
    let world = World::with(Rig::default(), |silo| silo.grain(|count, _| Plain { count })).await;
    let plain = world.silo.grain::<Plain>(1);
    world.run(1, [Push(0)]).await;
    plain.started().await.unwrap();
    for (call, stored) in [(plain.add(), Some(1)), (plain.add(), Some(2)), (plain.delete(), None)] {
        tokio::join!(call, world.run(1, [Push(0)])).0.unwrap();
        assert_eq!(world.silo.peek::<Plain>(1).await.unwrap(), stored);
    }
    assert_eq!(world.store.calls(Op::Write), 0);
    plain.add().await.unwrap();
    assert_eq!(world.silo.peek::<Plain>(1).await.unwrap(), Some(1));
}
