//! Replacing a grain's state and deleting a grain, whatever it is doing.

use std::time::Duration;

use actors_grains::{
    GrainCall, Store, Table,
    prelude::*,
    store::{self, Record, Write},
};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::{capture::Capture, node::*, rig::*};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Counts {
    starts: u32,
    stops: u32,
    ticks: u32,
}

#[derive(Actor, Grain)]
#[grain(name = "hooked", key = u32)]
struct Hooked {
    #[state]
    counts: Stored<Counts>,
}

#[handlers]
impl Hooked {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
        self.counts.starts += 1;
        cx.remind("tick", Schedule::every(secs(60))).await
    }

    #[on_stop]
    fn count_stop(&mut self) {
        self.counts.stops += 1;
    }

    async fn nap(&mut self, time: Duration) {
        sleep(time).await;
    }

    #[on_reminder]
    fn tick(&mut self) {
        self.counts.ticks += 1;
    }
}

async fn world_with_hooks() -> World {
    World::with(Rig::default(), |silo| silo.grain(|counts, _| Hooked { counts })).await
}

/// All that is stored.
async fn contents(world: &World) -> store::Copied {
    store::copy(&world.store, &MemoryStore::new()).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_replacement_comes_after_the_running_turn_and_before_the_queued_ones() {
    let (capture, world) = (Capture::start(), World::start().await);
    let running = begin(world.node(1).run(vec![Push(1), Sleep(secs(1))])).await;
    let queued = begin(world.node(1).run(vec![Push(3)])).await;
    world.silo.admin().replace_state("node", "1", "[2]").await.unwrap();
    assert_eq!(running.await.unwrap().unwrap().unwrap(), [1]);
    assert_eq!(queued.await.unwrap().unwrap().unwrap(), [2, 3]);
    capture.assert_logged("admin change", 1, &["node", "key=\"1\"", "replace_state"]);
}

#[tokio::test(start_paused = true)]
async fn neither_a_checkpoint_nor_a_stop_hook_overwrites_it() {
    let world = world_with_hooks().await;
    let admin = world.silo.admin();
    world.silo.grain::<Lazy>(1).run(vec![Push(1)]).await.unwrap().unwrap();
    world.silo.grain::<Hooked>(1).started().await.unwrap();
    admin.replace_state("lazy", "1", "[2]").await.unwrap();
    admin.replace_state("hooked", "1", r#"{"ticks": 7}"#).await.unwrap();
    sleep(secs(30)).await;
    assert_eq!(world.silo.grain::<Lazy>(1).numbers().await.unwrap(), [2]);
    let Counts { starts, stops, ticks } = world.silo.peek::<Hooked>(1).await.unwrap().unwrap();
    assert_eq!((starts, stops, ticks), (0, 0, 7));
}

#[tokio::test(start_paused = true)]
async fn what_is_no_state_of_the_type_is_refused_and_disturbs_nothing() {
    let world = world_with_hooks().await;
    world.silo.grain::<Hooked>(1).started().await.unwrap();
    let cases = [
        (r#"{"ticks": -1}"#, "expected u32"),
        (r#"{"tiks": 1}"#, "no field `tiks`"),
        ("{} {}", "trailing"),
        ("", "EOF"),
    ];
    for (json, cause) in cases {
        assert_fails(
            world.silo.admin().replace_state("hooked", "1", json).await,
            ErrorKind::Codec,
            cause,
        );
    }
    assert_eq!(world.silo.active::<Hooked>(), [1]);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_record_is_shown_and_replaced_or_deleted_while_callers_retry() {
    let world = World::start().await;
    let admin = world.silo.admin();
    let damaged = [(1, &b"\xa2no"[..]), (2, b"\xc1")];
    let damaged =
        damaged.map(|(key, data)| Write::new(id("node", key), None, Some(Record::new(1, 1, data))));
    world.store.write(&damaged).await.unwrap();
    let report = admin.inspect("node", "1").await.unwrap();
    assert_eq!(
        (report.state.as_deref(), report.problem.unwrap().contains("cannot be read")),
        (Some("\"no\""), true)
    );

    let retry = |node: NodeHandle| async move {
        loop {
            if let Ok(numbers) = node.numbers().await {
                return numbers;
            }
        }
    };
    let (first, second) = (begin(retry(world.node(1))).await, begin(retry(world.node(2))).await);
    admin.replace_state("node", "1", "[5]").await.unwrap();
    admin.delete("node", "2").await.unwrap();
    assert_eq!((first.await.unwrap(), second.await.unwrap()), (vec![5], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_leaves_nothing_and_runs_no_start_hook() {
    let world = world_with_hooks().await;
    let admin = world.silo.admin();
    let steps = vec![
        Push(1),
        Insert(1, "row".into()),
        SendAfter(secs(100), 1, vec![Push(2)]),
        SendTo(1, vec![PanicIfBroken]),
    ];
    world.node(1).run(steps).once("request").await.unwrap().unwrap();
    for key in [1, 2] {
        world.silo.grain::<Hooked>(key).started().await.unwrap();
    }
    world.silo.grain::<Hooked>(2).stop().await;
    settle().await;
    let before = contents(&world).await;
    assert_eq!(
        (before.records, before.reminders, before.messages, before.receipts, before.rows),
        (3, 2, 2, 1, 1)
    );
    assert_eq!(admin.inspect("hooked", "2").await.unwrap().reminders[0].period_ms, Some(60_000));

    for (grain_type, key) in
        [("node", "1"), ("hooked", "1"), ("hooked", "2"), ("hooked", "3"), ("relay", "1")]
    {
        admin.delete(grain_type, key).await.unwrap();
    }
    sleep(secs(200)).await;
    assert_eq!(contents(&world).await, store::Copied::default());
    assert_eq!(world.node(1).run(vec![Push(9)]).once("request").await.unwrap().unwrap(), [9]);
    assert!(world.row_keys(1).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_stuck_turn_is_killed_after_five_seconds_or_on_request() {
    let world = World::start().await;
    let (admin, began) = (world.silo.admin(), Instant::now());
    let stuck = begin(world.node(1).run(vec![Push(1), Sleep(secs(3600))])).await;
    let queued = begin(world.node(1).numbers()).await;
    admin.replace_state("node", "1", "[2]").await.unwrap();
    assert_eq!((began.elapsed().as_secs(), queued.await.unwrap().unwrap()), (5, vec![2]));
    assert!(stuck.await.unwrap().unwrap_err().may_have_run());

    let stuck = begin(world.node(1).run(vec![Push(3), Sleep(secs(3600))])).await;
    assert!(admin.kill("node", "1").await.unwrap() && stuck.await.unwrap().is_err());
    assert_eq!(world.node(1).numbers().await.unwrap(), [2]);
    assert_eq!(
        (admin.passivate("node", "1").await.unwrap(), admin.passivate("node", "1").await.unwrap()),
        (true, false)
    );
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_a_transaction_that_has_the_lock() {
    let world = World::start().await;
    let (one, other) = (world.node(1), world.node(2));
    let transaction = world.silo.transaction((&one, &other));
    let push = transaction.run(|tx| {
        let (one, other) = (one.clone(), other.clone());
        async move {
            tx.call(one.run(vec![Push(1), Sleep(secs(1))])).await?.unwrap();
            tx.call(other.run(vec![Push(1)])).await
        }
    });
    let replace = async {
        settle().await;
        world.silo.admin().replace_state("node", "1", "[2]").await
    };
    let (pushed, replaced) = tokio::join!(push, replace);
    assert!(pushed.is_ok() && replaced.is_ok());
    assert_eq!((world.run(1, []).await, world.run(2, []).await), (vec![2], vec![1]));
}

#[tokio::test(start_paused = true)]
async fn a_repair_in_doubt_cannot_land_behind_the_next_load() {
    let world = World::start().await;
    world.run(1, [Push(1)]).await;
    world.store.next(Op::Commit, Mishap::Late);
    let error = world.silo.admin().replace_state("node", "1", "[2]").await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Storage, true));
    assert_eq!(world.run(1, []).await, [1]);
    assert_eq!(world.store.land_late_commits().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_repair_that_cannot_begin_is_withdrawn() {
    let world = World::start().await;
    let admin = world.silo.admin();
    world.store.hold(Op::Commit);
    // The first two each hold the grain for as long as the store may take.
    let mut repairs = Vec::new();
    for state in (0..20).map(|number| format!("[{number}]")) {
        let admin = admin.clone();
        repairs.push(begin(async move { admin.replace_state("node", "1", &state).await }).await);
    }
    let outcomes = try_join_all(repairs).await.unwrap();
    let count = |kind| {
        outcomes
            .iter()
            .filter(|it| {
                it.as_ref().is_err_and(|error| error.kind() == kind && !error.may_have_run())
            })
            .count()
    };
    assert_eq!((count(ErrorKind::Full), count(ErrorKind::Timeout)), (3, 15));
    world.store.release(Op::Commit);
    sleep(secs(60)).await;
    assert!(outcomes[1].as_ref().unwrap_err().may_have_run());
    assert_eq!(world.stored(1).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_poisoned_message_is_discarded() {
    let world = World::start().await;
    let admin = world.silo.admin();
    world.run(1, [SendTo(2, vec![PanicIfBroken]), push_to(2, 4)]).await;
    sleep(secs(600)).await;
    let id = admin.inspect("node", "2").await.unwrap().inbox[0].id;
    assert!(
        admin.discard("node", "2", id).await.unwrap()
            && !admin.discard("node", "2", id).await.unwrap()
    );
    settle().await;
    assert_eq!(world.stored(2).await, [4]);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_cannot_erase_messages_refuses_a_deletion_unless_it_has_none() {
    for hides_groups in [false, true] {
        let mut store = Rig::default();
        (store.hides_admin, store.hides_groups) = (true, hides_groups);
        let world = World::with(store, |silo| silo).await;
        world.run(1, [Push(1)]).await;
        let deleted = world.silo.admin().delete("node", "1").await;
        assert_eq!(
            (deleted.is_ok(), world.run(1, []).await.is_empty()),
            (hides_groups, hides_groups)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_a_repair_under_way() {
    let mut world = World::start().await;
    let admin = world.silo.admin();
    let _running = begin(world.node(1).run(vec![Push(1), Sleep(secs(1))])).await;
    let repair = begin(async move { admin.replace_state("node", "1", "[2]").await }).await;
    world.restart().await;
    repair.await.unwrap().unwrap();
    assert_eq!(world.stored(1).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_waits_in_the_mailbox_does_not_bring_a_deleted_grain_back() {
    let world = world_with_hooks().await;
    let (admin, grain) = (world.silo.admin(), world.silo.grain::<Hooked>(1));
    grain.nap(secs(0)).await.unwrap();
    sleep(secs(59)).await;
    let _running = begin(grain.nap(secs(3))).await;
    sleep(secs(2)).await;
    assert_eq!(admin.locate("hooked", "1").await.unwrap()[0].queued, 1);
    admin.delete("hooked", "1").await.unwrap();
    sleep(secs(600)).await;
    assert_eq!(contents(&world).await, store::Copied::default());
}

#[derive(Actor, Grain)]
#[grain(name = "parking", key = u32, durability = checkpoint)]
struct Parking {
    #[state]
    number: Stored<u32>,
    rows: Table<u32, u32>,
    parked: Vec<Reply<()>>,
}

#[handlers]
impl Parking {
    fn park(&mut self, reply: Reply<()>) {
        self.parked.push(reply);
    }

    fn insert(&mut self) {
        *self.number += 1;
        self.rows.insert(1, &1);
    }

    #[on_stop]
    async fn stop_slowly(&mut self) {
        sleep(secs(8)).await;
        self.rows.insert(2, &2);
    }
}

#[tokio::test(start_paused = true)]
async fn neither_an_open_reply_nor_a_slow_stop_hook_has_a_grain_killed() {
    let world = World::with(Rig::default(), |silo| {
        silo.grain(|number, cx| Parking { number, rows: cx.table("rows"), parked: Vec::new() })
    })
    .await;
    let (admin, grain) = (world.silo.admin(), world.silo.grain::<Parking>(1));
    let parked = begin(grain.park()).await;
    let insert = async {
        sleep(secs(1)).await;
        grain.insert().await
    };
    tokio::try_join!(admin.replace_state("parking", "1", "7"), insert).unwrap();
    assert!(parked.await.unwrap().is_err());
    assert_eq!(admin.rows("parking", "1", "rows", None).await.unwrap().rows.len(), 2);
    assert_eq!(admin.inspect("parking", "1").await.unwrap().state.unwrap(), "7");
}
