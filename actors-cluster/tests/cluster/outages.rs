//! Silos that lose the membership backend, or their thread.

use std::time::Instant;

use tokio::time::sleep;

use crate::support::*;

#[tokio::test]
async fn without_a_permit_there_is_no_turn_write_or_reply_until_the_backend_returns() {
    let world = World::hasty();
    let [local, remote] = world.silos().await;
    let (before, ids) = (homes(&remote, 0..3).await, [local.status().id(), remote.status().id()]);
    homes(&local, 0..3).await;
    let writer = tokio::spawn(local.grain::<Counter>(0).hold(0));
    let reader = tokio::spawn(local.grain::<Counter>(1).linger(0));
    until(|| world.log.tags(0) == [0] && world.log.tags(1) == [0]).await;

    world.backend.for_all.cut();
    until(|| !remote.status().has_permit()).await;
    world.log.release();
    let starter = tokio::spawn(local.grain::<Counter>(2).note(0));
    let cold = tokio::spawn(remote.grain::<Counter>(3).note(0));
    // The outage has to outlast the time for an eviction.
    sleep(EVICTION - PERMIT + ms(300)).await;
    assert!(!writer.is_finished() && !reader.is_finished());
    assert_eq!(remote.peek::<Counter>(0).await.unwrap(), None);
    assert_eq!((world.log.tags(2).len(), world.log.activations(3)), (0, 0));

    world.backend.for_all.mend();
    reader.await.unwrap().unwrap();
    for call in [writer, starter, cold] {
        assert_eq!(call.await.unwrap().unwrap(), 1);
    }
    assert_eq!(homes(&local, 0..3).await, before);
    assert_eq!([local.status().id(), remote.status().id()], ids);
}

#[tokio::test]
async fn a_silo_that_is_cut_off_is_succeeded_commits_nothing_and_rejoins() {
    let world = World::hasty();
    let [other, cut] = world.silos().await;
    let (counter, id) = (cut.grain::<Counter>(0), cut.status().id());
    counter.note(0).await.unwrap();
    let writer = tokio::spawn(counter.hold(1));
    let reader = tokio::spawn(cut.grain::<Counter>(1).linger(0));
    until(|| world.log.tags(0) == [0, 1] && world.log.tags(1) == [0]).await;
    let queued = tokio::spawn(counter.note(2));

    cut.switch.cut();
    until(|| other.status().members().len() == 1).await;
    assert!(!cut.status().has_permit());
    assert_eq!(other.grain::<Counter>(0).note(3).await.unwrap(), 2);
    world.log.release();
    assert_eq!(failure(counter.count().timeout(ms(100)).await).0, ErrorKind::Timeout);

    cut.switch.mend();
    assert!(failure(soon(writer).await.unwrap()).1);
    assert_eq!(failure(soon(reader).await.unwrap()), (ErrorKind::Unreachable, true));
    assert_eq!(failure(soon(queued).await.unwrap()), (ErrorKind::Unreachable, false));
    all_know(&[&other, &cut]).await;
    assert_ne!(cut.status().id(), id);
    until(|| cut.active::<Counter>().is_empty()).await;
    assert_eq!(counter.note(4).await.unwrap(), 3);
    assert_eq!(world.log.tags(0), [0, 1, 3, 4]);
}

#[tokio::test]
async fn a_silo_frozen_in_a_turn_wakes_to_no_write_and_no_further_turn() {
    let world = World::hasty();
    let [other, frozen] = world.silos().await;
    frozen.grain::<Counter>(0).note(0).await.unwrap();
    let counter = other.grain::<Counter>(0);
    let held = tokio::spawn(counter.hold(1));
    until(|| world.log.tags(0) == [0, 1]).await;
    counter.note(2).tell().await.unwrap();

    let stall = frozen.stall().await;
    frozen.switch.cut();
    assert_eq!(failure(soon(held).await.unwrap()), (ErrorKind::Unreachable, true));
    assert_eq!(soon(counter.count()).await.unwrap(), 1);
    world.log.release();
    drop(stall);
    frozen.switch.mend();
    all_know(&[&other, &frozen]).await;
    until(|| frozen.active::<Counter>().is_empty()).await;
    assert_eq!(other.peek::<Counter>(0).await.unwrap(), Some(1));
    assert_eq!(world.log.tags(0), [0, 1]);
}

#[tokio::test]
async fn a_blocked_runtime_does_not_starve_the_heartbeat() {
    let world = World::hasty();
    let [silo] = world.silos().await;
    let (before, stall) = (homes(&silo, 0..1).await, silo.stall().await);
    let began = Instant::now();
    while began.elapsed() < PERMIT + ms(200) {
        world.backend.beats(1).await;
    }
    assert!(silo.status().has_permit());
    drop(stall);
    assert_eq!(homes(&silo, 0..1).await, before);
}

#[tokio::test]
async fn a_wiped_backend_locks_no_grain_out() {
    let world = World::hasty();
    let [one, other] = world.silos().await;
    let (client, ids) = (world.client().await, [one.status().id(), other.status().id()]);
    let add = || join_all((0..20).map(|key| client.grain::<Counter>(key).note(0)));
    assert!(add().await.into_iter().all(|count| count.unwrap() == 1));
    world.backend.wipe();
    until(|| !ids.contains(&one.status().id()) && !ids.contains(&other.status().id())).await;
    all_know(&[&one, &other]).await;
    assert!(soon(add()).await.into_iter().all(|count| count.unwrap() == 2));
}
