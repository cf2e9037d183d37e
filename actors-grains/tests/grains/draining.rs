//! A shutdown cuts off work that keeps making work, and no other.

use std::time::Duration;

use actors_grains::prelude::*;
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::rig::*;

#[derive(Actor, Grain)]
#[grain(name = "sink")]
struct Sink(#[state] Stored<i64>);

#[handlers]
impl Sink {
    fn add(&mut self, amount: i64) {
        *self.0 += amount;
    }
}

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Worker {
    buffered: i64,
    log: Log,
    waiting: Option<Reply<()>>,
}

async fn deposit(cx: &Context<Worker>, amount: i64) {
    let _shows_in_the_sum = cx.grain::<Sink>("s").add(amount).tell().await;
}

#[handlers]
impl Worker {
    #[on_start]
    fn start(&mut self) {
        self.log.note("start");
    }

    #[on_stop]
    async fn flush(&mut self, cx: &Context<Self>) {
        if self.buffered > 0 {
            cx.grain::<Self>(RELAY).relay(2, self.buffered).tell().await.unwrap();
        }
        self.log.note("stop");
    }

    #[on_error]
    fn retry(&mut self, cx: &Context<Self>) -> Directive {
        let _cut_off = cx.handle().fail().try_tell();
        Directive::Resume
    }

    fn buffer(&mut self, amount: i64) {
        self.buffered += amount;
    }

    async fn relay(&mut self, hops: u32, amount: i64, cx: &Context<Self>) {
        match hops {
            0 => deposit(cx, amount).await,
            _ => cx.grain::<Self>(cx.key() + 1).relay(hops - 1, amount).tell().await.unwrap(),
        }
    }

    async fn slow(&mut self, takes: Duration) {
        sleep(takes).await;
    }

    fn beat(&mut self) {}

    fn heartbeat(&mut self, period: Duration, cx: &Context<Self>) {
        cx.every(period, |me| me.beat());
    }

    #[reentrant]
    async fn upload(_this: &This<Self>, takes: Duration, cx: &Context<Self>) {
        sleep(takes).await;
        cx.grain::<Self>(RELAY).relay(2, 1).tell().await.unwrap();
    }

    async fn item(&mut self, cx: &Context<Self>) {
        sleep(millis(10)).await;
        deposit(cx, 1).await;
    }

    fn item_later(&mut self, cx: &Context<Self>) {
        cx.after(Duration::ZERO, |me| me.item());
    }

    /// Goes on at the next of a `ring` of grains.
    async fn step(&mut self, left: u32, ring: u32, takes: Duration, cx: &Context<Self>) {
        sleep(takes).await;
        if left == 0 {
            self.waiting.take().into_iter().for_each(|reply| reply.send(()));
            return deposit(cx, 1).await;
        }
        let _cut_off =
            cx.grain::<Self>((cx.key() + 1) % ring).step(left - 1, ring, takes).try_tell();
    }

    fn job(&mut self, steps: u32, reply: Reply<()>, cx: &Context<Self>) {
        self.waiting = Some(reply);
        cx.handle().step(steps, 1, millis(100)).try_tell().unwrap();
    }

    async fn split(&mut self, cx: &Context<Self>) {
        sleep(millis(10)).await;
        let _full_or_cut_off = [(); 2].map(|()| cx.handle().split().try_tell());
    }

    /// Each step is reported, by way of a grain that others use too.
    async fn report(&mut self, cx: &Context<Self>) {
        sleep(millis(10)).await;
        self.log.note("reported");
        cx.grain::<Self>(RELAY).relay(2, 1).tell().await.unwrap();
        let _cut_off = cx.handle().report().tell().await;
    }

    #[reentrant]
    async fn overlap(_this: &This<Self>, cx: &Context<Self>) {
        sleep(millis(10)).await;
        let _cut_off = cx.handle().overlap().tell().await;
    }

    async fn fail(&mut self) -> Result<(), String> {
        sleep(millis(10)).await;
        Err("not yet".into())
    }

    #[reentrant]
    async fn ping(_this: &This<Self>, cx: &Context<Self>) {
        cx.grain::<Self>(1_u32).pong().await.unwrap();
    }

    async fn pong(&mut self, cx: &Context<Self>) {
        sleep(millis(10)).await;
        let _cut_off = cx.grain::<Self>(0_u32).ping().tell().await;
    }

    fn nag(&mut self, cx: &Context<Self>) {
        let _cut_off = [(); 2].map(|()| cx.handle().slow(millis(5)).try_tell());
    }

    fn nag_by_timer(&mut self, cx: &Context<Self>) {
        cx.every(millis(9), |me| me.nag());
    }

    fn nag_by_stream(&mut self, cx: &Context<Self>) {
        cx.attach(stream::repeat(()).then(|()| sleep(millis(6))), |me, _| me.nag());
    }

    /// The timer's own call goes to the other grain.
    fn pester(&mut self, other: u32, cx: &Context<Self>) {
        let other = cx.grain::<Self>(other);
        cx.every(millis(10), move |_| other.slow(millis(11)));
    }
}

const RELAY: u32 = 1 << 30;
const FOR_EVER: u32 = u32::MAX;

struct Shop {
    silo: Silo,
    store: Rig,
    log: Log,
}

impl Shop {
    async fn open() -> Self {
        let (store, log) = (Rig::default(), Log::default());
        let kept = log.clone();
        let silo = Silo::builder()
            .store(store.clone())
            .grain::<Sink>(|sum, _| Sink(sum))
            .grain::<Worker>(move |(), _| Worker { buffered: 0, log: kept.clone(), waiting: None });
        Self { silo: silo.start().await.unwrap(), store, log }
    }

    fn worker(&self, key: u32) -> WorkerHandle {
        self.silo.grain::<Worker>(key)
    }

    /// Shuts down cleanly, and gives what has reached the sink.
    async fn close_within(&self, seconds: u64) -> i64 {
        let began = Instant::now();
        self.silo.shutdown().await.unwrap();
        assert!(began.elapsed() < secs(seconds), "{:?}", began.elapsed());
        assert_eq!(self.log.count("start"), self.log.count("stop"));
        self.store.number("sink", "s").await.unwrap_or(0)
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_hooks_chain_ends_however_late_it_begins() {
    for takes in [1, 4, 14, 27] {
        let shop = Shop::open().await;
        shop.worker(0).buffer(5).await.unwrap();
        shop.worker(1).buffer(2).await.unwrap();
        shop.worker(1).slow(secs(takes)).tell().await.unwrap();
        assert_eq!(shop.close_within(takes + 1).await, 7);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_turns_chain_ends_beside_a_timer_and_a_loop() {
    for takes in [6, 25] {
        let shop = Shop::open().await;
        shop.worker(0).heartbeat(millis(100)).await.unwrap();
        shop.worker(0).upload(secs(takes)).tell().await.unwrap();
        shop.worker(0).step(FOR_EVER, 1, millis(10)).tell().await.unwrap();
        settle().await;
        assert_eq!(shop.close_within(takes + 1).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_of_a_backlog_has_its_effect() {
    for call in [WorkerHandle::item, |it: &WorkerHandle| it.step(1, 1, millis(10))] {
        let shop = Shop::open().await;
        shop.worker(0).heartbeat(millis(10)).await.unwrap();
        (0..1000).for_each(|_| call(&shop.worker(0)).try_tell().unwrap());
        assert_eq!(shop.close_within(21).await, 1000);
    }
}

#[tokio::test(start_paused = true)]
async fn timers_that_work_for_a_backlog_are_not_cut_off() {
    let shop = Shop::open().await;
    (0..1000).for_each(|_| shop.worker(0).item_later().try_tell().unwrap());
    // A timer that is not yet started ends with the state.
    shop.worker(0).beat().tell().await.unwrap();
    assert_eq!(shop.close_within(11).await, 1000);
}

#[tokio::test(start_paused = true)]
async fn what_a_loop_starts_is_not_cut_off_with_it() {
    let shop = Shop::open().await;
    shop.worker(0).buffer(1).await.unwrap();
    shop.worker(0).report().tell().await.unwrap();
    assert_eq!(shop.close_within(5).await, shop.log.count("reported") as i64 + 1);
}

#[tokio::test(start_paused = true)]
async fn a_chain_may_repeat_eight_times_or_for_three_seconds() {
    for (repeats, takes, sum) in [(8, 1000, 1), (9, 1000, 0), (290, 10, 1), (310, 10, 0)] {
        let shop = Shop::open().await;
        shop.worker(0).slow(secs(5)).tell().await.unwrap();
        shop.worker(0).step(repeats, 1, millis(takes)).tell().await.unwrap();
        assert_eq!(shop.close_within(15).await, sum, "{repeats}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_loop_goes_on_while_a_caller_waits_for_a_reply() {
    let shop = Shop::open().await;
    let job = begin(shop.worker(0).job(60)).await;
    assert_eq!(shop.close_within(7).await, 1);
    job.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_loop_is_cut_off() {
    let loops: [fn(&WorkerHandle) -> _; 8] = [
        |it| it.step(FOR_EVER, 1, millis(10)),
        |it| it.step(FOR_EVER, 3, millis(10)),
        |it| it.step(FOR_EVER, FOR_EVER, millis(10)),
        WorkerHandle::overlap,
        WorkerHandle::ping,
        WorkerHandle::nag_by_timer,
        WorkerHandle::nag_by_stream,
        |it| it.pester(1),
    ];
    for start in loops {
        let shop = Shop::open().await;
        start(&shop.worker(0)).await.unwrap();
        sleep(millis(500)).await;
        shop.close_within(5).await;
    }
}

#[tokio::test(start_paused = true)]
async fn timers_that_tell_each_others_grains_are_cut_off() {
    let shop = Shop::open().await;
    shop.worker(0).pester(1).await.unwrap();
    shop.worker(1).pester(0).await.unwrap();
    sleep(secs(1)).await;
    shop.close_within(8).await;
}

#[tokio::test(start_paused = true)]
async fn an_error_hook_that_keeps_retrying_is_cut_off() {
    let shop = Shop::open().await;
    shop.worker(0).fail().tell().await.unwrap();
    shop.close_within(5).await;
}

#[tokio::test(start_paused = true)]
async fn loops_are_cut_off_in_time_for_what_is_queued() {
    for (chains, ring, takes) in [
        (100, 1, 10),
        (500, 1, 10),
        (1000, 1, 10),
        (1000, 1, 25),
        (1000, 2, 10),
        (10, 1, 2000),
        (1, 3, 6000),
    ] {
        let shop = Shop::open().await;
        for _ in 0..chains {
            shop.worker(0).step(FOR_EVER, ring, millis(takes)).tell().await.unwrap();
        }
        sleep(secs(1)).await;
        shop.close_within(30).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_fills_its_mailbox_is_cut_off_in_time() {
    for head_start in [0, 26] {
        let shop = Shop::open().await;
        shop.worker(0).split().tell().await.unwrap();
        sleep(secs(head_start)).await;
        shop.close_within(26).await;
    }
}
