//! Silos that end without a word.

use std::{cell::Cell, collections::HashSet};

use actors_cluster::placement::Random;

use crate::support::*;

#[tokio::test]
async fn a_crash_loses_no_answered_write_and_moves_only_its_own_grains() {
    let world = World::hasty();
    let [caller, _other, doomed] =
        world.silos_with(|cluster| cluster.placement(Random), |builder| builder).await;
    let add = || join_all((0..300).map(|key| caller.grain::<Counter>(key).note(0)));
    assert!(add().await.into_iter().all(|count| count.unwrap() == 1));
    let before = homes(&caller, 0..300).await;
    doomed.crash().await;
    until(|| caller.status().members().len() == 2).await;
    assert!(soon(add()).await.into_iter().all(|count| count.unwrap() == 2));
    for (before, after) in before.into_iter().zip(homes(&caller, 0..300).await) {
        assert_eq!(before == after, before.0 != 2);
    }
}

#[tokio::test]
async fn a_call_under_way_in_a_crash_is_in_doubt_and_not_run_again() {
    let world = World::hasty();
    let [caller, doomed] = world.silos().await;
    homes(&doomed, 0..1).await;
    let counter = caller.grain::<Counter>(0);
    let held = tokio::spawn(counter.hold(1).timeout(ms(60_000)));
    until(|| world.log.tags(0) == [1]).await;
    doomed.crash().await;
    assert_eq!(failure(soon(held).await.unwrap()), (ErrorKind::Unreachable, true));
    assert_eq!(failure(counter.note(2).timeout(ms(20)).await), (ErrorKind::Timeout, false));
    soon(counter.note(3)).await.unwrap();
    assert_eq!(world.log.tags(0), [1, 3]);
    assert_eq!(homes(&caller, 0..1).await[0].0, 0);
}

#[tokio::test]
async fn a_silo_restarted_on_its_port_outlives_its_old_id() {
    let (world, (address, _reserved)) = (World::hasty(), free_address());
    let other = world.silo(0).await;
    let old = world.silo_with(1, |cluster| cluster.listen(address), |builder| builder).await;
    old.grain::<Counter>(0).note(0).await.unwrap();
    let old_id = old.status().id();
    old.crash().await;
    let new = world.silo_with(2, |cluster| cluster.listen(address), |builder| builder).await;
    let new_id = new.status().id();
    assert_ne!(old_id, new_id);
    assert_eq!(soon(new.grain::<Counter>(0).note(0)).await.unwrap(), 2);
    all_know(&[&other, &new]).await;
    assert_eq!(new.status().id(), new_id);
}

#[tokio::test]
async fn reminders_go_on_through_joins_and_a_crash() {
    let world = World::hasty();
    let [first] = world.silos().await;
    for started in join_all((0..100).map(|key| first.grain::<Counter>(key).start_ticking())).await {
        started.unwrap();
    }
    let all_tick_again = async || {
        let now = std::time::SystemTime::now();
        let have_ticked = || {
            let ticks = world.log.ticks.lock().unwrap();
            ticks.values().filter(|dues| dues.last() > Some(&now)).count() == 100
        };
        until(have_ticked).await;
    };
    let _others = [world.silo(1).await, world.silo(2).await];
    all_tick_again().await;
    first.crash().await;
    all_tick_again().await;
    for dues in world.log.ticks.lock().unwrap().values() {
        let gaps = dues.windows(2).map(|pair| pair[1].duration_since(pair[0]).unwrap());
        assert_eq!(
            HashSet::from_iter(gaps.map(|gap| gap.as_millis() % 500)),
            HashSet::<_>::from([0])
        );
    }
}

#[tokio::test]
async fn no_key_is_served_twice_while_silos_join_leave_and_crash() {
    let world = World::hasty();
    let mut silos = vec![world.silo(0).await];
    let (client, is_done) = (world.client().await, Cell::new(false));
    let call = async |key| {
        let (mut answered, mut certain) = (0, Vec::new());
        for tag in (0..).take_while(|_| !is_done.get()) {
            match client.grain::<Counter>(key).note(tag).await {
                Ok(count) => {
                    assert!(count > answered, "an answered write was lost");
                    answered = count;
                    certain.push((tag, true));
                }
                Err(error) if !error.may_have_run() => certain.push((tag, false)),
                Err(_) => {}
            }
            tokio::time::sleep(ms(5)).await;
        }
        let tags = world.log.tags(key);
        assert!(answered > 0 && tags.is_sorted_by(|one, next| one < next), "{tags:?}");
        assert!(certain.iter().all(|(tag, ran)| tags.binary_search(tag).is_ok() == *ran));
    };
    let churn = async {
        for _ in 0..2 {
            for number in 1..6 {
                silos.push(world.silo(number).await);
            }
            silos.remove(0).shutdown().await.unwrap();
            world.backend.beats(10).await;
            while silos.len() > 1 {
                match silos.remove(0) {
                    silo if silos.len() % 2 == 0 => silo.crash().await,
                    silo => silo.shutdown().await.unwrap(),
                }
            }
        }
        all_know(&[&silos[0]]).await;
        is_done.set(true);
    };
    tokio::join!(join_all((0..20).map(call)), churn);
    world.log.assert_no_turn_after_a_successors();
}
