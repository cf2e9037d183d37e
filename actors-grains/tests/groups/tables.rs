//! A table is an ordered map that is committed with its grain's state.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fmt::Debug,
    net::IpAddr,
    ops::{Bound, RangeBounds},
};

use actors_grains::{Table, prelude::*, store::groups::GroupStore};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::sleep;

use crate::{node::*, rig::*};

fn insert(key: u32) -> Step {
    Insert(key, key.to_string())
}

#[tokio::test(start_paused = true)]
async fn rows_are_committed_and_undone_with_the_state() {
    let mut world = World::start().await;
    world.run(1, [insert(300), insert(2), insert(1), Remove(1), Push(1)]).await;
    world.node(1).run(vec![Clear, insert(4), Push(2), PanicIfBroken]).await.unwrap_err();
    world.node(1).run(vec![Delete, PanicIfBroken]).await.unwrap_err();
    world.store.next(Op::Commit, Mishap::Fail);
    world.node(1).run(vec![Remove(2), Push(3)]).await.unwrap_err();
    world.restart().await;
    assert_eq!((world.row_keys(1).await, world.stored(1).await), (vec![2, 300], vec![1]));
    assert!(world.row_keys(2).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn deleting_the_state_clears_the_tables_and_they_are_purged() {
    let mut world = World::start().await;
    world.run(1, Vec::from_iter((0..5000).map(insert).chain([Push(1)]))).await;
    world.restart().await;
    world.store.hold(Op::Upkeep);
    world.run(1, [insert(1), Delete, insert(7), Push(2)]).await;
    assert_eq!(world.row_keys(1).await, [7]);
    assert_eq!(world.store.memory.purge(0, 1).await.unwrap(), Some(0));
    world.store.release(Op::Upkeep);
    sleep(secs(3)).await;
    assert_eq!(world.store.memory.purge(0, 1).await.unwrap(), None);
    assert_eq!((world.row_keys(1).await, world.stored(1).await), (vec![7], vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_read_keeps_writes_whose_commit_ends_while_it_is_under_way() {
    let world = World::start().await;
    world.run(1, [insert(1), insert(2)]).await;
    world.store.hold(Op::Commit);
    world.node(1).run(vec![Remove(1), insert(3)]).tell().await.unwrap();
    world.store.next(Op::Rows, Mishap::Delay(secs(1)));
    let read = begin(world.node(1).rows()).await;
    world.store.release(Op::Commit);
    assert_eq!(read.await.unwrap().unwrap().unwrap(), [(2, "2".into()), (3, "3".into())]);
    world.store.next(Op::Rows, Mishap::Fail);
    assert_fails(world.node(1).rows().await.unwrap(), ErrorKind::Storage, "line is down");
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_loses_no_message_and_is_not_kept_as_an_answer() {
    let world = World::start().await;
    world.store.next(Op::Rows, Mishap::Fail);
    world.run(1, [SendTo(2, vec![Read, Push(1)])]).await;
    sleep(secs(3)).await;
    assert_eq!(world.stored(2).await, [1]);
    world.store.next(Op::Rows, Mishap::Fail);
    assert_eq!(world.node(3).run(vec![Read, Push(1)]).once("a").await.unwrap(), Ok(vec![1]));
}

struct Checked {
    table: Table<i16, u32>,
    other: Table<i16, u32>,
}

type Model = BTreeMap<i16, u32>;

impl Checked {
    /// Makes random changes and reads, and checks each read against the model.
    async fn step(&mut self, seed: u64, mut model: Model) -> Model {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..random.usize(..8) {
            let (key, value) = (random.i16(-20..20), random.u32(..));
            match random.u8(..100) {
                0 => (self.table.clear(), model.clear()).0,
                1..5 => self.other.clear(),
                5..10 => self.other.insert(key, &value),
                10..45 => (self.table.insert(key, &value), model.insert(key, value)).0,
                45..65 => (self.table.remove(key), model.remove(&key)).0,
                65..75 => assert_eq!(self.table.get(key).await.unwrap().as_ref(), model.get(&key)),
                _ => check_range(&self.table, &model, &mut random).await,
            }
        }
        model
    }
}

async fn check_range(table: &Table<i16, u32>, model: &Model, random: &mut fastrand::Rng) {
    let bounds = [(); 2].map(|()| {
        let key = random.i16(-22..22);
        [Bound::Included(key), Bound::Excluded(key), Bound::Unbounded][random.usize(..3)]
    });
    let bounds = (bounds[0], bounds[1]);
    let mut range = table.range(bounds);
    let mut expected =
        Vec::from_iter(model.clone().into_iter().filter(|(key, _)| bounds.contains(key)));
    for _ in 0..random.usize(..4) {
        let count = random.usize(..8);
        if random.bool() {
            (range, ()) = (range.rev(), expected.reverse());
        } else {
            (range, ()) = (range.take(count), expected.truncate(count));
        }
    }
    assert_eq!(range.await.unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn it_behaves_as_a_btreemap_at_every_stage_of_a_commit() {
    #[derive(Actor, Grain)]
    #[grain(key = u32, durability = checkpoint, checkpoint_turns = 7)]
    struct Driver {
        #[state]
        model: Stored<Model>,
        checked: Checked,
    }

    #[handlers]
    impl Driver {
        async fn step(&mut self, seed: u64) {
            *self.model = self.checked.step(seed, self.model.clone()).await;
        }
    }

    let factory = |model, cx: &Context<Driver>| Driver {
        model,
        checked: Checked { table: cx.table("table"), other: cx.table("other") },
    };
    let world = World::with(Rig::default(), |silo| silo.grain(factory)).await;
    let (driver, mut random) = (world.silo.grain::<Driver>(1), fastrand::Rng::with_seed(1));
    let mut detached = Checked { table: Table::detached(), other: Table::detached() };
    let mut model = Model::new();
    for seed in 0..3000 {
        world.store.next(Op::Commit, Mishap::Delay(millis(random.u64(..9))));
        world.store.next(Op::Rows, Mishap::Delay(millis(random.u64(..3))));
        driver.step(seed).await.unwrap();
        if seed % 97 == 0 {
            driver.stop().await;
        }
        model = detached.step(seed, model).await;
    }
    driver.stop().await;
    assert_eq!(world.silo.peek::<Driver>(1).await.unwrap(), Some(model));
}

async fn sorted<K>(keys: Vec<K>) -> Result<Vec<K>, AskError>
where
    K: Serialize + DeserializeOwned + Ord + Send + 'static,
{
    let mut table = Table::<K, ()>::detached();
    keys.into_iter().rev().for_each(|key| table.insert(key, &()));
    Ok(table.range(..).await?.into_iter().map(|(key, ())| key).collect())
}

async fn assert_order<K>(keys: impl Into<Vec<K>>)
where
    K: Serialize + DeserializeOwned + Ord + Send + Clone + Debug + 'static,
{
    let keys = keys.into();
    assert!(keys.is_sorted());
    assert_eq!(sorted(keys.clone()).await.unwrap(), keys);
}

#[tokio::test]
async fn keys_sort_as_ord_does_or_the_read_says_that_they_do_not() {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Status {
        Open,
        Held(i8),
        Closed { by: String },
    }

    let texts =
        ["", "\0", "a", "a\0", "aaaaaaaa", "aaaaaaaa\0", "aaaaaaaab", "b", "é", "ключ", "🔑"];
    assert_order(texts.map(String::from)).await;
    assert_order([i64::MIN, -129, -1, 0, 127, 128, 256, i64::MAX]).await;
    assert_order([0, 1 << 64, u128::MAX]).await;
    assert_order([(String::from("a"), 9), ("a".into(), 10), ("ab".into(), 1)]).await;
    assert_order([None, Some(vec![]), Some(vec![1, 9]), Some(vec![2_u8])]).await;
    assert_order([
        Status::Open,
        Status::Held(-1),
        Status::Held(1),
        Status::Closed { by: "".into() },
    ])
    .await;
    assert_order(["9.0.0.1", "10.0.0.1", "::1"].map(|text| text.parse::<IpAddr>().unwrap())).await;
    assert_order([9, 10, 1 << 100].map(uuid::Uuid::from_u128)).await;
    assert_order([()]).await;
    assert_fails(sorted(vec![Reverse(2), Reverse(1)]).await, ErrorKind::Codec, "another order");
}

#[tokio::test]
async fn a_key_has_at_most_1024_bytes() {
    let table = Table::<String, ()>::detached();
    assert_eq!(table.get("k".repeat(904)).await.unwrap(), None);
    assert_fails(table.get("k".repeat(905)).await, ErrorKind::Codec, "1024 bytes");
}

#[derive(Actor, Grain)]
#[grain(name = "node", key = u32)]
struct Newer {
    rows: Table<u32, usize>,
}

#[handlers]
impl Newer {
    async fn double(&mut self, key: u32) -> Option<usize> {
        let value = self.rows.get(key).await.unwrap()?;
        self.rows.insert(key, &(value * 2));
        Some(value)
    }
}

#[tokio::test(start_paused = true)]
async fn older_rows_are_migrated_and_newer_ones_refused() {
    let mut world = World::start().await;
    world.run(1, [Insert(1, "four".into())]).await;
    let newer = Silo::builder().store(world.store.clone()).grain(|(), cx| Newer {
        rows: cx.table("rows").with_version(2, |old| Ok(old.decode::<String>()?.len())),
    });
    let newer = newer.start().await.unwrap().grain::<Newer>(1);
    assert_eq!(
        [newer.double(1).await.unwrap(), newer.double(1).await.unwrap()],
        [Some(4), Some(8)]
    );
    assert_eq!(newer.double(2).await.unwrap(), None);
    world.restart().await;
    assert_fails(world.node(1).rows().await.unwrap(), ErrorKind::Codec, "only up to version 1");
}

#[test]
fn a_handler_can_be_tested_without_a_silo() {
    let cx = Context::detached();
    Relay.pass(1, vec![], &cx);
    let mut table = cx.table::<String, u8>("rows");
    table.insert("a", &1);
    assert_eq!(futures::executor::block_on(table.get("a")).unwrap(), Some(1));
}
