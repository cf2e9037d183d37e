//! Reminders.

mod backlogs;
mod reports;
mod resetting;

use std::time::{Duration, SystemTime};

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use crate::rig::*;

/// A reminder's name says what its tick does. Checkpoints are the harder case for ticks.
#[derive(Actor, Grain)]
#[grain(durability = checkpoint, checkpoint_interval = "1h")]
struct Alarm(#[state] Stored<i64>, Log);

#[handlers]
impl Alarm {
    async fn set(&mut self, name: &str, when: When, cx: &Context<Self>) -> Result<(), AskError> {
        let schedule = match when {
            When::After(seconds) => Schedule::after(secs(seconds)),
            When::At(time) => Schedule::at(time),
            When::Every(seconds) => Schedule::every(secs(seconds)),
        };
        cx.remind(name, schedule).await
    }

    async fn cancel(&mut self, name: &str, after: Duration, cx: &Context<Self>) -> bool {
        sleep(after).await;
        cx.cancel_reminder(name).await.unwrap()
    }

    async fn list(&mut self, cx: &Context<Self>) -> Vec<String> {
        cx.reminders().await.unwrap().iter().map(|it| it.name().to_owned()).collect()
    }

    #[on_reminder]
    async fn due(&mut self, reminder: &Reminder, cx: &Context<Self>) -> Result<(), String> {
        let name = reminder.name();
        self.1.note(name);
        *self.0 += 1;
        match (name, self.1.count(name)) {
            ("fails", ..3) => return Err("not now".into()),
            ("panics", ..3) => blow_up(),
            ("again", ..3) => cx.remind(name, Schedule::after(secs(1))).await.unwrap(),
            ("slow", _) => sleep(secs(1)).await,
            _ => {}
        }
        Ok(())
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
enum When {
    After(u64),
    At(SystemTime),
    Every(u64),
}

async fn start(store: &Rig, log: &Log) -> Silo {
    let log = log.clone();
    let builder = Silo::builder().store(store.clone());
    builder.grain(move |state, _| Alarm(state, log.clone())).start().await.unwrap()
}

async fn alarm(name: &str, when: When) -> (Silo, Rig, Log, AlarmHandle) {
    let (store, log) = Default::default();
    let silo = start(&store, &log).await;
    let alarm = silo.grain::<Alarm>("a");
    alarm.set(name, when).await.unwrap().unwrap();
    (silo, store, log, alarm)
}

#[tokio::test(start_paused = true)]
async fn a_name_is_replaced_or_removed_and_never_doubled() {
    let (_silo, _, log, alarm) = alarm("a", When::Every(3)).await;
    for name in ["b", "c", "d", "e", "a"] {
        alarm.set(name, When::Every(10)).await.unwrap().unwrap();
    }
    assert!(alarm.cancel("c", secs(0)).await.unwrap());
    assert!(!alarm.cancel("c", secs(0)).await.unwrap());
    assert_eq!(alarm.list().await.unwrap(), ["a", "b", "d", "e"]);
    sleep(secs(55)).await;
    assert_eq!((log.count("a"), log.count("c")), (5, 0));
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_does_not_bring_a_cancelled_reminder_back() {
    for op in [Op::NextReminders, Op::Reminders] {
        let (_silo, store, log, alarm) = alarm("a", When::Every(5)).await;
        sleep(secs(4)).await;
        store.next(op, Mishap::Delay(secs(3)));
        let reads = store.calls(op);
        sleep(secs(2)).await;
        assert_eq!(store.calls(op), reads + 1);
        assert!(alarm.cancel("a", secs(0)).await.unwrap());
        sleep(secs(30)).await;
        assert_eq!(log.count("a"), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_is_queued_behind_its_cancellation_is_skipped() {
    let (_silo, _, log, alarm) = alarm("a", When::Every(5)).await;
    assert!(alarm.cancel("a", secs(7)).await.unwrap());
    sleep(secs(30)).await;
    assert_eq!(log.count("a"), 0);
}

#[tokio::test(start_paused = true)]
async fn ticks_that_were_missed_collapse_and_the_rhythm_stays() {
    let began = Instant::now();
    let (silo, store, log, _) = alarm("a", When::Every(60)).await;
    sleep_until(began + secs(70)).await;
    silo.shutdown().await.unwrap();
    sleep_until(began + secs(250)).await;
    let _silo = start(&store, &log).await;
    for (time, ticks) in [(251_000, 2), (299_990, 2), (300_020, 3)] {
        sleep_until(began + millis(time)).await;
        assert_eq!(log.count("a"), ticks);
    }
}

#[tokio::test(start_paused = true)]
async fn a_distant_reminder_activates_its_grain_once_and_not_early() {
    const WAIT: u64 = 400 * 86_400;
    let (silo, _, log, alarm) = alarm("a", When::After(WAIT)).await;
    sleep(secs(WAIT) - millis(10)).await;
    assert_eq!((log.count("a"), silo.active::<Alarm>().len()), (0, 0));
    sleep(millis(30)).await;
    assert_eq!(log.count("a"), 1);
    sleep(secs(86_400)).await;
    assert_eq!((log.count("a"), alarm.list().await.unwrap().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_time_in_the_past_fires_now_and_an_endless_delay_never() {
    let (_silo, _, log, alarm) = alarm("past", When::At(SystemTime::UNIX_EPOCH)).await;
    alarm.set("never", When::After(u64::MAX)).await.unwrap().unwrap();
    sleep(secs(1)).await;
    assert_eq!(log.all(), ["past"]);
    assert_eq!(alarm.list().await.unwrap(), ["never"]);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_moves_on_only_once_its_turn_is_committed() {
    let (_silo, store, log, alarm) = alarm("a", When::After(1)).await;
    store.hold(Op::Write);
    store.next(Op::Write, Mishap::Fail);
    sleep(secs(5)).await;
    assert_eq!((log.count("a"), alarm.list().await.unwrap().len()), (1, 1));
    store.release(Op::Write);
    sleep(secs(10)).await;
    assert_eq!((log.count("a"), alarm.list().await.unwrap().len()), (2, 0));
    assert_eq!(store.number("Alarm", "a").await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_fails_or_panics_is_tried_again_after_a_pause() {
    for (name, kept) in [("fails", 3), ("panics", 1)] {
        let (_silo, store, log, _alarm) = alarm(name, When::After(1)).await;
        sleep(millis(1900)).await;
        assert_eq!(log.count(name), 1);
        sleep(secs(60)).await;
        assert_eq!((log.count(name), store.number("Alarm", "a").await), (3, Some(kept)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_can_set_its_own_reminder_again() {
    let (_silo, _, log, _alarm) = alarm("again", When::After(1)).await;
    sleep(secs(60)).await;
    assert_eq!(log.count("again"), 3);
}

#[tokio::test(start_paused = true)]
async fn a_failing_store_delays_a_tick_but_does_not_lose_it() {
    for (op, ticks) in [(Op::NextReminders, 1), (Op::Reminders, 1), (Op::ChangeReminders, 2)] {
        let (_silo, store, log, alarm) = alarm("a", When::After(1)).await;
        settle().await;
        store.next(op, Mishap::Fail);
        sleep(secs(10)).await;
        assert_eq!((log.count("a"), alarm.list().await.unwrap().len()), (ticks, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reminder_that_cannot_be_stored_says_why() {
    let (_silo, store, _, alarm) = alarm(&"n".repeat(256), When::After(9)).await;
    let long = alarm.set(&"n".repeat(257), When::After(9)).await.unwrap();
    assert_says(long.unwrap_err(), "at most 256 bytes");
    store.next(Op::ChangeReminders, Mishap::Fail);
    assert_eq!(failure(alarm.set("b", When::After(9)).await.unwrap()).0, ErrorKind::Storage);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_finishes_the_tick_under_way() {
    let (silo, store, log, _) = alarm("slow", When::After(1)).await;
    sleep(millis(1500)).await;
    silo.shutdown().await.unwrap();
    let _silo = start(&store, &log).await;
    sleep(secs(60)).await;
    assert_eq!((log.count("slow"), store.number("Alarm", "a").await), (1, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_a_shutdown_refused_fires_as_the_next_silo_starts() {
    let (silo, store, log, _) = alarm("a", When::After(1)).await;
    store.next(Op::Reminders, Mishap::Delay(secs(5)));
    sleep(secs(2)).await;
    silo.shutdown().await.unwrap();
    assert_eq!(log.count("a"), 0);
    let _silo = start(&store, &log).await;
    sleep(millis(100)).await;
    assert_eq!(log.count("a"), 1);
}

#[tokio::test(start_paused = true)]
async fn thousands_of_overdue_reminders_each_fire_once_at_a_pace() {
    let (store, log) = Default::default();
    let silo = start(&store, &log).await;
    let set = |n: u32| silo.grain::<Alarm>(n.to_string()).set("slow", When::After(60));
    join_all((0..3000).map(set)).await.into_iter().for_each(|set| set.unwrap().unwrap());
    silo.shutdown().await.unwrap();
    sleep(secs(3600)).await;
    let _silo = start(&store, &log).await;
    sleep(millis(900)).await;
    assert!((1..=1024).contains(&log.count("slow")));
    sleep(secs(60)).await;
    assert_eq!(log.count("slow"), 3000);
}
