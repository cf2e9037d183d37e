//! A commit whose outcome is unknown cannot land behind what its grain does next.

use actors_grains::{
    Store,
    prelude::*,
    store::{Record, Write, groups::GroupStore},
};
use tokio::time::sleep;

use crate::{node::*, rig::*};

#[tokio::test(start_paused = true)]
async fn a_grain_is_fenced_before_it_loads_again() {
    // With a record, with only a fence, and with a record that has been deleted.
    for first in [vec![Push(0)], vec![push_to(9, 0)], vec![Push(0), Save, Delete]] {
        let world = World::start().await;
        let before = world.run(1, first).await;
        settle().await;
        world.store.next(Op::Commit, Mishap::Late);
        world.node(1).run(vec![Push(1), push_to(2, 1)]).await.unwrap_err();
        assert_eq!(world.node(1).numbers().await.unwrap(), before);
        assert_eq!(world.store.land_late_commits().await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn it_does_not_load_while_it_cannot_be_fenced() {
    let world = World::start().await;
    world.run(1, [Push(0)]).await;
    world.store.next(Op::Commit, Mishap::Late);
    world.node(1).run(vec![Push(1)]).await.unwrap_err();
    world.store.next(Op::Commit, Mishap::Fail);
    assert_fails(world.node(1).numbers().await, ErrorKind::Storage, "did not run");
    assert_eq!(world.store.land_late_commits().await, 1);
    assert_eq!(world.node(1).numbers().await.unwrap(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_late_send_of_a_grain_without_state_cannot_follow_its_next() {
    let world = World::start().await;
    let relay = world.silo.grain::<Relay>(1);
    relay.pass(2, vec![Push(1)]).await.unwrap();
    settle().await;
    world.store.next(Op::Commit, Mishap::Late);
    relay.pass(2, vec![Push(2)]).await.unwrap_err();
    relay.pass(2, vec![Push(3)]).await.unwrap();
    assert_eq!(world.store.land_late_commits().await, 0);
    sleep(secs(3)).await;
    assert_eq!(world.stored(2).await, [1, 3]);
}

#[tokio::test(start_paused = true)]
async fn reading_rows_or_receipts_fences_off_another_silo() {
    for reads_rows in [true, false] {
        let old = World::start().await;
        let new = World::with(old.store.clone(), |silo| silo).await;
        old.run(1, [Insert(1, "a".into())]).await;
        if reads_rows {
            assert_eq!(new.row_keys(1).await, [1]);
        } else {
            begin(new.node(1).run(vec![Sleep(secs(9))]).once("key")).await;
        }
        let late = old.node(1).run(vec![Insert(2, "b".into())]).await;
        assert_fails(late, ErrorKind::Storage, "another writer");
    }
}

#[tokio::test(start_paused = true)]
async fn fences_are_purged_and_a_grain_that_stays_gets_a_new_one() {
    let world = World::with(Rig::default(), |silo| silo.idle_timeout(secs(10 * 86_400))).await;
    let relay = world.silo.grain::<Relay>(1);
    relay.pass(2, vec![Push(1)]).await.unwrap();
    assert!(world.store.memory.purge(0, 1).await.unwrap().is_some());
    sleep(secs(26 * 3600)).await;
    assert_eq!(world.store.memory.purge(0, 1).await.unwrap(), None);
    relay.pass(2, vec![Push(2)]).await.unwrap();
    settle().await;
    assert_eq!(world.stored(2).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_type_that_no_longer_has_state_sends_and_leaves_its_record_as_it_is() {
    let world = World::start().await;
    let old = Write::new(id("relay", 1), None, Some(Record::new(1, 7, [42])));
    world.store.memory.write(&[old]).await.unwrap();
    world.silo.grain::<Relay>(1).pass(2, vec![Push(1)]).await.unwrap();
    settle().await;
    assert_eq!(world.stored(2).await, [1]);
    let record = world.store.memory.read(&id("relay", 1)).await.unwrap().unwrap();
    assert_eq!((record.version(), record.data()), (7, &[42][..]));
}
