//! Silos that come and go on purpose.

use std::{cell::Cell, sync::Arc};

use actors_cluster::placement::Random;

use crate::support::*;

/// Calls each key in turn until `is_done`, and gives the number of rounds.
async fn load(client: &Client, keys: u32, is_done: &Cell<bool>) -> u64 {
    let mut rounds = 0;
    while !is_done.get() {
        rounds += 1;
        let counts = join_all((0..keys).map(|key| client.grain::<Counter>(key).note(0))).await;
        counts.into_iter().for_each(|count| assert_eq!(count.unwrap(), rounds));
    }
    rounds
}

#[tokio::test]
async fn a_join_under_load_fails_no_call_and_moves_no_grain() {
    let world = World::patient();
    let [first, second] =
        world.silos_with(|cluster| cluster.placement(Random), |builder| builder).await;
    let (before, client) = (homes(&first, 0..1000).await, world.client().await);
    let is_done = Cell::new(false);
    let join = async {
        let third = world.silo(2).await;
        all_know(&[&first, &second, &third]).await;
        assert_eq!(homes(&third, 0..1000).await, before);
        is_done.set(true);
        third
    };
    let (_, _third) = tokio::join!(load(&client, 200, &is_done), join);
    assert!(homes(&first, 1000..1100).await.iter().any(|home| home.0 == 2));
}

#[tokio::test]
async fn a_silo_that_others_see_before_it_hears_of_its_own_join_is_given_grains() {
    let world = World::patient();
    let first = world.silo_with(0, |cluster| cluster.placement(Random), |builder| builder).await;
    world.backend.change_replies.cut();
    let place = async {
        until(|| first.status().members().len() == 2).await;
        // Time enough to dial the newcomer.
        world.backend.beats(2).await;
        let hear = async { world.backend.change_replies.mend() };
        tokio::join!(biased; homes(&first, 0..50), hear).0
    };
    let (homes, _second) = tokio::join!(place, world.silo(1));
    assert!(homes.iter().any(|home| home.0 == 1));
}

#[tokio::test]
async fn a_leaving_silo_runs_each_queued_call_once_and_later_ones_go_elsewhere() {
    let world = World::patient();
    let [staying, leaving] = world.silos().await;
    homes(&leaving, 0..2).await;
    let counter = staying.grain::<Counter>(0);
    let running = tokio::spawn(counter.hold(0));
    until(|| world.log.tags(0) == [0]).await;
    let queued = tokio::spawn(join_all((1..=50).map(|tag| counter.note(tag))));
    let depth = || leaving.grain::<Counter>(0).stats().unwrap().mailbox_depth();
    until(|| depth() == 50).await;

    let left = leaving.shutdown();
    let later = tokio::spawn(join_all((51..=60).map(|tag| counter.note(tag))));
    until(|| staying.status().members().iter().any(|member| member.is_leaving())).await;
    assert_eq!(homes(&staying, 1..2).await[0].0, 0, "an idle grain need not wait for a busy one");
    world.log.release();
    soon(left).await.unwrap();
    running.await.unwrap().unwrap();
    let counts = queued.await.unwrap().into_iter().chain(later.await.unwrap());
    assert_eq!(Vec::from_iter(counts.map(Result::unwrap)), Vec::from_iter(2..=61));
    assert_eq!(world.log.tags(0), Vec::from_iter(0..=60));
    all_know(&[&staying]).await;
}

#[tokio::test]
async fn a_caller_that_is_busy_during_a_leave_still_gets_its_answers() {
    let world = World::patient();
    let [busy, leaving] = world.silos().await;
    homes(&leaving, 0..1).await;
    let held = tokio::spawn(busy.grain::<Counter>(0).hold(0));
    until(|| world.log.tags(0) == [0]).await;
    let stall = busy.stall().await;
    world.log.release();
    soon(leaving.shutdown()).await.unwrap();
    // By now the news of the leave waits for it, beside the answer.
    world.backend.beats(3).await;
    drop(stall);
    assert_eq!(held.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn rolling_restarts_under_load_fail_no_call() {
    let world = World::patient();
    let mut silos = Vec::from(world.silos::<2>().await);
    let (client, is_done) = (world.client().await, Cell::new(false));
    let roll = async {
        for number in 2..14 {
            silos.push(world.silo(number).await);
            // Every other time it is the newest, whose connections are just opening.
            soon(silos.remove(number % 2 * 2).shutdown()).await.unwrap();
        }
        is_done.set(true);
    };
    assert!(tokio::join!(load(&client, 30, &is_done), roll).0 > 1);
    world.log.assert_no_turn_after_a_successors();
}

#[tokio::test]
async fn all_silos_can_shut_down_at_once_while_their_grains_call_each_other() {
    let world = World::patient();
    let silos: [_; 3] = world.silos().await;
    let mut calls = Vec::new();
    for (key, silo) in (0..).zip(&silos) {
        homes(silo, key + 10..key + 11).await;
        calls.push(tokio::spawn(silo.grain::<Counter>(key).hold_then_call((key + 1) % 3 + 10)));
        until(|| world.log.tags(key) == [0]).await;
    }
    let ends = join_all(silos.iter().map(|silo| silo.shutdown()));
    world.log.release();
    soon(ends).await.into_iter().for_each(Result::unwrap);
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap(), Ok(1));
    }
    assert!(world.client().await.status().members().is_empty());
}

