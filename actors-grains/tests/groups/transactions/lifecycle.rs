//! Transactions beside passivation, checkpoints, timers, overlapping turns and shutdown.

use actors_core::__private::telemetry::Count as Metric;
use actors_grains::prelude::*;
use tokio::time::{Instant, sleep};

use super::{push, teller::*};
use crate::{capture::Capture, node::*, rig::*};

#[tokio::test(start_paused = true)]
async fn only_an_abort_that_has_changed_a_grain_reloads_it() {
    let (world, [changed, read], hooks) = with_tellers().await;
    let aborts = world.silo.transaction((&changed, &read)).run(async |tx| {
        tx.call(changed.add(1)).await.unwrap();
        Err::<(), _>(tx.call(read.read_after(secs(0))).await.unwrap())
    });
    assert_eq!(aborts.await.unwrap(), Err(0));
    settle().await;
    assert_eq!((hooks.starts_and_stops(), changed.stats().unwrap().restarts()), ((3, 0), 0));
    assert_eq!(changed.add(0).await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_abort_is_not_logged_as_a_loss_and_refuses_no_queued_call() {
    let (world, logs) = (World::start().await, Capture::start());
    let mut paused = vec![world.pause_after(push(&[1], 1), Err("no")).await];
    for _ in 0..3 {
        paused.push(world.pause_after(push(&[1], 1), Err("no")).await);
    }
    let queued = begin(world.node(1).run(vec![Push(2)])).await;
    for paused in paused {
        paused.finish().await.unwrap().unwrap_err();
    }
    assert_eq!(queued.await.unwrap().unwrap().unwrap(), [2]);
    logs.assert_logged("actors_grains", 0, &[]);
    let counts = [Metric::TransactionAbort, Metric::UndoneTurn, Metric::CommitFailure];
    assert_eq!(counts.map(|what| logs.count(what)), [4, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn an_abort_keeps_what_a_checkpoint_had_not_saved_yet() {
    let world = World::start().await;
    let lazy = world.silo.grain::<Lazy>(1);
    lazy.run(vec![Push(1)]).await.unwrap().unwrap();
    let aborts = world.silo.transaction(&lazy).run(async |tx| {
        for _ in 0..1500 {
            tx.call(lazy.run(vec![Push(2), Sleep(millis(4))])).await.unwrap().unwrap();
        }
        Err::<(), _>(world.silo.peek::<Lazy>(1).await.unwrap())
    });
    assert_eq!(aborts.await.unwrap(), Err(Some(vec![1])));
    assert_eq!(lazy.numbers().await.unwrap(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_locked_grain_does_not_passivate() {
    for value in [Ok(()), Err("no")] {
        let world = World::with(Rig::default(), |silo| silo.idle_timeout(secs(1))).await;
        let calls = [(1, vec![Push(1)]), (2, vec![Push(1), Stop]), (3, vec![Count, Push(1)])];
        let (paused, stop) =
            (world.pause_after(calls, value).await, begin(world.node(1).stop()).await);
        sleep(secs(4)).await;
        assert!(!stop.is_finished() && world.all_stored([1, 2, 3]).await.concat().is_empty());
        assert_eq!(paused.finish().await.unwrap().is_ok(), value.is_ok());
        stop.await.unwrap();
        sleep(secs(3)).await;
        assert_eq!(
            world.all_stored([1, 2, 3]).await.concat().len(),
            if value.is_ok() { 3 } else { 0 }
        );
        assert_eq!((world.silo.active::<Node>(), world.runs()), (vec![], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_lets_running_and_waiting_transactions_end_and_refuses_new_ones() {
    for value in [Ok(()), Err("no")] {
        let world = World::start().await;
        let paused = world.pause_after(push(&[1, 2], 1), value).await;
        let waiting = begin(world.transact(push(&[2, 3], 2))).await;
        let shutdown = begin(world.silo.shutdown()).await;
        assert_fails(world.transact(push(&[4], 3)).await, ErrorKind::Stopped, "was not committed");
        sleep(millis(500)).await;
        assert_eq!(paused.finish().await.unwrap().is_ok(), value.is_ok());
        waiting.await.unwrap().unwrap().unwrap();
        shutdown.await.unwrap().unwrap();
        let next = World::with(world.store.clone(), |silo| silo).await;
        let first = Vec::from_iter(value.ok().map(|()| 1));
        assert_eq!(
            next.all_stored([1, 2, 3]).await,
            [first.clone(), [first, vec![2]].concat(), vec![2]]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_that_cannot_wait_fails_the_commits_that_are_queued() {
    let world = World::with(Rig::default(), |silo| silo.shutdown_timeout(secs(2))).await;
    world.transact(push(&[1], 0)).await.unwrap().unwrap();
    world.store.hold(Op::Commit);
    let (began, mut tasks) = (Instant::now(), Vec::new());
    for number in 1..3 {
        tasks.push(begin(world.transact(push(&[1], number))).await);
    }
    world.silo.shutdown().await.unwrap_err();
    for task in tasks {
        assert_fails(
            task.await.unwrap(),
            ErrorKind::Storage,
            "shut down before the store answered",
        );
    }
    assert_eq!(began.elapsed().as_secs(), 2);
}

#[tokio::test(start_paused = true)]
async fn timers_and_durable_messages_wait_for_the_lock() {
    let (world, [teller, _], _) = with_tellers().await;
    let node = world.node(1);
    teller.add_every(millis(100)).await.unwrap();
    let seen = world.silo.transaction((&teller, &node)).run(async |tx| {
        world.run(2, [push_to(1, 5)]).await;
        sleep(secs(3)).await;
        Ok::<_, AskError>((tx.call(teller.add(0)).await?, tx.call(node.numbers()).await?))
    });
    assert_eq!(seen.await.unwrap().unwrap(), (0, vec![]));
    settle().await;
    assert_eq!((teller.add(0).await.unwrap(), world.stored(1).await), (1, vec![5]));
}

#[tokio::test(start_paused = true)]
async fn an_open_reply_that_a_handler_sends_waits_for_the_commit() {
    for commits in [true, false] {
        let (world, tellers, _) = with_tellers().await;
        let watcher = begin(tellers[0].watch()).await;
        let outcome = world.silo.transaction(&tellers).run(async |tx| {
            tx.call(tellers[0].add(1)).await.unwrap();
            settle().await;
            assert!(!watcher.is_finished());
            if commits { Ok(()) } else { Err(()) }
        });
        assert_eq!(outcome.await.unwrap().is_ok(), commits);
        let heard = watcher.await.unwrap().map_err(|error| error.kind());
        assert_eq!(heard, if commits { Ok(1) } else { Err(ErrorKind::Aborted) });
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_waits_for_overlapping_turns_so_that_an_abort_loses_none() {
    let (world, tellers, _) = with_tellers().await;
    let teller = &tellers[0];
    teller.add_after(millis(300), 1).tell().await.unwrap();
    let read = begin(teller.read_after(millis(200))).await;
    let aborts = begin(add_to_all(&world, &tellers[..1], 10, false)).await;
    let later =
        (begin(teller.add_after(secs(9), 100)).await, begin(teller.read_after(secs(9))).await);
    assert_eq!((aborts.await.unwrap().unwrap(), read.await.unwrap().unwrap()), (Err(11), 0));
    assert_eq!((later.0.await.unwrap().unwrap(), later.1.await.unwrap().unwrap()), (101, 1));

    teller.add_after(secs(60), 1).tell().await.unwrap();
    let starved = add_to_all(&world, &tellers, 10, true).await;
    assert_fails(starved, ErrorKind::Timeout, "its reentrant turns have not ended");
    assert_eq!(teller.add_after(secs(0), 0).timeout(millis(1)).await.unwrap(), 101);
}

#[tokio::test(start_paused = true)]
async fn it_can_call_reentrant_and_interleaved_handlers_and_no_other_call_joins_them() {
    for commits in [true, false] {
        let (world, [teller, _], _) = with_tellers().await;
        let transaction = world.silo.transaction(&teller).run(async |tx| {
            let added = tx.call(teller.add_after(millis(100), 1));
            let (added, read) = tokio::join!(added, tx.call(teller.read_after(millis(100))));
            tx.call(teller.report(1)).await.unwrap();
            let seen = (added.unwrap(), read.unwrap());
            if commits { Ok(seen) } else { Err(seen) }
        });
        let others = async {
            sleep(millis(50)).await;
            tokio::join!(teller.read_after(secs(0)), teller.add_after(secs(0), 0))
        };
        let (seen, (read, added)) = tokio::join!(transaction, others);
        assert_eq!(seen.unwrap().unwrap_or_else(|seen| seen), (1, 1));
        assert_eq!([read.unwrap(), added.unwrap()], [u32::from(commits); 2]);
        sleep(secs(3)).await;
        assert_eq!(world.stored(1).await, Vec::from_iter(commits.then_some(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn transactions_that_stop_a_grain_do_not_have_the_calls_behind_them_refused() {
    let (world, [teller, _], _) = with_tellers().await;
    let stop = async |_| {
        let closure = async |tx: actors_grains::Tx| tx.call(teller.add_and_stop()).await;
        world.silo.transaction(&teller).run(closure).await.unwrap().unwrap();
    };
    let stops = futures::future::join_all((0..5).map(stop));
    assert_eq!(tokio::join!(biased; stops, teller.add(0)).1.unwrap(), 5);
}
