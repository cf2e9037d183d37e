//! `stop()`, `kill()`, `#[on_stop]` and `stopped()`.

use actors_core::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use crate::support::*;

#[derive(Actor)]
struct Closer(Witness);

#[handlers]
impl Closer {
    async fn hang(&mut self) {
        std::future::pending::<()>().await;
    }

    async fn end_self(&mut self, cx: &Context<Self>, kill: bool) {
        if kill { cx.handle().kill() } else { cx.handle().stop() }.await;
        self.0.0.push("went on".into());
    }

    async fn stop_then_call_self(&mut self, cx: &Context<Self>) -> (ErrorKind, bool) {
        cx.stop();
        fault(cx.handle().hang().await)
    }

    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) {
        sleep(ms(200)).await;
        assert_eq!(fault(cx.handle().hang().await), (ErrorKind::Stopped, false));
        self.0.0.push("stop".into());
    }
}

fn closer() -> (CloserHandle, Log<String>) {
    let log = Log::default();
    (Closer(Witness(log.clone())).spawn_with(Options::new().mailbox(8)), log)
}

#[tokio::test(start_paused = true)]
async fn every_waiter_early_or_late_sees_the_hook_done_and_the_state_dropped() {
    let (actor, log) = closer();
    let waiters = [0, 0, 0, 1000].map(|delay| {
        let (actor, log) = (actor.clone(), log.clone());
        tokio::spawn(async move {
            sleep(ms(delay)).await;
            (actor.stopped().await.is_normal(), log.all())
        })
    });
    actor.stop();
    for seen in within(1001, join_all(waiters)).await {
        assert_eq!(seen.unwrap(), (true, vec!["stop".into(), "dropped".into()]));
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_handle_stops_and_no_waiter_or_weak_handle_prevents_it() {
    let (actor, log) = closer();
    let (_started, stopped, _weak) = (actor.started(), actor.stopped(), actor.downgrade());
    let last = actor.clone();
    drop(actor);
    sleep(ms(1000)).await;
    assert!(log.all().is_empty());
    drop(last);
    assert!(within(201, stopped).await.is_normal());
    assert_eq!(log.all(), ["stop", "dropped"]);
}

#[tokio::test(start_paused = true)]
async fn stop_acts_when_called_needs_no_room_and_refuses_those_in_line() {
    let (actor, log, gate) = full().await;
    let (ask, tell) = (tokio::spawn(actor.push(1)), tokio::spawn(actor.push(2).tell()));
    settle().await;
    drop(actor.stop());
    assert_eq!(fault(actor.push(3).try_tell()), (ErrorKind::Stopped, false));
    assert_eq!(fault(within(1, ask).await.unwrap()), (ErrorKind::Stopped, false));
    assert_eq!(fault(within(1, tell).await.unwrap()), (ErrorKind::Stopped, false));
    gate.cancel();
    assert!(within(1, actor.stopped()).await.is_normal());
    assert_eq!(log.all(), [0]);
}

#[tokio::test(start_paused = true)]
async fn kill_ends_a_stuck_turn_fails_a_full_mailbox_and_skips_the_hook() {
    let (actor, log) = closer();
    let running = tokio::spawn(actor.hang());
    settle().await;
    let queued: Vec<_> = (0..9).map(|_| tokio::spawn(actor.hang())).collect();
    settle().await;
    drop(actor.kill());
    assert!(matches!(within(1, actor.stopped()).await, StopReason::Killed));
    assert_eq!(fault(within(1, running).await.unwrap()), (ErrorKind::Stopped, true));
    for ask in queued {
        assert_eq!(fault(within(1, ask).await.unwrap()), (ErrorKind::Stopped, false));
    }
    assert_eq!((log.all(), counts(&actor)), (vec!["dropped".into()], (0, 1, 8)));
}

#[tokio::test(start_paused = true)]
async fn kill_cuts_short_a_stop_in_progress() {
    let (actor, log) = closer();
    actor.stop();
    settle().await;
    within(1, actor.kill()).await;
    assert!(matches!(actor.stopped().await, StopReason::Killed));
    assert_eq!(log.all(), ["dropped"]);
}

#[tokio::test(start_paused = true)]
async fn stop_and_kill_awaited_in_the_actors_own_turn_are_ready_at_once() {
    for kill in [false, true] {
        let (actor, log) = closer();
        within(1, actor.end_self(kill)).await.unwrap();
        assert_eq!(within(201, actor.stopped()).await.is_normal(), !kill);
        assert_eq!(log.all()[0], "went on");
    }
}

#[tokio::test(start_paused = true)]
async fn the_contexts_handle_refuses_calls_once_the_mailbox_is_closed() {
    let (actor, _) = closer();
    assert_eq!(actor.stop_then_call_self().await.unwrap(), (ErrorKind::Stopped, false));
    assert!(within(201, actor.stopped()).await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn an_ended_actor_takes_every_operation_twice_and_keeps_its_reason() {
    for panicked in [false, true] {
        let (actor, _) = recorder(Options::new());
        if panicked {
            actor.explode().try_tell().unwrap();
        }
        actor.stop().await;
        for _ in 0..2 {
            within(1, actor.stop()).await;
            within(1, actor.kill()).await;
            assert_eq!(fault(within(1, actor.push(1).tell()).await), (ErrorKind::Stopped, false));
            assert_eq!(fault(within(1, actor.push(1)).await), (ErrorKind::Stopped, false));
        }
        let reason = actor.stopped().await;
        assert_eq!((reason.is_normal(), reason.failure().is_some()), (!panicked, panicked));
    }
}

in_each_mode! {
    #[tokio::test(start_paused = true)]
    async fn stop_handles_the_queue_then_runs_the_hook_then_drops_the_state() {
        let (actor, log) = hooked(Plan::default());
        (0..2).for_each(|_| actor.work(Act::Succeed).try_tell().unwrap());
        within(1, actor.stop()).await;
        assert_eq!(log.all(), ["start", "work", "work", "stop: stopped normally", "dropped"]);
    }

    #[tokio::test(start_paused = true)]
    async fn kill_runs_neither_the_queue_nor_the_hook() {
        let (actor, log) = hooked(Plan::default());
        actor.started().await.unwrap();
        actor.work(Act::Succeed).try_tell().unwrap();
        within(1, actor.kill()).await;
        assert_eq!(log.all(), ["start", "dropped"]);
    }

    #[tokio::test(start_paused = true)]
    async fn every_waiter_learns_of_a_failed_stop_hook() {
        for stop in [Act::Fail, Act::Panic] {
            let (actor, log) = hooked(Plan { stop, ..Plan::default() });
            let waiters = [actor.stopped(), actor.stopped()].map(tokio::spawn);
            actor.stop();
            for reason in within(100, join_all(waiters)).await {
                let StopReason::StopFailed(failure) = reason.unwrap() else { panic!("{stop:?}") };
                assert_eq!((failure.handler(), failure.message()), ("on_stop", "flush failed"));
                assert_eq!(failure.is_panic(), stop == Act::Panic);
            }
            assert_eq!(log.all(), ["start", "stop: stopped normally", "dropped"]);
        }
    }
}
