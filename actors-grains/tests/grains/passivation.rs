//! Leaving memory: by idle time, past `max_active`, and through the stop hook.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{account::*, rig::*};

/// Its key says how it stops.
#[derive(Actor, Grain)]
#[grain(idle_timeout = "60s", on_stop_timeout = "2s", max_active = 3)]
struct Lingerer(#[state] Stored<i64>, Log);

#[handlers]
impl Lingerer {
    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) {
        *self.0 = 7;
        match cx.key().as_str() {
            "slow" => sleep(millis(500)).await,
            "endless" => std::future::pending().await,
            "panics" => blow_up(),
            _ => {}
        }
    }

    fn add(&mut self, amount: i64) -> i64 {
        self.1.note("call");
        *self.0 += amount;
        *self.0
    }
}

impl Drop for Lingerer {
    fn drop(&mut self) {
        self.1.note("drop");
    }
}

async fn lingerers() -> (Bank, Log) {
    let log = Log::default();
    let theirs = log.clone();
    let factory = move |state, _: &_| Lingerer(state, theirs.clone());
    (Bank::with(|it| it.idle_timeout(secs(10)).grain(factory)).await, log)
}

#[tokio::test(start_paused = true)]
async fn a_call_during_the_stop_hook_reads_what_the_hook_wrote() {
    let (bank, log) = lingerers().await;
    let grain = bank.silo.grain::<Lingerer>("slow");
    grain.add(1).await.unwrap();
    begin(grain.stop()).await;
    assert_eq!(grain.add(0).await.unwrap(), 7);
    assert_eq!(log.all(), ["call", "drop", "call"]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_hook_that_overruns_or_panics_loses_only_its_own_changes() {
    for key in ["endless", "panics"] {
        let (bank, log) = lingerers().await;
        let (grain, began) = (bank.silo.grain::<Lingerer>(key), Instant::now());
        grain.add(1).tell().await.unwrap();
        begin(grain.stop()).await;
        assert_eq!(grain.add(0).await.unwrap(), 1);
        assert!(began.elapsed() < secs(3));
        assert_eq!(log.all(), ["call", "drop", "call"]);
    }
}

#[tokio::test(start_paused = true)]
async fn exactly_the_idle_grains_leave() {
    let (bank, _) = lingerers().await;
    bank.silo.grain::<Lingerer>("patient").add(1).await.unwrap();
    join_all((0..500).map(|n| bank.account(n).get())).await;
    let busy: Vec<_> = (500..1000).map(|n| n.to_string()).collect();
    for second in 0..30 {
        join_all(busy.iter().map(|key| bank.account(key).get())).await;
        assert!(second >= 10 || bank.active().len() == 1000);
        sleep(secs(1)).await;
    }
    assert_eq!(bank.active(), busy);
    assert_eq!((bank.log.count("start"), bank.log.count("stop")), (1000, 500));
    assert_eq!(bank.silo.active::<Lingerer>(), ["patient"]);
}

#[tokio::test(start_paused = true)]
async fn the_idle_timeout_is_fifteen_minutes_by_default() {
    let bank = Bank::open().await;
    bank.a.get().await.unwrap();
    sleep(secs(15 * 60 - 1)).await;
    assert_eq!(bank.active(), ["a"]);
    sleep(secs(2 * 60)).await;
    assert!(bank.active().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_timer_does_not_keep_a_grain_awake() {
    let bank = Bank::with(|it| it.idle_timeout(secs(5))).await;
    bank.a.tick_every(secs(1)).await.unwrap();
    sleep(secs(60)).await;
    assert!(bank.active().is_empty());
    assert!((4..=5).contains(&bank.log.count("tick")), "{:?}", bank.log.all());
}

#[tokio::test(start_paused = true)]
async fn an_open_reply_keeps_a_grain_awake() {
    let bank = Bank::with(|it| it.idle_timeout(secs(1))).await;
    let watching = begin(bank.a.watch()).await;
    sleep(secs(20)).await;
    bank.a.add_and_announce(3).await.unwrap();
    assert_eq!(watching.await.unwrap().unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn past_max_active_the_least_recently_called_idle_grain_leaves() {
    let bank = Bank::with(|it| it.max_active(4)).await;
    let _busy = begin(bank.account("busy").add_slowly(1, secs(20))).await;
    for key in ["a", "b", "c", "a", "d"] {
        bank.account(key).add(1).await.unwrap();
    }
    sleep(secs(1)).await;
    assert_eq!(bank.active(), ["a", "busy", "c", "d"]);
    assert_eq!(bank.account("b").get().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn max_active_is_soft_and_a_types_own_comes_first() {
    let (bank, _) = lingerers().await;
    let calls = (0..20).map(|n| bank.silo.grain::<Lingerer>(n.to_string()).add(1));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    sleep(secs(2)).await;
    assert_eq!(bank.silo.active::<Lingerer>().len(), 3);
}

#[test]
fn a_passivated_grain_keeps_no_memory() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let bank = runtime.block_on(Bank::with(|it| it.idle_timeout(secs(1))));
    let visit = |round: usize| {
        runtime.block_on(async {
            for n in 0..1000 {
                let account = bank.account(round * 1000 + n);
                account.tick_every(secs(5)).await.unwrap();
                account.add_then_wait(1, secs(0)).await.unwrap();
                account.clear().await.unwrap();
            }
            sleep(secs(3)).await;
            bank.log.clear();
        })
    };
    visit(0);
    let kept = allocation_counter::measure(|| (1..4).for_each(visit));
    assert!(kept.bytes_max > 1_000_000 && kept.bytes_current < 3000 * 8, "{kept:?}");
}
