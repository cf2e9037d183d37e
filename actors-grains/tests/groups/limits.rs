//! What cannot be committed is refused with its cause, and the turn is undone.

use actors_grains::{Table, prelude::*};
use tokio::time::sleep;

use crate::{node::*, rig::*};

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Odd {
    #[state]
    count: Stored<u32>,
}

#[derive(Actor, Grain)]
#[grain(key = u32, local)]
struct Local;

#[derive(Actor, Grain)]
#[grain(key = u32, stateless_worker = 2)]
struct Worker;

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Unregistered;

#[handlers]
impl Local {
    fn take(&self) {}
}

#[handlers]
impl Worker {
    fn take(&self) {}
}

#[handlers]
impl Unregistered {
    fn take(&self) {}
}

const REFUSALS: [&str; 6] = [
    "`#[reentrant]`",
    "`#[interleave]`",
    "`Reply`",
    "`local`",
    "stateless worker",
    "not registered",
];

#[handlers]
impl Odd {
    #[reentrant]
    async fn reentrant(_this: &This<Self>) {}

    #[interleave]
    async fn interleaved(&self) {}

    fn later(&self, _reply: Reply<()>) {}

    fn send(&mut self, which: usize, cx: &Context<Self>) {
        *self.count += 1;
        match which {
            0 => cx.send(cx.handle().reentrant()),
            1 => cx.send(cx.handle().interleaved()),
            2 => cx.send(cx.handle().later()),
            3 => cx.send(cx.grain::<Local>(1).take()),
            4 => cx.send(cx.grain::<Worker>(1).take()),
            _ => cx.send(cx.grain::<Unregistered>(1).take()),
        }
    }

    fn text(&mut self, length: usize) -> String {
        *self.count += 1;
        "x".repeat(length)
    }

    fn send_text(&mut self, length: usize, cx: &Context<Self>) {
        cx.send(cx.handle().take_text("x".repeat(length)));
    }

    fn take_text(&mut self, _text: String) {
        *self.count += 1;
    }

    fn make_table(&mut self, cx: &Context<Self>) {
        cx.table::<u8, u8>("late").insert(1, &1);
    }
}

async fn start() -> (World, OddHandle) {
    let register = |silo: actors_grains::SiloBuilder| {
        silo.grain(|count, _| Odd { count }).grain(|(), _| Local).grain(|(), _| Worker)
    };
    let world = World::with(Rig::default(), register).await;
    let odd = world.silo.grain::<Odd>(1);
    (world, odd)
}

#[tokio::test(start_paused = true)]
async fn targets_that_cannot_commit_a_turn_whole() {
    let (world, odd) = start().await;
    let silo = &world.silo;
    let keyed = [
        odd.reentrant().once(1),
        odd.interleaved().once(1),
        odd.later().once(1),
        silo.grain::<Local>(1).take().once(1),
        silo.grain::<Worker>(1).take().once(1),
        silo.grain::<Unregistered>(1).take().once(1),
    ];
    for (which, keyed) in keyed.into_iter().enumerate() {
        assert_fails(odd.send(which).await, ErrorKind::Unsupported, REFUSALS[which]);
        assert_fails(keyed.await, ErrorKind::Unsupported, REFUSALS[which]);
    }
    assert_eq!(silo.peek::<Odd>(1).await.unwrap(), None);
    assert_fails(Unregistered.spawn().take().once(1).await, ErrorKind::Unsupported, "no silo");
}

#[tokio::test(start_paused = true)]
async fn a_store_without_groups() {
    let mut store = Rig::default();
    store.hides_groups = true;
    let world = World::with(store, |silo| silo).await;
    let (node, forward) = (world.node(1), "a wrapper must forward");
    assert_eq!(world.run(1, [Push(0), Delete, Push(1)]).await, [1]);
    for step in [push_to(2, 1), Insert(1, String::new()), Clear] {
        let steps = vec![Push(2), step];
        assert_fails(node.run(steps.clone()).await, ErrorKind::Unsupported, forward);
        assert_fails(world.silo.grain::<Lazy>(1).run(steps).await, ErrorKind::Unsupported, forward);
    }
    assert_fails(node.numbers().once(1).await, ErrorKind::Unsupported, forward);
    assert_fails(node.rows().await.unwrap(), ErrorKind::Unsupported, forward);
    assert_fails(world.silo.inbox::<Node>(1).await, ErrorKind::Unsupported, forward);
    assert_eq!((node.numbers().await.unwrap(), world.stored(1).await), (vec![1], vec![1]));

    let no_store = Silo::builder().grain(|(), _| Relay).start().await.unwrap();
    let relay = no_store.grain::<Relay>(1);
    assert_fails(relay.pass_through(2, 3, 4).await, ErrorKind::Unsupported, "need a store");
}

