//! Turns on the caller's task. `own_task.rs` pins the opposite for the default mode.

use std::{
    pin::pin,
    sync::{Arc, OnceLock, mpsc},
    thread,
    time::Duration,
};

use actors_core::prelude::*;
use futures::{FutureExt, future::try_join_all, poll};
use tokio::runtime::{self, Handle};

use crate::support::{
    capture::{events, traced},
    *,
};

tokio::task_local!(static USER: u8);

/// All its code is sync, so it begins without a task.
#[derive(Actor)]
struct Probe(Log<u32>, #[expect(dead_code, reason = "for its drop")] Option<Witness>);

fn probe(options: Options) -> (ProbeHandle, Log<u32>) {
    let log = Log::default();
    (Probe(log.clone(), None).spawn_with(options), log)
}

#[handlers]
impl Probe {
    fn push(&mut self, n: u32) -> u32 {
        self.0.push(n);
        n
    }

    fn push_later(&mut self, delay: Duration, n: u32, cx: &Context<Self>) {
        cx.after(delay, move |me| me.push(n));
    }

    fn surroundings(&self) -> (thread::ThreadId, runtime::Id, Option<u8>) {
        (thread::current().id(), Handle::current().id(), USER.try_get().ok())
    }

    fn run(&mut self, code: Box<dyn FnOnce() + Send>) {
        code();
    }

    fn quit(&mut self, cx: &Context<Self>) {
        cx.stop();
    }
}

/// Holds the thread until the watchdog has noticed.
fn block(actor: &ProbeHandle) -> Call<Probe, ()> {
    let me = actor.clone();
    actor.run(Box::new(move || {
        while me.stats().unwrap().blocked_turns() == 0 {
            thread::yield_now();
        }
    }))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_ask_ends_in_its_first_poll_with_the_callers_thread_and_task_locals() {
    let (actor, _) = probe(Options::new());
    let seen = USER.scope(7, actor.surroundings()).now_or_never().unwrap().unwrap();
    assert_eq!(seen, (thread::current().id(), Handle::current().id(), Some(7)));
    assert_eq!(counts(&actor), (0, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_option_turns_it_on_for_one_instance() {
    #[derive(Actor)]
    #[actor(caller_runs = false)]
    struct Plain;

    #[handlers]
    impl Plain {
        fn ping(&self) {}
    }

    let actors = [Plain.spawn(), Plain.spawn_with(Options::new().caller_runs())];
    settle().await;
    assert_eq!(actors.map(|actor| actor.ping().now_or_never().is_some()), [false, true]);
}

#[tokio::test]
async fn an_answer_is_given_though_the_turn_outlasted_the_deadline() {
    let (actor, _) = probe(Options::new());
    let slow = actor.run(Box::new(|| thread::sleep(ms(5))));
    slow.timeout(ms(1)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_ask_waits_behind_queued_tells_and_the_next_runs_at_once() {
    let (actor, log) = probe(Options::new());
    for first in [0, 3] {
        actor.push(first).try_tell().unwrap();
        actor.push(first + 1).await.unwrap();
        settle().await;
        actor.push(first + 2).now_or_never().unwrap().unwrap();
    }
    assert_eq!(log.all(), [0, 1, 2, 3, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_tell_is_always_queued() {
    let (actor, log) = probe(Options::new());
    actor.push(0).tell().await.unwrap();
    assert!(log.all().is_empty());
    settle().await;
    assert_eq!(log.all(), [0]);
}

#[tokio::test(start_paused = true)]
async fn an_ask_waits_for_an_async_turn_that_is_under_way() {
    let (actor, log, gate) = stuck(Options::new()).await;
    assert!(actor.push(0).now_or_never().is_none());
    assert!(log.all().is_empty());
    gate.cancel();
    settle().await;
    assert!(actor.push(1).now_or_never().is_some());
    assert!(actor.push_after(Duration::ZERO, 2).now_or_never().is_none());
    assert_eq!(log.all(), [0, 1]);
}

#[test]
fn callers_that_mix_asks_and_tells_each_keep_their_order() {
    const CALLS: u32 = 20_000;
    threaded_runtime().block_on(async {
        let (actor, log) = probe(Options::new().mailbox(4));
        let callers = (0..4).map(|caller| {
            let (actor, mut rng) = (actor.clone(), fastrand::Rng::with_seed(caller.into()));
            tokio::spawn(async move {
                for n in caller * CALLS..(caller + 1) * CALLS {
                    match rng.u8(..50) {
                        0 => actor.push(n).tell().await.unwrap(),
                        _ => assert_eq!(actor.push(n).await.unwrap(), n),
                    }
                }
            })
        });
        try_join_all(callers).await.unwrap();
        actor.stop().await;
        let mut seen = log.all();
        seen.sort_by_key(|n| n / CALLS);
        assert!(seen.into_iter().eq(0..4 * CALLS));
        assert_eq!(counts(&actor), (0, (4 * CALLS).into(), 0));
    });
}

#[tokio::test(start_paused = true)]
async fn a_panic_reaches_the_caller_as_an_error_and_ends_the_actor() {
    let (actor, log) = probe(Options::new());
    let outcome = actor.run(Box::new(|| panic!("boom"))).await;
    assert_eq!(fault(outcome), (ErrorKind::Panicked, true));
    assert_eq!(fault(actor.push(0).try_tell()), (ErrorKind::Stopped, false));
    assert!(!actor.stopped().await.is_normal());
    assert!(log.all().is_empty());
}

#[tokio::test(start_paused = true)]
async fn no_caller_sees_the_state_that_a_panic_left() {
    let states = Log::default();
    let built = states.clone();
    let actor = Probe::supervise(move || {
        let log = Log::default();
        built.push(log.clone());
        Probe(log, None)
    })
    .spawn();
    settle().await;
    actor.run(Box::new(|| panic!("boom"))).now_or_never();
    assert_eq!(counts(&actor).0, 0);
    actor.push(1).await.unwrap();
    settle().await;
    actor.push(2).now_or_never().unwrap().unwrap();
    assert_eq!(Vec::from_iter(states.all().iter().map(Log::all)), [vec![], vec![1, 2]]);
}

#[tokio::test]
async fn the_watchdog_sees_a_turn_on_the_callers_task() {
    let options = Options::new().block_threshold(ms(1));
    let (warned, failed) = (probe(options.clone()).0, probe(options.on_block(OnBlock::Fail)).0);
    block(&warned).now_or_never().unwrap().unwrap();
    assert_eq!(fault(block(&failed).await), (ErrorKind::Panicked, true));
}

#[tokio::test]
async fn the_watchdog_does_not_blame_the_actor_that_asks() {
    #[derive(Actor)]
    #[actor(on_block = fail, block_threshold = "20ms")]
    struct Asker;

    #[handlers]
    impl Asker {
        async fn relay(&self, to: ProbeHandle) {
            block(&to).await.unwrap();
        }
    }

    Asker.spawn().relay(probe(Options::new().block_threshold(ms(60))).0).await.unwrap();
}

#[tokio::test]
async fn a_caller_on_another_runtime_leaves_the_turn_to_the_actors() {
    let other = threaded_runtime();
    let (actor, _) = probe(Options::new().runtime(other.handle().clone()));
    let (thread, runtime, _) = actor.surroundings().await.unwrap();
    assert_ne!(thread, thread::current().id());
    assert_eq!(runtime, other.handle().id());
    other.shutdown_background();
}

#[tokio::test]
async fn a_loop_of_asks_lets_other_tasks_run() {
    let ((actor, log), neighbour) = (probe(Options::new()), tokio::spawn(async {}));
    for n in 0..300 {
        assert_eq!(actor.push(n).await.unwrap(), n);
    }
    assert!(neighbour.is_finished());
    assert!(log.all().into_iter().eq(0..300));
}

#[tokio::test]
async fn a_loop_of_asks_lets_timers_fire_within_one_budget() {
    let (actor, log) = probe(Options::new());
    let asker = tokio::spawn(async move {
        let timer = tokio::spawn(tokio::time::sleep(ms(1)));
        tokio::task::yield_now().await;
        actor.run(Box::new(|| thread::sleep(ms(3)))).await.unwrap();
        while !timer.is_finished() {
            actor.push(0).await.unwrap();
        }
    });
    asker.await.unwrap();
    assert!(log.all().len() <= 2 * 128, "{} turns", log.all().len());
}

#[tokio::test]
async fn joined_asks_beyond_the_budget_are_queued_in_order() {
    let (actor, log) = probe(Options::new());
    let mut asks = pin!(try_join_all((0..1000).map(|n| actor.push(n))));
    assert!(poll!(&mut asks).is_pending());
    assert!((1..=128).contains(&log.all().len()));
    assert!(asks.await.unwrap().into_iter().eq(0..1000));
    assert!(log.all().into_iter().eq(0..1000));
}

#[tokio::test(start_paused = true)]
async fn a_timer_set_on_the_callers_task_fires() {
    let (actor, log) = probe(Options::new());
    actor.push_later(ms(10), 1).now_or_never().unwrap().unwrap();
    tokio::time::sleep(ms(11)).await;
    assert_eq!(log.all(), [1]);
}

#[tokio::test(start_paused = true)]
async fn an_actor_that_is_only_asked_has_no_task_and_still_ends_in_every_way() {
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let drops = Log::default();
    let spawn = || Probe(Log::default(), Some(Witness(drops.clone()))).spawn();
    let (stopped, tasks_with_one) = (spawn(), tasks());
    let [killed, quitting, dropped] = [spawn(), spawn(), spawn()];
    dropped.push(0).await.unwrap();
    assert_eq!(tasks(), tasks_with_one);

    stopped.stop().await;
    killed.kill().await;
    quitting.quit().await.unwrap();
    assert_eq!(fault(quitting.push(0).await), (ErrorKind::Stopped, false));
    drop(dropped);
    settle().await;
    assert_eq!(drops.all().len(), 4);
}

#[test]
fn an_actor_without_a_task_ends_with_its_runtime() {
    let (runtime, drops) = (threaded_runtime(), Log::default());
    let options = Options::new().runtime(runtime.handle().clone());
    let actor = Probe(Log::default(), Some(Witness(drops.clone()))).spawn_with(options);
    drop(runtime);
    assert_eq!(drops.all(), ["dropped"]);
    assert_eq!(fault(actor.push(0).blocking_ask()), (ErrorKind::Stopped, false));
}

/// Runs the code when it is dropped.
#[derive(Actor)]
struct OnDrop(Box<dyn FnMut() + Send>);

#[handlers]
impl OnDrop {}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_long_chain_of_actors_ends_with_its_runtime() {
    let (runtime, drops) = (threaded_runtime(), Log::default());
    let options = Options::new().runtime(runtime.handle().clone());
    let mut first = OnDrop(Box::new(|| {})).spawn_with(options.clone());
    for _ in 0..20_000 {
        let (next, drops) = (first, drops.clone());
        first = OnDrop(Box::new(move || drops.push(next.id()))).spawn_with(options.clone());
    }
    drop(runtime);
    assert_eq!(drops.all().len(), 20_000);
}

#[test]
fn no_state_is_dropped_within_a_tell_while_the_runtime_shuts_down() {
    let (runtime, events) = (threaded_runtime(), Log::default());
    let options = Options::new().runtime(runtime.handle().clone());
    let (target, seen) = (Arc::new(OnceLock::<ProbeHandle>::new()), events.clone());
    let sent_to = Arc::clone(&target);
    let _sender = OnDrop(Box::new(move || {
        sent_to.get().unwrap().push(0).try_tell().unwrap();
        seen.push("told".to_owned());
    }))
    .spawn_with(options.clone());
    target.set(Probe(Log::default(), Some(Witness(events.clone()))).spawn_with(options)).unwrap();
    drop(runtime);
    assert_eq!(events.all(), ["told", "dropped"]);
}

#[test]
fn a_runtime_that_a_panic_drops_is_still_the_reason_for_the_end() {
    let runtime = runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (actor, _) = probe(Options::new().runtime(runtime.handle().clone()));
    thread::spawn(move || runtime.block_on(async { panic!("boom") })).join().unwrap_err();
    let reason = actor.stopped().now_or_never().unwrap();
    assert!(matches!(reason, StopReason::RuntimeShutdown), "{reason:?}");
}

#[test]
fn a_panic_is_logged_though_the_runtime_ends_before_the_task_has_run() {
    let runtime = runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (actor, _) = probe(traced().runtime(runtime.handle().clone()));
    runtime.block_on(async { actor.run(Box::new(|| panic!("boom"))).now_or_never() });
    drop(runtime);
    assert_eq!(events(&actor, "actor failure")[0]["failure"], "boom");
}

#[test]
fn a_stop_waits_for_the_turn_on_a_callers_task() {
    let (runtime, drops) = (threaded_runtime(), Log::default());
    let options = Options::new().runtime(runtime.handle().clone()).on_block(OnBlock::Ignore);
    let actor = Probe(Log::default(), Some(Witness(drops.clone()))).spawn_with(options);
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let ask = actor.run(Box::new(move || {
        entered.send(()).unwrap();
        released.recv().unwrap()
    }));
    thread::scope(|scope| {
        let caller = scope.spawn(|| runtime.block_on(async { ask.now_or_never() }));
        has_entered.recv().unwrap();
        runtime.block_on(async {
            tokio::time::timeout(ms(20), actor.stop()).await.unwrap_err();
            assert!(drops.all().is_empty());
            release.send(()).unwrap();
            within(20_000, actor.stopped()).await;
        });
        caller.join().unwrap().unwrap().unwrap();
    });
    assert_eq!(drops.all(), ["dropped"]);
}

#[tokio::test(start_paused = true)]
async fn a_pool_always_queues() {
    let pool = Probe::pool(2, || Probe(Log::default(), None)).spawn();
    settle().await;
    assert!(pool.push(0).now_or_never().is_none());
}
