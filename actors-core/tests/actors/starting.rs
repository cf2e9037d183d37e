//! `#[on_start]` and `started()`.

use std::error::Error;

use actors_core::prelude::*;
use futures::{FutureExt, future::join_all};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[derive(Actor, Default)]
struct Slow(Log<String>);

#[handlers]
impl Slow {
    #[on_start]
    async fn start(&mut self) {
        sleep(ms(100)).await;
        self.0.push("start".into());
    }

    fn work(&mut self) {
        self.0.push("work".into());
    }

    #[on_stop]
    fn finish(&mut self) {
        self.0.push("stop".into());
    }
}

#[tokio::test(start_paused = true)]
async fn tells_wait_behind_a_slow_start_even_with_one_place() {
    let log = Log::default();
    let actor = Slow(log.clone()).spawn_with(Options::new().mailbox(1));
    let tells = join_all((0..10).map(|_| tokio::spawn(actor.work().tell())));
    within(1000, tells).await.into_iter().for_each(|told| told.unwrap().unwrap());
    settle().await;
    assert_eq!((log.all()[0].as_str(), counts(&actor)), ("start", (0, 10, 0)));
}

#[tokio::test(start_paused = true)]
async fn started_waits_for_the_hook_and_stays_true_after_the_end() {
    let (actor, began) = (Slow::default().spawn(), Instant::now());
    within(101, actor.started()).await.unwrap();
    assert_eq!(began.elapsed(), ms(100));
    actor.stop().await;
    within(1, actor.started()).await.unwrap();
    within(1, Recorder::default().spawn().started()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_the_start_lets_it_finish_and_a_kill_does_not() {
    let log = Log::default();
    let (stopped, killed) = (Slow(log.clone()).spawn(), Slow(log.clone()).spawn());
    [&stopped, &killed].iter().for_each(|actor| actor.work().try_tell().unwrap());
    settle().await;
    within(1, killed.kill()).await;
    assert!(within(1, killed.started()).await.is_err());
    within(100, stopped.stop()).await;
    assert_eq!(log.all(), ["start", "work", "stop"]);
}

#[derive(Actor)]
struct Primer(Log<u32>);

#[handlers]
impl Primer {
    #[on_start]
    fn start(&mut self, cx: &Context<Self>) -> Result<(), TellError> {
        cx.handle().prime().try_tell()
    }

    fn prime(&mut self) {
        self.0.push(1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_start_hook_can_tell_its_own_actor() {
    let log = Log::default();
    let _actor = Primer(log.clone()).spawn();
    settle().await;
    assert_eq!(log.all(), [1]);
}

in_each_mode! {
    #[tokio::test(start_paused = true)]
    async fn a_failed_start_fails_queued_and_later_calls_and_runs_no_other_hook() {
        for start in [Act::Fail, Act::Panic] {
            let (actor, log) = hooked(Plan { start, ..Plan::default() });
            for outcome in within(100, join_all((0..3).map(|_| actor.work(Act::Succeed)))).await {
                assert!(outcome.as_ref().unwrap_err().to_string().contains("no config"));
                assert_eq!(fault(outcome), (ErrorKind::StartFailed, false));
            }
            let error = within(1, actor.started()).await.unwrap_err();
            assert_eq!(error.failure().is_panic(), start == Act::Panic);
            assert_eq!(error.failure().message(), "no config");
            assert_eq!(error.source().unwrap().is::<std::io::Error>(), start == Act::Fail);
            assert!(matches!(actor.stopped().await, StopReason::StartFailed(_)));
            let told = actor.work(Act::Succeed).tell().await;
            assert_eq!(fault(told), (ErrorKind::StartFailed, false));
            assert_eq!(log.all(), ["start", "dropped"]);
            assert_eq!(counts(&actor), (0, 0, 3));
        }
    }
}

#[derive(Actor)]
struct Hanging(Gate);

#[handlers]
impl Hanging {
    #[on_start]
    async fn start(&mut self) {
        self.0.cancelled().await;
    }

    fn work(&mut self) {}
}

#[tokio::test(start_paused = true)]
async fn a_start_that_hangs_ends_one_stop_timeout_after_a_stop_or_the_last_handle() {
    let hanging = || Hanging(Gate::new());
    let factory = || Hanging::supervise(std::future::pending::<Hanging>).spawn();
    let actors = || [hanging().spawn(), Hanging::pool(2, hanging).spawn(), factory()];
    let (stopped, dropped) = (actors(), actors());
    sleep(ms(60_000)).await;
    let began = Instant::now();
    let ends = Vec::from_iter(stopped.iter().chain(&dropped).map(|actor| actor.stopped()));
    stopped.iter().for_each(|actor| drop(actor.stop()));
    drop(dropped);
    let reasons = within(31_000, join_all(ends)).await;
    assert_eq!(began.elapsed(), ms(30_000));
    assert!(reasons[0].to_string().contains("30s after a stop"), "{reasons:?}");
}

/// An actor in each shape whose start waits for `gate`.
fn gated(gate: &Gate) -> [HangingHandle; 4] {
    let hanging = || {
        let gate = gate.clone();
        move || Hanging(gate.clone())
    };
    let in_factory = gate.clone();
    let factory = move || {
        in_factory.clone().cancelled_owned().map({
            let gate = in_factory.clone();
            |()| Hanging(gate)
        })
    };
    [
        hanging()().spawn(),
        Hanging::supervise(hanging()).spawn(),
        Hanging::pool(3, hanging()).spawn(),
        Hanging::supervise(factory).spawn(),
    ]
}

#[tokio::test(start_paused = true)]
async fn stop_ends_a_start_that_hangs_whatever_is_queued() {
    for actor in gated(&Gate::new()) {
        assert_eq!(fault(actor.work().await).0, ErrorKind::Timeout);
        actor.work().try_tell().unwrap();
        let ask = tokio::spawn(actor.work().timeout(ms(600_000)).into_future());
        settle().await;
        let began = Instant::now();
        within(31_000, actor.stop()).await;
        assert_eq!(began.elapsed(), ms(30_000));
        assert_eq!(fault(ask.await.unwrap()), (ErrorKind::StartFailed, false));
        assert!(matches!(actor.stopped().await, StopReason::StartFailed(_)));
        assert_eq!(counts(&actor), (0, 0, 3));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_holds_although_its_future_and_the_last_handle_are_dropped() {
    for actor in gated(&Gate::new()) {
        actor.work().try_tell().unwrap();
        let end = actor.stopped();
        drop((actor.stop(), actor));
        assert!(matches!(within(31_000, end).await, StopReason::StartFailed(_)));
    }
}

#[tokio::test(start_paused = true)]
async fn queued_tells_wait_out_a_slow_start_after_the_last_handle() {
    let gate = Gate::new();
    let ends = gated(&gate).map(|actor| {
        actor.work().try_tell().unwrap();
        actor.stopped()
    });
    sleep(ms(600_000)).await;
    gate.cancel();
    assert!(within(1, join_all(ends)).await.iter().all(StopReason::is_normal));
}

#[tokio::test(start_paused = true)]
async fn queued_tells_wait_out_a_slow_start_until_the_supervisors_deadline() {
    let gate = Gate::new();
    let stops = gated(&gate).map(|actor| {
        let root = Supervisor::new(Strategy::OneForOne).stop_deadline(ms(90_000));
        root.adopt(actor).work().try_tell().unwrap();
        root.stop()
    });
    sleep(ms(80_000)).await;
    gate.cancel();
    for report in within(1, join_all(stops)).await {
        assert_eq!((report.killed().len(), report.dead_letters()), (0, 0));
    }
}
