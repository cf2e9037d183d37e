//! Both sides of the limits on one actor's settings, turns and log.

use std::{panic::catch_unwind, time::Duration};

use actors_core::prelude::*;
use tokio::time::{sleep, timeout};

use crate::support::{
    capture::{events, traced},
    *,
};

#[test]
fn a_setting_is_taken_up_to_its_bounds() {
    for (capacity, fits) in [(0, false), (1, true), (1_000_000_000, true), (1_000_000_001, false)] {
        assert_eq!(catch_unwind(|| drop(Options::new().mailbox(capacity))).is_ok(), fits);
    }
    for (threshold, fits) in [(Duration::from_micros(999), false), (ms(1), true)] {
        assert_eq!(catch_unwind(|| drop(Options::new().block_threshold(threshold))).is_ok(), fits);
    }
}

#[derive(Actor)]
struct Sleeper(Gate);

#[handlers]
impl Sleeper {
    fn wake_after(&mut self, delay: Duration, cx: &Context<Self>) {
        cx.after(delay, |me| me.wake());
    }

    fn wake(&mut self) {
        self.0.cancel();
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_or_a_delay_ends_only_if_it_is_under_100_years() {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    for (time, ends) in [(CENTURY - ms(1), true), (CENTURY, false)] {
        let ((busy, _, _gate), woken) = (full().await, Gate::new());
        let sleeper = Sleeper(woken.clone()).spawn();
        sleeper.wake_after(time).await.unwrap();
        let outcome = timeout(CENTURY * 2, busy.push(1).timeout(time)).await;
        assert_eq!(outcome.ok().map(|it| fault(it).0), ends.then_some(ErrorKind::Timeout));
        assert_eq!(woken.is_cancelled(), ends);
    }
}

#[tokio::test(start_paused = true)]
async fn another_task_runs_after_32_turns_in_a_row() {
    for backlog in [32, 33] {
        let (actor, log) = recorder(Options::new());
        (0..backlog).for_each(|n| actor.push(n).try_tell().unwrap());
        let neighbour = tokio::spawn(async move { log.all().len() });
        assert_eq!(neighbour.await.unwrap(), 32);
        actor.stop().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_eleventh_dead_letter_is_logged_only_in_the_next_second() {
    let (actor, _, _gate) = stuck(traced().mailbox(1).overflow(Overflow::DropNewest)).await;
    actor.push(0).try_tell().unwrap();
    for (pause, letters, logged) in [(0, 10, 10), (999, 1, 10), (1, 1, 11)] {
        sleep(ms(pause)).await;
        (0..letters).for_each(|n| actor.push(n).try_tell().unwrap());
        assert_eq!(events(&actor, "dead letter").len(), logged);
    }
    assert_eq!(counts(&actor).2, 12);
}
