//! Durable messages and idempotency keys between silos.

use actors_cluster::placement::Random;
use actors_grains::{
    Store,
    store::groups::{Group, NewMessage},
};

use crate::support::*;

async fn until_stored(silo: &Silo, key: u32, count: u64) {
    soon(async {
        while silo.peek::<Counter>(key).await.unwrap() != Some(count) {
            tokio::time::sleep(ms(2)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn messages_keep_their_order_while_their_sender_and_receiver_move() {
    let world = World::patient();
    let [first, second, third] =
        world.silos_with(|cluster| cluster.placement(Random), |builder| builder).await;
    let (sender, receiver) = (first.grain::<Counter>(0), second.grain::<Counter>(1));
    for round in 0..60 {
        sender.post(1, Vec::from_iter(round * 5..round * 5 + 5), 0).await.unwrap();
        if round % 7 == 0 {
            tokio::join!(sender.stop(), receiver.stop());
        }
        if round == 30 {
            third.shutdown().await.unwrap();
        }
    }
    until_stored(&first, 1, 300).await;
    assert_eq!(world.log.tags(1), Vec::from_iter(0..300));
}

#[tokio::test]
async fn a_message_outlasts_the_crash_of_its_turn_and_a_delayed_one_that_of_its_sender() {
    let world = World::hasty();
    let [survivor, doomed] = world.silos().await;
    homes(&doomed, 0..2).await;
    doomed.grain::<Counter>(0).post(2, vec![7], 1500).await.unwrap();
    doomed.grain::<Counter>(0).post_hold(1, 5).await.unwrap();
    until(|| world.log.tags(1) == [5]).await;
    doomed.crash().await;
    world.log.release();
    tokio::join!(until_stored(&survivor, 1, 1), until_stored(&survivor, 2, 1));
    assert_eq!(world.log.tags(1), [5, 5]);
}

#[tokio::test]
async fn every_partition_is_swept_for_messages_that_had_no_hint() {
    let world = World::patient();
    let [first, _second] = world.silos().await;
    first.grain::<Counter>(0).post_hold(1, 0).await.unwrap();
    let groups = world.store.groups().unwrap();
    let (receiver, _) = groups.inboxes(None, 1).await.unwrap().remove(0);
    let body = groups.messages(&[receiver], &[], 1).await.unwrap()[0][0].body.clone();
    world.log.release();
    let to = |key: u8| actors_grains::store::GrainId::new("counter", [key]);
    let copies = (10..100).map(|key| NewMessage::new(to(key), 0, body.clone()));
    groups.commit(&[Group::new(Vec::new(), copies.collect())]).await.unwrap();
    join_all((10..100).map(|key| until_stored(&first, key, 1))).await;
}

#[tokio::test]
async fn a_paused_inbox_is_mended_from_another_silo() {
    let world = World::patient();
    let [host, other] = world.silos().await;
    let sender = host.grain::<Counter>(0);
    sender.post_explosion(1).await.unwrap();
    sender.post(1, vec![1], 0).await.unwrap();
    let waiting = other.inbox::<Counter>(1).await.unwrap();
    assert_eq!(Vec::from_iter(waiting.iter().map(|it| it.handler())), ["explode", "note"]);
    assert!(other.discard::<Counter>(1, waiting[0].id()).await.unwrap());
    until_stored(&other, 1, 1).await;
}

#[tokio::test]
async fn a_key_is_the_same_from_every_silo_and_from_a_client() {
    let world = World::patient();
    let [host, other] = world.silos().await;
    let client = world.client().await;
    let handles = [host.grain::<Counter>(0), other.grain::<Counter>(0), client.grain::<Counter>(0)];
    for counter in &handles {
        assert_eq!(counter.note(1).once("a").await.unwrap(), 1);
        assert_eq!(failure(counter.note(2).once("a").await), (ErrorKind::Unsupported, false));
    }
    host.shutdown().await.unwrap();
    assert_eq!(handles[2].note(1).once("a").await.unwrap(), 1);
    assert_eq!(world.log.tags(0), [1]);
}

#[tokio::test]
async fn a_keyed_call_is_retried_when_its_host_crashes() {
    let world = World::hasty();
    let [caller, doomed] = world.silos().await;
    homes(&doomed, 0..1).await;
    let held = tokio::spawn(caller.grain::<Counter>(0).hold(1).once("a"));
    until(|| world.log.tags(0) == [1]).await;
    doomed.crash().await;
    world.log.release();
    assert_eq!(soon(held).await.unwrap().unwrap(), 1);
    assert_eq!(caller.peek::<Counter>(0).await.unwrap(), Some(1));
}

#[tokio::test]
async fn a_keyed_call_keeps_its_key_when_it_is_handed_off() {
    let world = World::patient();
    let [leaving, staying] = world.silos().await;
    homes(&leaving, 0..5).await;
    // Several chains, so that the mailbox is never empty and the calls are forwarded.
    (0..4).for_each(|_| leaving.grain::<Counter>(0).step(u64::MAX).try_tell().unwrap());
    let tags = |key: u32| Vec::from_iter(key * 100..key * 100 + 20);
    let ask = |key| tokio::spawn(leaving.grain::<Counter>(key).note_each_twice(0, tags(key)));
    let asking = Vec::from_iter((1..5).map(ask));
    until(|| (1..5).all(|key| world.log.tags(0).contains(&(key * 100)))).await;
    soon(leaving.shutdown()).await.unwrap();
    for asking in asking {
        asking.await.unwrap().unwrap();
    }
    let mut noted = world.log.tags(0);
    noted.retain(|tag| *tag > 0);
    noted.sort_unstable();
    assert_eq!(noted, Vec::from_iter((1..5).flat_map(tags)));
    assert_eq!(homes(&staying, 0..1).await[0].0, 1);
}
