//! Both sides of the limits on reminders.

use std::time::{SystemTime, UNIX_EPOCH};

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    time::{Instant, sleep},
};

use crate::{account::Bank, rig::*};

/// Reports when each tick begins. A tick fails if it is named so, and otherwise takes 10 s.
#[derive(Actor, Grain)]
#[grain(key = u32, local)]
struct Bell(UnboundedSender<Instant>);

#[handlers]
impl Bell {
    async fn set(
        &mut self,
        name: String,
        schedule: Schedule,
        cx: &Context<Self>,
    ) -> Result<SystemTime, AskError> {
        cx.remind(name, schedule).await?;
        Ok(cx.reminders().await?[0].due())
    }

    #[on_reminder]
    async fn ring(&mut self, reminder: &Reminder) -> Result<(), &'static str> {
        self.0.send(Instant::now()).unwrap();
        if reminder.name() == "fails" {
            return Err("not now");
        }
        sleep(secs(10)).await;
        Ok(())
    }
}

async fn bells() -> (Silo, UnboundedReceiver<Instant>) {
    let (rung, ticks) = mpsc::unbounded_channel();
    (Bank::with(|it| it.grain(move |(), _| Bell(rung.clone()))).await.silo, ticks)
}

#[tokio::test(start_paused = true)]
async fn a_name_has_256_bytes() {
    let (silo, _ticks) = bells().await;
    let set = |name| silo.grain::<Bell>(0).set(name, Schedule::after(secs(1)));
    set("é".repeat(128)).await.unwrap().unwrap();
    assert_eq!(failure(set("é".repeat(128) + "e").await.unwrap()), (ErrorKind::Unsupported, false));
}

#[tokio::test(start_paused = true)]
async fn no_due_time_is_later_than_the_start_of_the_year_10000() {
    let (silo, _ticks) = bells().await;
    let last = UNIX_EPOCH + secs(2_932_897 * 86_400);
    for time in [last - millis(1), last, last + millis(1)] {
        let due = silo.grain::<Bell>(0).set("a".into(), Schedule::at(time)).await.unwrap();
        assert_eq!(due.unwrap(), time.min(last));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tick_is_late_while_1024_are_under_way() {
    for count in [1024, 1025] {
        let (silo, ticks) = bells().await;
        let set = |key: usize| silo.grain::<Bell>(key as u32).set("a".into(), in_an_hour());
        join_all((0..count).map(set)).await.into_iter().for_each(|it| _ = it.unwrap().unwrap());
        for (time, begun) in [(3605, 1024), (10, count)] {
            sleep(secs(time)).await;
            assert_eq!(ticks.len(), begun);
        }
    }
}

fn in_an_hour() -> Schedule {
    Schedule::after(secs(3600))
}

#[tokio::test(start_paused = true)]
async fn the_pause_after_a_failed_tick_grows_from_1_second_to_30() {
    let (silo, mut ticks) = bells().await;
    silo.grain::<Bell>(0).set("fails".into(), in_an_hour()).await.unwrap().unwrap();
    let first = ticks.recv().await.unwrap();
    let mut last = first;
    while last - first < secs(200) {
        let expected = ((last - first) / 2).clamp(secs(1), secs(30));
        let pause = ticks.recv().await.unwrap() - last;
        // Reminders are kept to the millisecond, on a clock that is worked out from two others.
        assert!(pause.abs_diff(expected) < millis(100), "{pause:?} for {expected:?}");
        last += pause;
    }
}
