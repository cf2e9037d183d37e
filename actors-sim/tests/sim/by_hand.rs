//! The faults that a test causes itself.

use std::time::Duration;

use actors_cluster::ClusterStatus;
use actors_sim::{Run, prelude::*};
use tokio::time::{Instant, sleep};

use crate::{Account, FOR_EVER, balance, bank, seconds};

/// Gives the silo of account 1, which then has 5 cents.
async fn open(sim: &Run) -> usize {
    assert_eq!(sim.silo_of::<Account>(1), None);
    sim.grain::<Account>(1).deposit(5).await.unwrap();
    sim.silo_of::<Account>(1).unwrap()
}

async fn stored(sim: &Run, silo: usize) -> i64 {
    let peek = sim.on_silo(silo, async |silo| silo.peek::<Account>(1).await.unwrap());
    peek.await.unwrap().unwrap()
}

async fn is_ready(sim: &Run, silo: usize) -> Option<bool> {
    sim.on_silo(silo, async |silo| ClusterStatus::of(&silo).unwrap().is_ready()).await
}

#[test]
fn a_crashed_silo_stays_down_until_it_is_restarted() {
    bank(3).check(async |sim| {
        let silo = open(&sim).await;
        let waiting = sim.on_silo(silo, async |_| sleep(FOR_EVER).await);
        sim.crash(silo);
        assert_eq!(waiting.await, None);
        sleep(seconds(30)).await;
        assert_eq!((is_ready(&sim, silo).await, sim.silo_of::<Account>(1)), (None, None));
        assert_eq!(balance(&sim, 1).await, 5);
        sim.restart(silo);
        sleep(seconds(2)).await;
        assert_eq!(is_ready(&sim, silo).await, Some(true));
    });
}

#[test]
fn a_crash_runs_no_stop_hook_and_a_leave_does() {
    #[derive(Actor, Grain)]
    #[grain(key = u64)]
    struct Polite(#[state] Stored<u32>);

    #[handlers]
    impl Polite {
        fn stops(&self) -> u32 {
            *self.0
        }

        #[on_stop]
        fn count(&mut self) {
            *self.0 += 1;
        }
    }

    Sim::new().seeds(3).silos(3, |silo| silo.grain(|stops, _| Polite(stops))).check(async |sim| {
        let (grain, host) = (sim.grain::<Polite>(1), || sim.silo_of::<Polite>(1).unwrap());
        grain.stops().await.unwrap();
        sim.crash(host());
        sim.heal().await;
        assert_eq!(grain.stops().await.unwrap(), 0);
        let began = Instant::now();
        sim.leave(host()).await;
        assert_eq!(grain.stops().await.unwrap(), 1);
        assert!(began.elapsed() < seconds(2), "nobody waits for an eviction");
        sim.passivate(host());
        sleep(seconds(1)).await;
        assert_eq!(sim.silo_of::<Polite>(1), None);
        assert_eq!(grain.stops().await.unwrap(), 2);
    });
}

#[test]
fn a_paused_silo_answers_late() {
    bank(3).check(async |sim| {
        let (silo, began) = (open(&sim).await, Instant::now());
        sim.pause(silo, seconds(3));
        assert_eq!(balance(&sim, 1).await, 5);
        assert!((seconds(3)..seconds(4)).contains(&began.elapsed()));
    });
}

#[test]
fn a_silo_that_was_paused_or_isolated_for_long_serves_no_stale_read() {
    bank(4).check(async |sim| {
        let silo = open(&sim).await;
        let read = sim.on_silo(silo, async |silo| {
            sleep(seconds(25)).await;
            silo.grain::<Account>(1).balance().await
        });
        sleep(Duration::from_millis(100)).await;
        match sim.seed() % 2 {
            0 => sim.pause(silo, seconds(30)),
            _ => sim.isolate(silo, seconds(30)),
        }
        sleep(seconds(15)).await;
        assert_eq!(sim.grain::<Account>(1).deposit(1).await.unwrap(), 6);
        assert_ne!(read.await.unwrap().ok(), Some(5));
    });
}

#[test]
fn a_partition_holds_up_calls_between_silos_and_not_the_tests() {
    bank(3).check(async |sim| {
        let (silo, began) = (open(&sim).await, Instant::now());
        sim.partition([silo], seconds(3));
        assert_eq!(balance(&sim, 1).await, 5);
        assert!(began.elapsed() < seconds(1));
        let read =
            sim.on_silo((silo + 1) % 3, async |silo| silo.grain::<Account>(1).balance().await);
        assert_eq!(read.await.unwrap().unwrap(), 5);
        assert!(began.elapsed() >= seconds(3));
    });
}

#[test]
fn the_next_commits_meet_their_fates_in_order() {
    bank(3).check(async |sim| {
        let (silo, account) = (open(&sim).await, sim.grain::<Account>(1));
        sim.refuse_next_commit();
        sim.lose_next_commit_reply();
        sim.delay_next_commit(seconds(5));
        for cents in [5, 6] {
            assert_eq!(account.deposit(1).await.unwrap_err().kind(), ErrorKind::Storage);
            assert_eq!(stored(&sim, silo).await, cents);
        }
        let began = Instant::now();
        assert_eq!(account.deposit(1).await.unwrap(), 7);
        assert!((seconds(5)..seconds(6)).contains(&began.elapsed()));
    });
}

#[test]
fn a_commit_may_outlive_its_silo() {
    let mut balances = Vec::new();
    bank(8).check(async |sim| {
        let silo = open(&sim).await;
        sim.delay_next_commit(seconds(2));
        sim.grain::<Account>(1).deposit(1).tell().await.unwrap();
        sleep(seconds(1)).await;
        sim.crash(silo);
        sim.heal().await;
        balances.push(balance(&sim, 1).await);
    });
    assert!(balances.contains(&5) && balances.contains(&6), "{balances:?}");
}

#[test]
fn nothing_is_committed_during_an_outage_of_the_store() {
    bank(4).check(async |sim| {
        let (_, began) = (open(&sim).await, Instant::now());
        sim.store_outage(seconds(5));
        while sim.grain::<Account>(1).deposit(1).await.is_err() {}
        assert!(began.elapsed() >= seconds(5));
        assert_eq!(balance(&sim, 1).await, 6);
    });
}

#[test]
fn a_value_larger_than_the_networks_window_arrives_whole() {
    #[derive(Actor, Grain)]
    struct Echo;

    #[handlers]
    impl Echo {
        fn echo(&self, text: String) -> String {
            text
        }
    }

    Sim::new().seeds(1).silos(1, |silo| silo.grain(|(), _| Echo)).check(async |sim| {
        let text = String::from_iter((0..400_000).map(|number| number.to_string()));
        assert!(sim.grain::<Echo>("a").echo(text.clone()).await.unwrap() == text);
    });
}

#[test]
fn chance_does_not_restart_a_silo_that_the_test_has_ended() {
    bank(6).faults(Faults::CRASH | Faults::LEAVE).check(async |sim| {
        while is_ready(&sim, 0).await.is_some() && sim.seed() % 2 == 0 {
            _ = sim.grain::<Account>(1).deposit(1).await;
        }
        let earlier = sim.history().len();
        drop(sim.leave(0));
        sleep(seconds(60)).await;
        assert!(
            !sim.history()[earlier..].iter().any(|line| line.contains("silo 0          starts"))
        );
    });
}
