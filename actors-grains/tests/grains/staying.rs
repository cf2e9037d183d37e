//! What keeps a grain in memory: `keep_active`, and the futures that it has spawned.

use std::time::Duration;

use actors_grains::prelude::*;
use tokio::time::{Instant, sleep};

use crate::rig::*;

#[derive(Actor, Grain)]
#[grain(local, key = u32)]
struct Room(Log);

#[handlers]
impl Room {
    fn keep(&mut self, time: Duration, cx: &Context<Self>) {
        cx.keep_active(time);
    }

    fn work(&mut self, time: Duration, cx: &Context<Self>) -> Task {
        cx.spawn(sleep(time), |me, ()| me.note("done"))
    }

    fn note(&mut self, line: &'static str) {
        self.0.note(line);
    }

    fn close(&mut self, cx: &Context<Self>) {
        cx.stop();
    }
}

async fn start(max_active: usize) -> (Silo, Log) {
    let log = Log::default();
    let (builder, theirs) =
        (Silo::builder().idle_timeout(secs(16)).max_active(max_active), log.clone());
    (builder.grain(move |(), _| Room(theirs.clone())).start().await.unwrap(), log)
}

/// In whole seconds.
async fn time_until_empty(silo: &Silo) -> u64 {
    let began = Instant::now();
    while !silo.active::<Room>().is_empty() {
        sleep(millis(100)).await;
    }
    began.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn it_stays_for_the_time_that_it_named_last_and_never_less_than_the_idle_timeout() {
    let (silo, _) = start(10).await;
    let room = silo.grain::<Room>(0);
    for (times, expected) in [([1, 100], 100), ([u64::MAX, 50], 50), ([100, 0], 16)] {
        for time in times {
            room.keep(secs(time)).await.unwrap();
        }
        let time = time_until_empty(&silo).await;
        assert!((expected..=expected + 2).contains(&time), "{time} s for {times:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_or_a_shutdown_does_not_wait_and_the_next_activation_is_not_kept() {
    let (silo, log) = start(10).await;
    let room = silo.grain::<Room>(0);
    for call in [room.keep(Duration::MAX), room.close(), room.note("again")] {
        call.try_tell().unwrap();
    }
    assert!((16..=18).contains(&time_until_empty(&silo).await));
    room.keep(Duration::MAX).await.unwrap();
    room.work(secs(5)).await.unwrap();
    let began = Instant::now();
    silo.shutdown().await.unwrap();
    assert!(began.elapsed() < secs(1));
    assert_eq!(log.all(), ["again"]);
}

#[tokio::test(start_paused = true)]
async fn a_spawned_future_keeps_it_until_its_output_has_been_handled_or_it_is_cancelled() {
    let (silo, log) = start(10).await;
    let room = silo.grain::<Room>(0);
    room.work(secs(100)).await.unwrap();
    assert!((116..=118).contains(&time_until_empty(&silo).await));
    let task = room.work(secs(100)).await.unwrap();
    sleep(secs(50)).await;
    task.cancel();
    assert!(time_until_empty(&silo).await <= 2);
    assert_eq!(log.all(), ["done"]);
}

#[tokio::test(start_paused = true)]
async fn past_max_active_the_others_make_room_though_these_are_older() {
    let (silo, log) = start(3).await;
    silo.grain::<Room>(0).keep(secs(10)).await.unwrap();
    silo.grain::<Room>(1).work(secs(10)).await.unwrap();
    for key in 2..6 {
        silo.grain::<Room>(key).note("other").await.unwrap();
        sleep(secs(1)).await;
    }
    let mut active = silo.active::<Room>();
    active.sort_unstable();
    assert_eq!(active, [0, 1, 5]);
    time_until_empty(&silo).await;
    assert_eq!(log.count("done"), 1);
}
