//! Clocks and dates.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actors_sim::prelude::*;
use tokio::time::{Instant, sleep};

use crate::{FOR_EVER, bank, failure_of, says, seconds};

#[derive(Actor, Grain)]
#[actor(on_block = fail, block_threshold = "10ms")]
struct Clock {
    #[state]
    rang: Stored<Option<SystemTime>>,
    spins: u64,
}

#[handlers]
impl Clock {
    fn now(&self, cx: &Context<Self>) -> SystemTime {
        cx.now()
    }

    async fn measure(&self, time: Duration) -> Duration {
        let began = Instant::now();
        sleep(time).await;
        began.elapsed()
    }

    async fn set(&self, time: Duration, cx: &Context<Self>) {
        cx.remind("alarm", Schedule::after(time)).await.unwrap();
    }

    #[on_reminder]
    fn ring(&mut self, _: &Reminder, cx: &Context<Self>) {
        *self.rang = Some(cx.now());
    }

    fn rang(&self) -> Option<SystemTime> {
        *self.rang
    }

    #[allow_blocking]
    fn block(&self) {
        std::thread::sleep(Duration::from_millis(200));
    }

    fn spin(&mut self, cx: &Context<Self>) -> u64 {
        self.spins += 1;
        cx.handle().spin().try_tell().unwrap();
        self.spins
    }
}

fn clocks<'a>() -> Sim<'a> {
    Sim::new().seeds(2).silos(3, |silo| silo.grain(|rang, _| Clock { rang, spins: 0 }))
}

#[test]
fn timers_are_exact_everywhere() {
    clocks().check(async |sim| {
        for _ in 0..30 {
            let (time, began) = (Duration::from_millis(sim.random(0..700)), Instant::now());
            let date = sim.now();
            sleep(time).await;
            assert_eq!((began.elapsed(), sim.now()), (time, date + time));
            assert_eq!(sim.grain::<Clock>("a").measure(time).await.unwrap(), time);
        }
    });
}

#[test]
fn under_skew_a_silos_timers_drift() {
    let mut lengths = Vec::new();
    clocks().seeds(4).faults(Faults::CLOCK_SKEW).check(async |sim| {
        let began = Instant::now();
        sim.grain::<Clock>("a").measure(seconds(20)).await.unwrap();
        lengths.push(began.elapsed().as_millis().abs_diff(20_000));
    });
    assert!((100..700).contains(lengths.iter().max().unwrap()), "{lengths:?}");
}

#[test]
fn a_silo_has_the_date_that_it_is_given() {
    clocks().check(async |sim| {
        let clock = sim.grain::<Clock>("a");
        let error = async |expected| clock.now().await.unwrap().duration_since(expected).unwrap();
        assert!(error(UNIX_EPOCH + seconds(1_735_689_600)).await < seconds(5));
        for date in [sim.now() + seconds(3600), sim.now() - seconds(3600), UNIX_EPOCH] {
            sim.set_date(sim.silo_of::<Clock>("a").unwrap(), date);
            assert!(error(date).await < seconds(1));
        }
        sim.heal().await;
        assert!(error(sim.now()).await < seconds(1));
    });
}

#[test]
fn skipping_reaches_a_reminder_that_is_a_month_away() {
    clocks().check(async |sim| {
        let (clock, day) = (sim.grain::<Clock>("a"), seconds(86_400));
        clock.set(day * 30).await.unwrap();
        for (days, has_rung) in [(29, false), (1, true)] {
            sim.skip(day * days);
            sim.heal().await;
            assert_eq!(clock.rang().await.unwrap().is_some(), has_rung);
        }
    });
}

#[test]
fn heal_waits_for_a_tick_that_a_fault_has_failed() {
    clocks().check(async |sim| {
        sim.grain::<Clock>("a").set(seconds(1)).await.unwrap();
        sim.refuse_next_commit();
        sleep(Duration::from_millis(1200)).await;
        says(&sim.history().join("\n"), "is refused");
        sim.heal().await;
        assert!(sim.grain::<Clock>("a").rang().await.unwrap().is_some());
    });
}

#[test]
fn the_watchdog_leaves_a_simulated_grain_alone() {
    clocks().seeds(1).check(async |sim| sim.grain::<Clock>("a").block().await.unwrap());
}

#[test]
fn a_grain_that_is_never_idle_does_not_stop_time() {
    clocks().seeds(1).check(async |sim| {
        let first = sim.grain::<Clock>("a").spin().await.unwrap();
        sleep(Duration::from_millis(50)).await;
        assert!(sim.grain::<Clock>("a").spin().await.unwrap() > first + 1000);
        sleep(seconds(10)).await;
        assert!(sim.grain::<Clock>("a").spin().await.unwrap() < 500_000);
    });
}

#[test]
fn a_test_that_hangs_fails_at_the_time_limit() {
    let report =
        failure_of(|| bank(1).time_limit(seconds(5)).check(async |_| sleep(FOR_EVER).await));
    says(&report, "the test has not ended after 5.000 s");
}
