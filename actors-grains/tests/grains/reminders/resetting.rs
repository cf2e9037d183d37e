//! Setting a schedule that the reminder has already.

use std::time::{Duration, SystemTime};

use actors_grains::prelude::*;
use tokio::time::{Instant, sleep, sleep_until};

use crate::rig::*;

const HOUR: Duration = Duration::from_secs(3600);

/// Sets its schedule in each of the places that its key names.
#[derive(Actor, Grain)]
#[grain(local)]
struct Clock(Schedule, Log);

impl Clock {
    async fn set_in(&self, place: &str, cx: &Context<Self>) {
        if cx.key().contains(place) {
            cx.remind("a", self.0).await.unwrap();
        }
    }
}

#[handlers]
impl Clock {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) {
        self.set_in("start", cx).await;
    }

    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) {
        self.set_in("stop", cx).await;
    }

    #[on_reminder]
    async fn due(&mut self, cx: &Context<Self>) {
        self.1.note("tick");
        if cx.key().contains("panic") && self.1.count("tick") == 1 {
            blow_up();
        }
        self.set_in("tick", cx).await;
    }

    async fn set(&mut self, schedule: Schedule, after: Duration, cx: &Context<Self>) {
        sleep(after).await;
        cx.remind("a", schedule).await.unwrap();
    }
}

async fn start(store: &Rig, log: &Log, schedule: Schedule) -> Silo {
    let (log, builder) = (log.clone(), Silo::builder().store(store.clone()));
    builder.grain(move |(), _| Clock(schedule, log.clone())).start().await.unwrap()
}

async fn clock(key: &str, schedule: Schedule) -> (Silo, Rig, Log, ClockHandle) {
    let (store, log) = Default::default();
    let silo = start(&store, &log, schedule).await;
    let clock = silo.grain::<Clock>(key);
    clock.set(schedule, secs(0)).await.unwrap();
    (silo, store, log, clock)
}

#[tokio::test(start_paused = true)]
async fn a_period_that_hooks_set_again_ticks_every_time() {
    for key in ["start", "stop", "tick", "start stop tick"] {
        let (_silo, _, log, _) = clock(key, Schedule::every(HOUR)).await;
        sleep(HOUR * 24 + secs(1)).await;
        assert_eq!(log.count("tick"), 24, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_period_that_a_handler_keeps_setting_ticks_and_is_not_written() {
    let every = Schedule::every(secs(60));
    let (_silo, store, log, clock) = clock("", every).await;
    for _ in 0..87 {
        clock.set(every, secs(7)).await.unwrap();
    }
    assert_eq!((log.count("tick"), store.calls(Op::ChangeReminders)), (10, 11));
}

#[tokio::test(start_paused = true)]
async fn a_period_keeps_its_times_across_restarts() {
    let (began, every) = (Instant::now(), Schedule::every(HOUR));
    let (mut silo, store, log, _) = clock("start", every).await;
    for restart in 1..=13 {
        sleep_until(began + secs(25 * 60) * restart).await;
        silo.shutdown().await.unwrap();
        silo = start(&store, &log, every).await;
        silo.grain::<Clock>("start").started().await.unwrap();
    }
    assert_eq!(log.count("tick"), 5);
}

#[tokio::test(start_paused = true)]
async fn a_delay_that_the_start_hook_sets_follows_the_tick_that_woke_the_grain() {
    for (key, ticks) in [("start", 24), ("start tick", 24), ("start panic", 25)] {
        let (_silo, _, log, _) = clock(key, Schedule::after(HOUR)).await;
        sleep(HOUR * 24 + secs(60)).await;
        assert_eq!(log.count("tick"), ticks, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_that_the_start_hook_sets_again_ticks_once() {
    let (_silo, _, log, _) = clock("start", Schedule::at(SystemTime::now() + HOUR)).await;
    sleep(HOUR * 3).await;
    assert_eq!(log.count("tick"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_tick_keeps_its_place_behind_handlers_that_set_its_time_again() {
    let at = Schedule::at(SystemTime::now() + secs(5));
    let (_silo, _, log, clock) = clock("", at).await;
    clock.set(at, secs(10)).tell().await.unwrap();
    sleep(secs(6)).await;
    clock.set(Schedule::after(HOUR), secs(10)).tell().await.unwrap();
    sleep(secs(60)).await;
    assert_eq!(log.count("tick"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_time_that_is_set_again_after_its_tick_has_run_ticks_again() {
    let at = Schedule::at(SystemTime::UNIX_EPOCH);
    let (_silo, _, log, clock) = clock("", Schedule::after(HOUR)).await;
    // The last call is queued behind the tick, and runs before that is recorded.
    clock.set(at, secs(0)).tell().await.unwrap();
    clock.set(at, secs(5)).tell().await.unwrap();
    sleep(secs(1)).await;
    clock.set(at, secs(0)).tell().await.unwrap();
    sleep(secs(60)).await;
    assert_eq!(log.count("tick"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_handler_postpones_a_queued_tick_with_a_delay_or_another_period() {
    let (after, every) = (Schedule::after(secs(5)), Schedule::every(secs(4)));
    for (old, new) in [(after, after), (every, Schedule::every(secs(5)))] {
        let (_silo, _, log, clock) = clock("", old).await;
        clock.set(new, secs(7)).await.unwrap();
        sleep(secs(4)).await;
        assert_eq!(log.count("tick"), 0);
        sleep(secs(2)).await;
        assert_eq!(log.count("tick"), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_delay_counts_once_though_hooks_set_it_again() {
    for key in ["", "start stop tick"] {
        let (_silo, _, log, _) = clock(key, Schedule::after(secs(5)).then_every(HOUR)).await;
        for (time, ticks) in
            [(secs(4), 0), (secs(2), 1), (HOUR - secs(2), 1), (secs(2), 2), (HOUR * 3, 5)]
        {
            sleep(time).await;
            assert_eq!(log.count("tick"), ticks, "{key}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_time_replaces_the_same_period_only_if_it_gives_other_ticks() {
    let first = SystemTime::now() + HOUR;
    let daily_from = |time| Schedule::at(time).then_every(HOUR * 24);
    let (_silo, store, log, clock) = clock("", daily_from(first)).await;
    for same in [first, first - HOUR * 24] {
        clock.set(daily_from(same), secs(0)).await.unwrap();
    }
    assert_eq!(store.calls(Op::ChangeReminders), 1);
    for other in [first + HOUR * 48, first, first + HOUR] {
        clock.set(daily_from(other), secs(0)).await.unwrap();
    }
    assert_eq!(store.calls(Op::ChangeReminders), 4);
    for (time, ticks) in [(HOUR * 3 / 2, 0), (HOUR, 1), (HOUR * 23, 1), (HOUR, 2)] {
        sleep(time).await;
        assert_eq!(log.count("tick"), ticks);
    }
}

#[tokio::test(start_paused = true)]
async fn setting_the_time_after_a_tick_that_is_due_does_not_lose_that_tick() {
    let first = SystemTime::now() + HOUR;
    let (silo, store, log, _) = clock("start", Schedule::at(first).then_every(HOUR * 24)).await;
    silo.shutdown().await.unwrap();
    sleep(HOUR * 2).await;
    let _silo = start(&store, &log, Schedule::at(first + HOUR * 24).then_every(HOUR * 24)).await;
    sleep(secs(60)).await;
    assert_eq!(log.count("tick"), 1);
}