#[tokio::test]
async fn a_client_waits_for_the_first_silo() {
    let world = World::patient();
    let counter = world.client().await.grain::<Counter>(0);
    assert_eq!(failure(counter.note(1).timeout(ms(20)).await), (ErrorKind::Timeout, false));
    let waiting = tokio::spawn(counter.note(2));
    let _silo = world.silo(0).await;
    waiting.await.unwrap().unwrap();
    assert_eq!(world.log.tags(0), [2]);
}

#[tokio::test]
async fn a_silo_that_has_shut_down_leaves_no_task_port_or_memory_behind() {
    struct Witness(#[allow(dead_code, reason = "only counted")] Arc<()>);
    impl actors_cluster::Placement for Witness {
        fn place(
            &self,
            _: &actors_cluster::placement::Placing<'_>,
            silos: &[actors_cluster::placement::Candidate<'_>],
        ) -> usize {
            fastrand::usize(..silos.len())
        }
    }

    let (world, witness) = (World::patient(), Arc::new(()));
    let silos: [_; 2] = world
        .silos_with(|cluster| cluster.placement(Witness(witness.clone())), |builder| builder)
        .await;
    for silo in &silos {
        homes(silo, 0..50).await;
    }
    for silo in &silos {
        let address = silo.address();
        silo.shutdown().await.unwrap();
        until(|| silo.tasks() == 0).await;
        tokio::net::TcpListener::bind(address).await.unwrap();
    }
    drop(silos);
    until(|| Arc::strong_count(&witness) == 1 && Arc::strong_count(&world.log) == 1).await;
}

#[tokio::test]
async fn a_grain_that_keeps_telling_itself_moves_with_its_work() {
    let world = World::patient();
    let [staying, leaving] = world.silos().await;
    leaving.grain::<Counter>(0).step(u64::MAX).await.unwrap();
    let left = leaving.shutdown();
    let counter = staying.grain::<Counter>(0);
    let (left, count) = soon(async { tokio::join!(left, counter.count()) }).await;
    left.unwrap();
    let steps = count.unwrap() as usize;
    until(|| world.log.tags(0).len() > steps + 10).await;
    assert_eq!(homes(&staying, 0..1).await[0].0, 0);
    // Alone, it is cut off, and its last step fails.
    soon(staying.shutdown()).await.unwrap();
}

#[tokio::test]
async fn asks_and_tells_that_arrive_late_on_a_leaving_silo_follow_their_grain() {
    let world = World::patient();
    let [staying, leaving] = world.silos().await;
    homes(&leaving, 0..2).await;
    // Several chains, so that the mailbox is never empty.
    (0..4).for_each(|_| leaving.grain::<Counter>(0).step(300).try_tell().unwrap());
    let asking = tokio::spawn(leaving.grain::<Counter>(1).keep_asking(0, 40));
    until(|| !world.log.tags(1).is_empty()).await;
    soon(leaving.shutdown()).await.unwrap();
    assert!(asking.await.unwrap().unwrap());
    until(|| world.log.tags(0).len() == 303).await;
    assert_eq!(staying.grain::<Counter>(0).count().await.unwrap(), 303);
}

#[tokio::test]
async fn the_last_silo_cuts_off_a_chain_through_grains_that_it_has_to_activate() {
    let world = World::patient();
    let [last] = world.silos().await;
    last.grain::<Counter>(0).wander().await.unwrap();
    soon(last.shutdown()).await.unwrap();
}
