//! Calls between the silos of a healthy cluster.

use std::pin::pin;

use actors_cluster::placement::Random;
use futures::FutureExt;

use crate::support::*;

#[tokio::test]
async fn concurrent_first_calls_make_one_activation() {
    let world = World::patient();
    let silos: [_; 3] = world.silos().await;
    let call = |caller: usize, key| silos[caller % 3].grain::<Counter>(key).note(0);
    let calls = (0..100).flat_map(|caller| (0..10).map(move |key| call(caller, key)));
    join_all(calls).await.into_iter().for_each(|outcome| _ = outcome.unwrap());
    for key in 0..10 {
        assert_eq!((world.log.activations(key), world.log.tags(key).len()), (1, 100));
    }
}

#[tokio::test]
async fn every_form_of_call_reaches_a_remote_grain() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&remote, 0..1).await;
    let client = world.client().await;
    for counter in [local.grain::<Counter>(0), client.grain::<Counter>(0)] {
        counter.note(1).tell().await.unwrap();
        counter.note(2).try_tell().unwrap();
        let blocking = move || (counter.note(3).blocking_tell(), counter.note(4).blocking_ask());
        let (told, asked) = tokio::task::spawn_blocking(blocking).await.unwrap();
        assert_eq!((told.unwrap(), asked.unwrap() % 4), ((), 0));
    }
    assert_eq!(world.log.tags(0), [1, 2, 3, 4, 1, 2, 3, 4]);
    assert_eq!((client.status().id(), client.status().members().len()), (None, 2));
    client.close().await;
    assert_eq!(failure(client.grain::<Counter>(0).count().await), (ErrorKind::Stopped, false));
}

#[tokio::test]
async fn calls_keep_their_order_through_cold_starts_and_stale_routes() {
    let world = World::patient();
    let [caller, one, other] =
        world.silos_with(|cluster| cluster.placement(Random), |builder| builder).await;
    for round in 0..3 {
        for key in 0..8 {
            let counter = caller.grain::<Counter>(key);
            let tags = round * 200..(round + 1) * 200;
            // No more than a mailbox holds, since the grain may be on the caller's silo.
            for tag in tags.clone().take(60) {
                counter.note(tag).try_tell().unwrap();
                tokio::task::yield_now().await;
            }
            join_all(tags.skip(60).map(|tag| counter.note(tag))).await;
            assert_eq!(world.log.tags(key), Vec::from_iter(0..(round + 1) * 200));
            counter.stop().await;
            [&one, &other][round as usize % 2].grain::<Counter>(key).count().await.unwrap();
        }
    }
}

#[tokio::test]
async fn more_calls_than_the_window_and_the_mailbox_hold_keep_their_order() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&remote, 0..1).await;
    let counter = local.grain::<Counter>(0);
    join_all((0..3000).map(|tag| counter.note(tag))).await;
    assert_eq!(world.log.tags(0), Vec::from_iter(0..3000));
}

#[tokio::test]
async fn a_call_just_after_its_grain_has_gone_succeeds_from_anywhere() {
    let world = World::patient();
    let silos: [_; 3] = world.silos().await;
    for round in 0..60 {
        let counter = silos[round % 3].grain::<Counter>(0);
        assert_eq!(counter.note(0).await.unwrap(), round as u64 + 1);
        silos[round / 3 % 3].grain::<Counter>(0).kill().await;
    }
    assert_eq!(world.log.activations(0), 60);
}

#[tokio::test]
async fn a_remote_grain_can_be_started_stopped_and_killed() {
    let world = World::patient();
    let [silo] = world.silos().await;
    let counter = world.client().await.grain::<Counter>(0);
    counter.stop().await;
    assert_eq!(world.log.activations(0), 0);
    counter.started().await.unwrap();
    assert_eq!(silo.active::<Counter>(), [0]);
    counter.note(0).try_tell().unwrap();
    counter.stop().await;
    until(|| silo.active::<Counter>().is_empty()).await;
    assert_eq!(silo.peek::<Counter>(0).await.unwrap(), Some(1));

    let held = tokio::spawn(counter.hold(1));
    until(|| world.log.tags(0) == [0, 1]).await;
    soon(counter.kill()).await;
    assert_eq!(failure(held.await.unwrap()), (ErrorKind::Aborted, true));
    assert_eq!(counter.count().await.unwrap(), 1);
}

