//! What `heal` waits for, and what it does if that never comes.

use std::time::Duration;

use actors_sim::prelude::*;
use tokio::time::{Instant, sleep};

use crate::{Account, FOR_EVER, balance, bank, failure_of, says, seconds};

#[test]
fn it_ends_every_fault_and_delivers_what_waits() {
    bank(3).check(async |sim| {
        sim.grain::<Account>(1).transfer(2, 7).await.unwrap();
        sim.crash(0);
        sim.pause(1, FOR_EVER);
        sim.isolate(2, FOR_EVER);
        sim.store_outage(FOR_EVER);
        sim.membership_outage(FOR_EVER);
        sim.refuse_next_commit();
        sleep(seconds(60)).await;
        sim.heal().await;
        assert_eq!(sim.grain::<Account>(2).deposit(1).await.unwrap(), 8);
    });
}

#[test]
fn it_ends_the_delay_of_a_commit() {
    bank(1).check(async |sim| {
        sim.delay_next_commit(FOR_EVER);
        sim.grain::<Account>(1).deposit(1).tell().await.unwrap();
        sleep(seconds(1)).await;
        sim.heal().await;
        assert_eq!(balance(&sim, 1).await, 1);
    });
}

#[test]
fn it_restarts_a_silo_that_is_still_leaving() {
    bank(3).check(async |sim| {
        drop(sim.leave(0));
        sim.heal().await;
        assert_eq!(
            sim.on_silo(0, async |silo| silo.grain::<Account>(1).balance().await.ok()).await,
            Some(Some(0))
        );
    });
}

#[test]
fn faults_can_wait_for_the_setup() {
    bank(5).faults(Faults::all()).check(async |sim| {
        let faults = || sim.history().iter().filter(|line| line.contains("FAULT")).count();
        sim.stop_faults();
        for key in 0..100 {
            sim.grain::<Account>(key).deposit(100).await.unwrap();
        }
        assert_eq!(faults(), 0);
        sim.start_faults();
        while faults() == 0 {
            _ = sim.grain::<Account>(0).deposit(1).await;
        }
    });
}

#[test]
fn a_message_that_always_fails_is_named() {
    let report = failure_of(|| {
        bank(1).allow_panics().check(async |sim| {
            sim.grain::<Account>(1).transfer(2, 13).await.unwrap();
            sim.heal().await;
        });
    });
    says(&report, "after 600s without faults, account \"2\" still has messages");
}

#[derive(Actor, Grain)]
struct Sleeper;

#[handlers]
impl Sleeper {
    fn delegate(&self, time: u64) {
        Helper.spawn().nap(time).try_tell().unwrap();
    }

    async fn nap(&self, time: u64) {
        sleep(seconds(time)).await;
    }
}

#[test]
fn it_gives_a_turn_a_minute() {
    Sim::new().seeds(1).silos(2, |silo| silo.grain(|(), _| Sleeper)).check(async |sim| {
        for (time, waited) in [(20, 20), (1000, 60)] {
            let began = Instant::now();
            sim.grain::<Sleeper>("a").nap(time).tell().await.unwrap();
            sim.heal().await;
            assert_eq!(began.elapsed().as_secs(), waited);
        }
        says(sim.history().last().unwrap(), "but still has work in Sleeper \"a\"");
    });
}

#[derive(Actor)]
struct Helper;

#[handlers]
impl Helper {
    async fn nap(&self, time: u64) {
        sleep(seconds(time)).await;
    }
}

#[test]
fn it_waits_for_a_plain_actor_too() {
    Sim::new().seeds(1).silos(2, |silo| silo.grain(|(), _| Sleeper)).check(async |sim| {
        let began = Instant::now();
        sim.grain::<Sleeper>("a").delegate(20).await.unwrap();
        sim.heal().await;
        assert_eq!(began.elapsed().as_secs(), 20);
    });
}

#[test]
fn a_grain_that_a_paused_silo_loads_late_still_takes_a_write() {
    let mut late_loads = 0;
    bank(24).check(async |sim| {
        let account = sim.grain::<Account>(1);
        account.deposit(1).await.unwrap();
        let silo = sim.silo_of::<Account>(1).unwrap();
        // Its load then waits behind that of another grain, which the store holds up.
        sim.store_outage(Duration::from_millis(100));
        drop(sim.on_silo(silo, async |silo| {
            for key in 1..20 {
                drop(silo.grain::<Account>(key).balance().try_tell());
            }
            sleep(Duration::from_millis(50)).await;
            drop(silo.grain::<Account>(1).kill());
            silo.grain::<Account>(1).balance().await
        }));
        sleep(Duration::from_millis(90)).await;
        sim.pause(silo, FOR_EVER);
        sleep(seconds(15)).await;
        account.deposit(1).await.unwrap();
        let earlier = sim.history().len();
        sim.heal().await;
        let is_late_load =
            |line: &String| line.contains(&format!("silo {silo}  load    account \"1\""));
        late_loads += usize::from(sim.history()[earlier..].iter().any(is_late_load));
        assert_eq!(account.deposit(1).await.unwrap(), 3);
    });
    assert!(late_loads > 0);
}
