//! Waiting for locks: in any order, in cycles, in numbers, and as a snapshot shows it.

use actors_grains::{Tx, prelude::*};
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use super::{push, teller::*};
use crate::{node::*, rig::*};

#[tokio::test(start_paused = true)]
async fn grains_that_are_named_in_opposite_orders_do_not_deadlock() {
    let (world, began) = (World::start().await, Instant::now());
    let orders = [[1, 2, 3], [3, 2, 1], [2, 3, 1]].into_iter().cycle().take(30);
    let outcomes =
        join_all((0..).zip(orders).map(|(number, keys)| world.transact(push(&keys, number))));
    assert!(outcomes.await.into_iter().all(|outcome| outcome.unwrap().is_ok()));
    let stored = world.all_stored([1, 2, 3]).await;
    assert!(stored.iter().all(|numbers| numbers.len() == 30 && *numbers == stored[0]));
    assert_eq!(began.elapsed(), secs(0));
}

#[tokio::test(start_paused = true)]
async fn it_gives_way_after_a_second_to_a_turn_that_asks_a_grain_which_it_has_locked() {
    let ((world, tellers, _), began) = (with_tellers().await, Instant::now());
    let asks = begin(tellers[1].ask_after(millis(100), 1)).await;
    let transaction = add_to_all(&world, &tellers, 10, true).await;
    assert_eq!((asks.await.unwrap().unwrap().unwrap(), transaction.unwrap()), (1, Ok(10)));
    assert!((1000..1050).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn two_turns_that_each_lock_the_other_are_a_deadlock() {
    let ((_world, [one, two], _), began) = (with_tellers().await, Instant::now());
    let both =
        tokio::join!(one.transact_after(secs(1), 2, false), two.transact_after(secs(2), 1, false));
    assert_eq!(both.0.unwrap().unwrap(), 1);
    assert_fails(both.1.unwrap(), ErrorKind::Deadlock, "in `transact_after` -> ");
    assert!(began.elapsed() < millis(2100));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_takes_over_a_second_shuts_no_transaction_out() {
    let world = World::start().await;
    for _ in 0..100 {
        world.store.next(Op::Commit, Mishap::Delay(millis(1200)));
    }
    let writer = async {
        loop {
            world.node(1).run(vec![Push(0)]).tell().await.unwrap();
            tokio::time::sleep(millis(50)).await;
        }
    };
    tokio::select! {
        biased;
        () = writer => {}
        outcome = world.transact(push(&[1], 1)) => assert!(outcome.unwrap().is_ok()),
    }
}

#[tokio::test(start_paused = true)]
async fn at_most_4096_wait_for_one_lock() {
    let world = World::start().await;
    let paused = world.pause_after(push(&[1], 0), Ok(())).await;
    let waiting = Vec::from_iter((0..4096).map(|_| tokio::spawn(world.transact([(1, vec![])]))));
    settle().await;
    assert_fails(world.transact(push(&[1], 1)).await, ErrorKind::Full, "4096 transactions wait");
    paused.finish().await.unwrap().unwrap();
    assert!(join_all(waiting).await.into_iter().all(|outcome| outcome.unwrap().is_ok()));
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_shows_the_holder_and_who_waits() {
    const KEY: u32 = 424_242;
    let (world, ..) = with_tellers().await;
    let (hot, coordinator) = (world.silo.grain::<Teller>(KEY), world.silo.grain::<Teller>(KEY + 1));
    let (transaction, line) = (world.silo.transaction(&hot), line!());
    let holder =
        begin(transaction.run(async |_| std::future::pending::<Result<(), ()>>().await)).await;
    let waiting = (
        begin(coordinator.transact_after(secs(0), KEY, false)).await,
        begin(add_to_all(&world, &[hot], 1, true)).await,
    );

    let snapshot = Snapshot::take();
    let find =
        |key: u32| snapshot.actors().iter().find(|it| it.name() == Some(&key.to_string())).unwrap();
    let (locked, waiters) = (find(KEY), Vec::from_iter(find(KEY).lock_waiters()));
    let held_by = locked.lock_holder().unwrap();
    assert!(held_by.ends_with(&format!(" from {}:{line}", file!())), "{held_by}");
    assert!(
        waiters.len() == 2 && waiters.iter().all(|it| it.contains("teller.rs:")),
        "{waiters:?}"
    );
    let text = format!(
        ", locked by transaction {held_by}, wanted by transaction {} and 1 more",
        waiters[0]
    );
    assert!(locked.to_string().ends_with(&text), "{locked}");
    assert_eq!(Vec::from_iter(find(KEY + 1).waiting_for()), [locked.id()]);

    holder.abort();
    waiting.0.await.unwrap().unwrap().unwrap();
    waiting.1.await.unwrap().unwrap().unwrap();
    assert_eq!(Snapshot::take().get(locked.id()).unwrap().lock_holder(), None);
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_is_always_longer_than_its_patience_shuts_no_transaction_out() {
    let ((world, tellers, _), began) = (with_tellers().await, Instant::now());
    let keep_asking = async |teller: &TellerHandle| {
        loop {
            teller.ask_after(millis(100), 3).await.unwrap().unwrap();
        }
    };
    let callers = join_all(tellers.iter().cycle().take(2 * 50).map(keep_asking));
    tokio::select! {
        biased;
        _ = callers => unreachable!(),
        outcome = add_to_all(&world, &tellers, 1, true) => assert_eq!(outcome.unwrap(), Ok(1)),
    }
    assert!((secs(9)..secs(11)).contains(&began.elapsed()), "5 s for each: {:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn transactions_starve_no_inbox_whether_they_commit_or_abort() {
    for value in [Ok(()), Err(())] {
        let world = World::start().await;
        let (node, began) = (world.node(1), Instant::now());
        let load = join_all((0..4).map(async |_| {
            loop {
                let slow = world.silo.transaction(&node).run(async |tx| {
                    sleep(millis(10)).await;
                    tx.call(node.run(vec![Push(0)])).await.unwrap().unwrap();
                    value
                });
                assert_eq!(slow.await.unwrap(), value);
            }
        }));
        let delivered = async {
            world.run(2, [(); 500].map(|()| push_to(1, 5))).await;
            while world.stored(1).await.iter().filter(|number| **number == 5).count() < 500 {
                assert!(began.elapsed() < millis(100), "{value:?}");
                sleep(millis(10)).await;
            }
        };
        tokio::select! {
            biased;
            _ = load => unreachable!(),
            () = delivered => {}
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_turn_does_not_keep_the_lock_for_ever() {
    for (timeout, unlocked) in [(2, 2), (30, 5)] {
        let ((world, [teller, _], _), began) = (with_tellers().await, Instant::now());
        let (transaction, called) = (world.silo.transaction(&teller), teller.clone());
        let endless = begin(async move {
            let closure = async |tx: Tx| tx.call(called.add_after(secs(3600), 1)).await;
            transaction.timeout(secs(timeout)).run(closure).await
        });
        let endless = endless.await;
        assert_eq!((teller.add(0).await.unwrap(), began.elapsed()), (0, secs(unlocked)));
        assert!(!endless.await.unwrap().unwrap_err().may_have_run());
    }
}