#[tokio::test]
async fn a_stop_does_not_overtake_calls_to_a_grain_that_is_starting() {
    let world = World::patient();
    let [silo] = world.silos().await;
    for key in 0..50 {
        let (counter, mut sent) = (silo.grain::<Counter>(key), 0);
        while counter.stats().is_none() {
            // Here as anywhere, a stop passes calls that wait for room in the mailbox.
            if sent < 60 {
                counter.note(0).try_tell().unwrap();
                sent += 1;
            }
        }
        counter.stop().await;
        assert_eq!(silo.peek::<Counter>(key).await.unwrap(), Some(sent));
    }
}

#[tokio::test]
async fn errors_and_panics_cross_silos() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    remote.grain::<Counter>(0).note(0).await.unwrap();
    let counter = local.grain::<Counter>(0);
    assert_eq!(counter.refuse().await.unwrap(), Err("no".to_owned()));
    let error = counter.explode().await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Panicked, true));
    assert!(error.to_string().contains("boom"), "{error}");
    assert_eq!(counter.count().await.unwrap(), 1);
}

#[tokio::test]
async fn a_cycle_succeeds_if_reentrant_and_otherwise_fails_and_harms_nothing() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&local, 0..2).await;
    homes(&remote, 2..3).await;
    let first = local.grain::<Counter>(0);
    for other in [1, 2] {
        assert!(first.pass_reentrantly(vec![0, other]).await.unwrap());
        assert!(!first.pass(vec![0, other], 200).await.unwrap());
        assert!(first.pass(vec![other], 20_000).await.unwrap());
    }
}

#[tokio::test]
async fn a_slow_grain_stalls_no_other_and_what_times_out_unsent_never_runs() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&remote, 0..2).await;
    let slow = local.grain::<Counter>(0);
    let mut backlog = pin!(tokio::task::unconstrained(join_all((0..1100).map(|_| slow.hold(0)))));
    // `join_all` polls only some of its futures at a time.
    for _ in 0..1100 {
        assert!(backlog.as_mut().now_or_never().is_none());
    }
    until(|| world.log.tags(0) == [0]).await;
    soon(local.grain::<Counter>(1).note(0)).await.unwrap();
    assert_eq!(slow.note(7).try_tell().unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(failure(slow.note(8).timeout(ms(20)).await), (ErrorKind::Timeout, false));
    world.log.release();
    backlog.await.into_iter().for_each(|outcome| _ = outcome.unwrap());
    assert_eq!(slow.count().await.unwrap(), 1100);
}

#[tokio::test]
async fn a_deadline_takes_a_call_out_of_the_line_for_a_remote_mailbox() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    for _ in 0..65 {
        remote.grain::<Counter>(0).hold(0).tell().await.unwrap();
    }
    let counter = local.grain::<Counter>(0);
    assert_eq!(failure(counter.note(1).timeout(ms(50)).await).0, ErrorKind::Timeout);
    assert_eq!(
        counter.note(2).timeout(ms(50)).tell().await.unwrap_err().kind(),
        ErrorKind::Timeout
    );
    // The host's own timers for those two come due before this one.
    homes(&remote, 1..2).await;
    homes(&local, 1..2).await;
    assert!(!remote.grain::<Counter>(1).pass(vec![0], 300).await.unwrap());
    world.log.release();
    assert_eq!(counter.count().await.unwrap(), 65);
}

#[tokio::test]
async fn steady_calls_need_neither_the_backend_nor_the_directory() {
    let world = World::patient();
    let [local, remote, third] = world.silos().await;
    let before = homes(&remote, 0..50).await;
    homes(&local, 0..50).await;
    world.backend.for_all.cut();
    let _owner_of_a_third_of_the_keys = third.stall().await;
    assert_eq!(soon(homes(&local, 0..50)).await, before);
    assert_eq!(soon(homes(&remote, 0..50)).await, before);
}
