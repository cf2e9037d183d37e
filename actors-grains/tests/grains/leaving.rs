//! Stops, passivations and shutdowns of grains that keep making work for themselves.

use std::time::Duration;

use actors_grains::prelude::*;
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout};

use crate::rig::*;

#[derive(Actor, Grain)]
#[grain(name = "busy", idle_timeout = "2m")]
struct Busy {
    #[state]
    count: Stored<i64>,
    log: Log,
    /// Whom `#[on_stop]` calls.
    heir: Option<String>,
}

#[handlers]
impl Busy {
    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) {
        self.log.note("stopping");
        sleep(millis(100)).await;
        if let Some(heir) = self.heir.take() {
            let _cut_off = cx.grain::<Self>(heir).bequeath(cx.key().clone()).await;
        }
        self.log.note("stop");
    }

    fn add(&mut self, amount: i64) {
        *self.count += amount;
    }

    fn bequeath(&mut self, heir: String) {
        self.heir = Some(heir);
    }

    async fn step(&mut self, left: u32, takes: Duration, cx: &Context<Self>) {
        sleep(takes).await;
        self.add(1);
        if left > 1 && cx.handle().step(left - 1, takes).tell().await.is_err() {
            self.log.note("cut off");
        }
    }

    async fn pass_on(&mut self, to: String, takes: Duration, cx: &Context<Self>) {
        sleep(takes).await;
        cx.grain::<Self>(to).step(3, millis(1)).tell().await.unwrap();
    }

    fn read(&mut self, items: usize, takes: Duration, cx: &Context<Self>) {
        cx.attach(stream::repeat(()).take(items), move |me, _| me.step(1, takes));
    }

    fn start_timers(&mut self, interleaved: bool, cx: &Context<Self>) {
        for period in [5, 7] {
            cx.every(secs(period), move |me| if interleaved { me.look() } else { me.work() });
        }
    }

    #[reentrant]
    async fn work(this: &This<Self>) {
        let log = this.with(|me| me.log.clone()).await;
        log.note("begun");
        sleep(secs(6)).await;
        log.note("ended");
    }

    #[interleave]
    async fn look(&self) {
        self.log.note("begun");
        sleep(secs(6)).await;
        self.log.note("ended");
    }
}

async fn open() -> (Silo, BusyHandle, Rig, Log) {
    let (store, log) = (Rig::default(), Log::default());
    let kept = log.clone();
    let factory = move |count, _: &_| Busy { count, log: kept.clone(), heir: None };
    let silo = Silo::builder().store(store.clone()).grain::<Busy>(factory).start().await.unwrap();
    let busy = silo.grain::<Busy>("a");
    (silo, busy, store, log)
}

#[track_caller]
fn assert_left_whole(log: &Log) {
    assert!(log.count("begun") > 0);
    assert_eq!((log.count("begun"), log.count("stop")), (log.count("ended"), 1));
}

#[tokio::test(start_paused = true)]
async fn a_streams_items_keep_a_grain_active_however_long_each_takes() {
    for (items, takes) in [(600, 1), (3, 200)] {
        let (silo, busy, store, log) = open().await;
        busy.read(items, secs(takes)).await.unwrap();
        sleep(secs(1000)).await;
        assert_eq!(store.number("busy", "a").await, Some(items as i64 + 1));
        assert_eq!((silo.active::<Busy>().len(), log.count("stop")), (0, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_a_passivation_is_for_the_mail_before_it() {
    for is_idle in [true, false] {
        let (silo, busy, _, log) = open().await;
        busy.add(1).await.unwrap();
        (!is_idle).then(|| drop(busy.stop()));
        while log.count("stopping") == 0 {
            sleep(millis(10)).await;
        }
        busy.add(10).tell().await.unwrap();
        busy.stop().await;
        assert_eq!(silo.peek::<Busy>("a").await.unwrap(), Some(11));
        assert_eq!((silo.active::<Busy>().len(), log.count("stop")), (0, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn each_of_several_stops_waits_for_its_own_mail() {
    let (silo, busy, ..) = open().await;
    let stops = [1, 2, 3].map(|count| {
        busy.step(1, secs(1)).try_tell().unwrap();
        (count, busy.stop())
    });
    drop(busy.kill());
    for (count, stop) in stops {
        stop.await;
        assert_eq!(silo.peek::<Busy>("a").await.unwrap(), Some(count));
    }
    assert!(silo.active::<Busy>().is_empty());
}

#[tokio::test(start_paused = true)]
async fn timers_whose_ticks_overlap_put_off_no_passivation_stop_or_shutdown() {
    for (way, interleaved) in (0..3).flat_map(|way| [(way, false), (way, true)]) {
        let (silo, busy, _, log) = open().await;
        busy.start_timers(interleaved).await.unwrap();
        sleep(secs(20)).await;
        match way {
            0 => sleep(secs(125)).await,
            1 => timeout(secs(7), busy.stop()).await.unwrap(),
            _ => timeout(secs(13), silo.shutdown()).await.unwrap().unwrap(),
        }
        assert_left_whole(&log);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_reentrant_calls_does_not_put_off_a_stop() {
    let (_silo, busy, _, log) = open().await;
    let caller = busy.clone();
    let calls = tokio::spawn(async move {
        for _ in 0..60 {
            caller.work().tell().await.unwrap();
            sleep(secs(1)).await;
        }
    });
    sleep(secs(10)).await;
    timeout(secs(7), busy.stop()).await.unwrap();
    calls.await.unwrap();
    sleep(secs(7)).await;
    assert_eq!(log.count("ended"), 60);
    assert_left_whole(&log);
}

#[tokio::test(start_paused = true)]
async fn a_grain_that_tells_itself_for_ever_is_cut_off_and_stored() {
    for (takes, within) in [(millis(10), 5), (secs(4), 29)] {
        let (silo, busy, store, log) = open().await;
        busy.step(u32::MAX, takes).tell().await.unwrap();
        let began = Instant::now();
        silo.shutdown().await.unwrap();
        assert!(began.elapsed() < secs(within), "{:?}", began.elapsed());
        assert_eq!(log.all(), ["cut off", "stopping", "stop"]);
        let steps = began.elapsed().saturating_sub(millis(100)).div_duration_f64(takes) as i64;
        assert_eq!(store.number("busy", "a").await, Some(steps));
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_is_only_long_is_not_cut_off() {
    let (silo, busy, store, _) = open().await;
    (0..20).for_each(|_| busy.pass_on("b".into(), secs(1)).try_tell().unwrap());
    silo.shutdown().await.unwrap();
    assert_eq!(store.number("busy", "b").await, Some(60));
}

#[tokio::test(start_paused = true)]
async fn stop_hooks_that_activate_each_others_grains_end() {
    let (silo, busy, ..) = open().await;
    busy.bequeath("b".into()).await.unwrap();
    timeout(secs(5), silo.shutdown()).await.unwrap().unwrap();
}

#[derive(Actor, Grain)]
struct Hanging;

#[handlers]
impl Hanging {
    #[on_start]
    async fn start(&mut self) {
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_a_start_that_hangs() {
    let silo = Silo::builder().grain::<Hanging>(|(), _| Hanging).start().await.unwrap();
    let started = begin(silo.grain::<Hanging>("h").started()).await;
    timeout(secs(31), silo.grain::<Hanging>("h").stop()).await.unwrap();
    assert_says(started.await.unwrap().unwrap_err(), "after a stop");
    assert!(silo.active::<Hanging>().is_empty());
}
