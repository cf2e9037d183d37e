//! Transactions, with one fault at a chosen moment.

use std::time::Duration;

use actors_cluster::placement::PreferLocal;
use actors_sim::{Run, prelude::*};
use tokio::time::{Instant, sleep};

use crate::{Account, accounts, balance, bank, says, seconds};

/// Four silos. A grain starts on the one that first calls it.
fn local_bank<'a>() -> Sim<'a> {
    bank(3).silos(1, accounts).cluster(|cluster| cluster.placement(PreferLocal))
}

/// Has silo 0 move 5 cents from account 1 on silo 1 to account 2 on silo 2, with a `pause` between its calls. Neither
/// has a record. Returns half a second later.
async fn begin_transfer(
    sim: &Run,
    pause: Duration,
    commit_delay: Duration,
) -> impl Future<Output = Option<Result<(), AskError>>> + use<> {
    for silo in [1, 2] {
        let read = move |it: Silo| it.grain::<Account>(silo as u64).balance();
        sim.on_silo(silo, read).await.unwrap().unwrap();
    }
    // The test learns where they are, and so sends nothing by way of silo 0.
    assert_eq!(balances(sim).await, (0, 0));
    let run = sim.clone();
    let transfer = sim.on_silo(0, async move |silo| {
        let [from, to] = [1, 2].map(|key| silo.grain::<Account>(key));
        let moved = silo.transaction((&from, &to)).run(async |tx| {
            tx.call(to.deposit(5)).await?;
            sleep(pause).await;
            tx.call(from.deposit(-5)).await?;
            run.delay_next_commit(commit_delay);
            Ok(())
        });
        moved.await?
    });
    sleep(seconds(1) / 2).await;
    transfer
}

async fn balances(sim: &Run) -> (i64, i64) {
    tokio::join!(balance(sim, 1), balance(sim, 2))
}

/// What the store has, once any late commit has reached it.
async fn stored_at_last(sim: &Run) -> (i64, i64) {
    sleep(seconds(100)).await;
    let peek = async |silo: Silo| {
        let cents = async |key: u64| silo.peek::<Account>(key).await.unwrap().unwrap_or_default();
        (cents(1).await, cents(2).await)
    };
    sim.on_silo(3, peek).await.unwrap()
}

#[test]
fn the_grains_of_a_crashed_coordinator_unlock_after_5_s() {
    local_bank().check(async |sim| {
        let _lost = begin_transfer(&sim, seconds(1), Duration::ZERO).await;
        sim.crash(0);
        let began = Instant::now();
        assert_eq!(balances(&sim).await, (0, 0));
        assert!((seconds(4)..seconds(5)).contains(&began.elapsed()), "{:?}", began.elapsed());
    });
}

#[test]
fn a_silent_coordinators_commit_is_made_if_it_lands_before_they_unlock_and_otherwise_never() {
    for (delay, expected) in [(3, (-5, 5)), (8, (0, 0))] {
        local_bank().check(async |sim| {
            let _lost = begin_transfer(&sim, Duration::ZERO, seconds(delay)).await;
            sim.pause(0, seconds(1000));
            assert_eq!(balances(&sim).await, expected);
            assert_eq!(stored_at_last(&sim).await, expected);
        });
    }
}

#[test]
fn nor_does_it_land_behind_their_next_activations_on_other_silos() {
    local_bank().check(async |sim| {
        let _lost = begin_transfer(&sim, Duration::ZERO, seconds(80)).await;
        sim.pause(0, seconds(1000));
        (1..3).for_each(|silo| sim.crash(silo));
        sleep(seconds(40)).await;
        assert_eq!(balances(&sim).await, (0, 0));
        assert_eq!(stored_at_last(&sim).await, (0, 0));
        says(&sim.history().join("\n"), "silo 0  stale");
    });
}

#[test]
fn a_frozen_coordinator_finds_its_locks_gone_and_tries_again() {
    local_bank().check(async |sim| {
        let transfer = begin_transfer(&sim, seconds(1), Duration::ZERO).await;
        sim.pause(0, seconds(6));
        assert_eq!(sim.grain::<Account>(2).deposit(100).await.unwrap(), 100);
        transfer.await.unwrap().unwrap();
        assert_eq!(balances(&sim).await, (-5, 105));
    });
}

#[test]
fn a_step_reaches_a_leaving_silo_past_the_calls_that_wait_for_its_lock() {
    local_bank().check(async |sim| {
        let (transfer, began) =
            (begin_transfer(&sim, seconds(1), Duration::ZERO).await, Instant::now());
        let in_the_mailbox = sim.on_silo(0, |silo| silo.grain::<Account>(1).deposit(10));
        sleep(seconds(1) / 10).await;
        let left = sim.leave(1);
        sleep(seconds(1) / 10).await;
        let sent_back = sim.on_silo(0, |silo| silo.grain::<Account>(9).tell_transfer(1, 100));
        transfer.await.unwrap().unwrap();
        assert!(began.elapsed() < seconds(1), "{:?}", began.elapsed());
        assert_eq!(in_the_mailbox.await.unwrap().unwrap(), 5);
        sent_back.await.unwrap().unwrap().unwrap();
        left.await;
        assert_eq!(stored_at_last(&sim).await, (105, 5));
    });
}