const MIB: usize = 1 << 20;

#[tokio::test(start_paused = true)]
async fn a_message_an_answer_and_a_row_have_at_most_1_mib_and_keys_1024_bytes() {
    let (world, odd) = start().await;
    let too_large = "limit of 1 MiB";
    odd.send_text(MIB - 15).await.unwrap();
    assert_fails(odd.send_text(MIB - 14).await, ErrorKind::Codec, too_large);
    odd.text(MIB - 5).once(1).await.unwrap();
    assert_fails(odd.text(MIB - 4).once(2).await, ErrorKind::Codec, too_large);
    odd.text(0).once("k".repeat(1021)).await.unwrap();
    assert_fails(odd.text(0).once("k".repeat(1022)).await, ErrorKind::Codec, "1024 bytes");
    sleep(secs(3)).await;
    assert_eq!(world.silo.peek::<Odd>(1).await.unwrap(), Some(3));

    world.run(1, [Insert(1, "x".repeat(MIB - 5))]).await;
    let insert = world.node(1).run(vec![Insert(2, "x".repeat(MIB - 4))]).await;
    assert_fails(insert, ErrorKind::Codec, too_large);
    assert_eq!(world.row_keys(1).await, [1]);
}

fn large_rows(keys: std::ops::Range<u32>) -> Vec<Step> {
    keys.map(|key| Insert(key, "x".repeat(MIB - 100))).collect()
}

#[tokio::test(start_paused = true)]
async fn a_turn_adds_16_mib_and_a_read_gives_64() {
    let world = World::start().await;
    assert_fails(world.node(1).run(large_rows(0..21)).await, ErrorKind::Codec, "limit of 16 MiB");
    assert!(world.row_keys(1).await.is_empty());
    for first in [0, 16, 32, 48] {
        world.run(1, large_rows(first..first + 16)).await;
    }
    assert_eq!(world.row_keys(1).await.len(), 64);
    world.run(1, large_rows(64..65)).await;
    assert_fails(world.node(1).rows().await.unwrap(), ErrorKind::Codec, "limit of 64 MiB");
}

#[tokio::test(start_paused = true)]
async fn turns_wait_while_4_mib_are_not_committed() {
    let world = World::start().await;
    world.store.hold(Op::Commit);
    for key in 0..30 {
        let steps = [vec![Count], large_rows(key..key + 1)].concat();
        world.silo.grain::<Lazy>(1).run(steps).tell().await.unwrap();
    }
    settle().await;
    assert_eq!(world.runs(), 5);
    world.store.release(Op::Commit);
    assert_eq!(world.silo.grain::<Lazy>(1).rows().await.unwrap().unwrap().len(), 30);
}

#[tokio::test(start_paused = true)]
async fn tables_that_cannot_be() {
    let (_world, odd) = start().await;
    assert_fails(odd.make_table().await, ErrorKind::Unsupported, "in its factory");
    let names = ["", "a\0", &"x".repeat(129), &"x".repeat(128)].map(str::to_owned);
    let silo = Silo::builder()
        .store(MemoryStore::new())
        .grain(move |(), cx| {
            let _: Table<u8, u8> = cx.table(&names[*cx.key() as usize]);
            Local
        })
        .grain(|(), cx| {
            let _: Table<u8, u8> = cx.table("rows");
            Worker
        });
    let silo = silo.start().await.unwrap();
    for key in 0..3 {
        assert_fails(silo.grain::<Local>(key).take().await, ErrorKind::Unsupported, "128 bytes");
    }
    silo.grain::<Local>(3).take().await.unwrap();
    assert_fails(silo.grain::<Worker>(1).take().await, ErrorKind::Unsupported, "can have no table");
}
