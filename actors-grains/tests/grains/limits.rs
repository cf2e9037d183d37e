//! Both sides of the default limits on activations.

mod reminders;
mod storage;

use std::time::Duration;

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{account::*, rig::*};

/// Its stop hook takes as many milliseconds as its key says.
#[derive(Actor, Grain)]
#[grain(key = u64)]
struct Slow(#[state] Stored<bool>);

#[handlers]
impl Slow {
    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) {
        *self.0 = true;
        sleep(millis(*cx.key())).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_hook_has_10_seconds() {
    let Bank { silo, .. } = Bank::with(|it| it.grain(|state, _| Slow(state))).await;
    for (key, kept) in [(9999, Some(true)), (10_001, None)] {
        silo.grain::<Slow>(key).started().await.unwrap();
        silo.grain::<Slow>(key).stop().await;
        assert_eq!(silo.peek::<Slow>(key).await.unwrap(), kept);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_is_repeated_after_100_ms() {
    for (pause, started_at) in [(99, 100), (101, 101)] {
        let (Bank { a, store, .. }, began) = (Bank::open().await, Instant::now());
        store.next(Op::Claim, Mishap::Fail);
        a.get().await.unwrap_err();
        sleep(millis(pause)).await;
        a.get().await.unwrap();
        assert_eq!(began.elapsed(), millis(started_at));
    }
}

#[derive(Actor, Grain)]
#[actor(mailbox = unbounded)]
struct Roomy(#[state] Stored<u8>);

#[handlers]
impl Roomy {
    fn ping(&self) {}
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_fails_65536_waiting_calls() {
    let Bank { silo, store, .. } = Bank::with(|it| it.grain(|state, _| Roomy(state))).await;
    for (calls, handled) in [(65_536, None), (65_537, Some(1))] {
        let grain = silo.grain::<Roomy>(calls.to_string());
        store.next(Op::Claim, Mishap::Fail);
        (0..calls).for_each(|_| grain.ping().try_tell().unwrap());
        sleep(secs(1)).await;
        assert_eq!(grain.stats().map(|it| it.handled()), handled);
    }
}

#[derive(Actor, Grain)]
#[grain(key = u8, stateless_worker = 1024)]
struct Worker;

#[handlers]
impl Worker {
    async fn work(&mut self, time: Duration) {
        sleep(time).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_queues_once_1024_stateless_workers_are_busy() {
    let silo = Silo::builder().grain(|(), _| Worker).start().await.unwrap();
    for (calls, rounds) in [(1024, 1), (1025, 2)] {
        let began = Instant::now();
        let outcomes = join_all((0..calls).map(|_| silo.grain::<Worker>(0).work(secs(1)))).await;
        assert!(outcomes.iter().all(Result::is_ok));
        assert_eq!(began.elapsed(), secs(rounds));
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_gives_grains_30_seconds_and_then_the_store_one_more() {
    let killed = "grains killed after the limit of 30s: 1, first Account \"a\"";
    let unclosed = format!("{killed}; the store did not close: the deadline passed");
    for (turn, closing, error) in
        [(29_999, 0, None), (30_001, 999, Some(killed)), (30_001, 1001, Some(&*unclosed))]
    {
        let Bank { silo, store, a, .. } = Bank::open().await;
        store.next(Op::Close, Mishap::Delay(millis(closing)));
        a.add_slowly(1, millis(turn)).try_tell().unwrap();
        assert_eq!(silo.shutdown().await.err().map(|it| it.to_string()).as_deref(), error);
    }
}

#[cfg_attr(not(actors_long), expect(dead_code, reason = "scripts/limits runs these"))]
mod long {
    use super::*;

    #[derive(Actor, Grain)]
    #[grain(key = u32)]
    struct Speck;

    #[handlers]
    impl Speck {}

    #[cfg_attr(actors_long, tokio::test(start_paused = true))]
    async fn idle_grains_leave_once_a_million_are_active() {
        let silo = Silo::builder().grain(|(), _| Speck).start().await.unwrap();
        for (keys, active) in [(0..1_000_000, 1_000_000), (1_000_000..1_000_001, 937_500)] {
            for key in keys {
                silo.grain::<Speck>(key).started().await.unwrap();
            }
            sleep(secs(2)).await;
            assert_eq!(silo.active::<Speck>().len(), active);
        }
    }

    #[cfg_attr(actors_long, tokio::test(start_paused = true))]
    async fn no_grain_is_activated_while_262144_loads_wait() {
        let bank = Bank::open().await;
        bank.a.get().await.unwrap();
        bank.store.hold(Op::Claim);
        (0..262_144).for_each(|key| bank.account(key).get().try_tell().unwrap());
        assert_eq!(failure(bank.account("cold").get().await), (ErrorKind::Full, false));
        bank.a.get().await.unwrap();
    }
}
