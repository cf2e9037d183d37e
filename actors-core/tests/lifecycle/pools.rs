//! Several workers behind one handle.

use std::sync::{Arc, Condvar, Mutex};

use actors_core::prelude::*;
use futures::future::join_all;
use tokio::{
    sync::Barrier,
    time::{Instant, sleep},
};

use crate::support::*;

/// A barrier for two threads that gives up, so that a failure is no hang.
type Meeting = Arc<(Mutex<u8>, Condvar)>;

#[derive(Actor)]
#[actor(on_block = ignore)]
struct Worker(Log<u32>);

#[handlers]
impl Worker {
    async fn job(&mut self, millis: u64, n: u32) {
        sleep(ms(millis)).await;
        self.0.push(n);
    }

    fn explode(&mut self) {
        panic!("boom");
    }

    fn retire(&mut self, cx: &Context<Self>) {
        cx.stop();
    }

    fn fidget(&mut self, times: u8, cx: &Context<Self>) {
        if times > 0 {
            cx.after(ms(0), move |me| me.fidget(times - 1));
        }
    }

    async fn gather(&mut self, all: Arc<Barrier>) {
        all.wait().await;
    }

    fn meet(&mut self, meeting: Meeting) -> bool {
        let mut present = meeting.0.lock().unwrap();
        *present += 1;
        meeting.1.notify_all();
        *meeting.1.wait_timeout_while(present, ms(5000), |it| *it < 2).unwrap().0 == 2
    }
}

fn pool(size: usize) -> (WorkerHandle, Log<u32>) {
    let log = Log::default();
    let shared = log.clone();
    (
        Worker::pool(size, move || Worker(shared.clone())).backoff(ms(0), ms(0)).no_limit().spawn(),
        log,
    )
}

#[tokio::test(start_paused = true)]
async fn a_slow_job_holds_up_no_other() {
    let ((pool, log), start) = (pool(3), Instant::now());
    pool.job(1000, 0).tell().await.unwrap();
    join_all((1..=10).map(|n| pool.job(10, n))).await;
    assert_eq!((start.elapsed(), log.all().len()), (ms(50), 10));
}

#[tokio::test(start_paused = true)]
async fn the_queue_goes_on_in_order_after_the_only_workers_panic() {
    for last in [10, 11] {
        let (pool, log) = pool(1);
        pool.explode().try_tell().unwrap();
        (2..=10).for_each(|n| pool.job(10, n).try_tell().unwrap());
        sleep(ms(25)).await;
        assert_eq!(log.all(), [2, 3]);
        (11..=last).for_each(|n| pool.job(0, n).try_tell().unwrap());
        sleep(ms(975)).await;
        assert_eq!(log.all(), (2..=last).collect::<Vec<_>>());
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_ends_with_its_last_worker() {
    let retired = pool(2).0;
    retired.retire().await.unwrap();
    retired.job(1, 0).await.unwrap();
    retired.retire().await.unwrap();
    let failed = Worker::pool(2, || Worker(Log::default())).limit(0, ms(1000)).spawn();
    join_all([failed.explode(), failed.explode()]).await;
    for (pool, normal) in [(retired, true), (failed, false)] {
        for outcome in within(100, join_all((0..10).map(|n| pool.job(0, n)))).await {
            assert_eq!(fault(outcome), (ErrorKind::Stopped, false));
        }
        assert_eq!(pool.stopped().await.is_normal(), normal);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_for_every_worker_and_the_stats_add_them_up() {
    let (pool, log) = pool(3);
    pool.started().await.unwrap();
    pool.explode().await.unwrap_err();
    (1..=7).for_each(|n| pool.job(u64::from(n) * 10, n).try_tell().unwrap());
    settle().await;
    assert_eq!(counts(&pool), (4, 1, 0));
    pool.stop().await;
    assert_eq!((log.all().len(), counts(&pool)), (7, (0, 8, 0)));
    assert_eq!(pool.stats().unwrap().restarts(), 1);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_handle_stops_busy_and_idle_workers() {
    let (pool, log) = pool(3);
    pool.job(10, 1).tell().await.unwrap();
    settle().await;
    let stopped = pool.stopped();
    drop(pool);
    assert!(within(20, stopped).await.is_normal());
    assert_eq!(log.all(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_kill_ends_every_worker_and_fails_the_queue() {
    let (pool, _) = pool(2);
    let calls = tokio::spawn(join_all((0..3).map(|n| pool.job(50, n))));
    settle().await;
    within(1, pool.kill()).await;
    let faults: Vec<_> = calls.await.unwrap().into_iter().map(fault).collect();
    assert_eq!(faults, [true, true, false].map(|ran| (ErrorKind::Stopped, ran)));
    assert!(matches!(pool.stopped().await, StopReason::Killed));
}

/// A gathering ends only if every worker takes one of its calls.
#[test]
fn no_message_waits_while_a_worker_is_idle_among_restarts_and_feeds() {
    threaded_runtime().block_on(async {
        let ((pool, _), mut rng) = (pool(4), fastrand::Rng::with_seed(1));
        for round in 0..3000 {
            match rng.u8(..20) {
                0 => pool.explode().try_tell().unwrap(),
                1..10 => pool.fidget(rng.u8(..4)).try_tell().unwrap(),
                _ => {}
            }
            let size = rng.usize(1..=4);
            let all = Arc::new(Barrier::new(size));
            let calls = (0..size).map(|_| pool.gather(all.clone()).timeout(ms(10_000)));
            assert!(join_all(calls).await.iter().all(Result::is_ok), "round {round}");
        }
    });
}

#[test]
fn sync_workers_run_in_parallel_whoever_calls_them() {
    async fn meetings(pool: WorkerHandle) {
        for round in 0..200 {
            let meeting = Meeting::default();
            let met = tokio::try_join!(pool.meet(meeting.clone()), pool.meet(meeting));
            assert_eq!(met.unwrap(), (true, true), "round {round}");
        }
    }
    threaded_runtime().block_on(async {
        meetings(pool(2).0).await;
        tokio::spawn(meetings(pool(2).0)).await.unwrap();
    });
}
