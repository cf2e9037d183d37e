//! Spawning on the wrong runtime or a named one, and runtimes that shut down.

use std::{pin::pin, sync::mpsc};

use actors_core::prelude::*;
use futures::{FutureExt, executor::block_on, poll};
use tokio::runtime::{Builder, Handle};

use crate::support::*;

#[test]
#[should_panic(expected = "`Recorder` was spawned outside a Tokio runtime")]
fn spawning_outside_a_runtime_says_so() {
    let _ = Recorder::default().spawn();
}

#[test]
#[should_panic(expected = "timers are disabled")]
fn spawning_without_timers_says_so() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let _entered = runtime.enter();
    let _ = Recorder::default().spawn();
}

#[test]
#[should_panic(expected = "timers are disabled")]
fn naming_a_runtime_without_timers_says_so() {
    let runtime = Builder::new_current_thread().build().unwrap();
    recorder(Options::new().runtime(runtime.handle().clone()));
}

#[derive(Actor)]
struct Resident(#[expect(dead_code, reason = "only its drop matters")] Witness);

#[handlers]
impl Resident {
    fn home(&mut self) -> tokio::runtime::Id {
        Handle::current().id()
    }

    #[blocking]
    fn wait(&mut self, entered: mpsc::Sender<()>, release: mpsc::Receiver<()>) {
        entered.send(()).unwrap();
        let _ = release.recv();
    }
}

#[test]
fn an_actor_runs_on_the_runtime_that_its_options_name() {
    let (home, away) = (threaded_runtime(), threaded_runtime());
    let options = Options::new().runtime(home.handle().clone());
    let ask = async { Resident(Witness(Log::default())).spawn_with(options).home().await };
    assert_eq!(away.block_on(ask).unwrap(), home.handle().id());
}

#[test]
fn a_shutdown_fails_running_queued_and_waiting_asks() {
    let runtime = threaded_runtime();
    let (actor, _) = recorder(Options::new().mailbox(1).runtime(runtime.handle().clone()));
    block_on(async {
        let entered = Gate::new();
        let mut running = pin!(actor.hold(entered.clone(), Gate::new()));
        assert!(poll!(&mut running).is_pending());
        entered.cancelled().await;
        let (mut queued, mut waiting) = (pin!(actor.push(1)), pin!(actor.push(2)));
        assert!(poll!(&mut queued).is_pending() && poll!(&mut waiting).is_pending());
        drop(runtime);
        assert_eq!(fault(running.await), (ErrorKind::Stopped, true));
        assert_eq!(fault(queued.await), (ErrorKind::Stopped, false));
        assert_eq!(fault(waiting.await), (ErrorKind::Stopped, false));
        assert_eq!(fault(actor.push(3).await), (ErrorKind::Stopped, false));
        assert!(matches!(actor.stopped().await, StopReason::RuntimeShutdown));
    });
    assert_eq!(counts(&actor), (0, 1, 1));
}

#[test]
fn an_actor_spawned_on_a_dead_runtime_has_ended() {
    let handle = threaded_runtime().handle().clone();
    let (actor, _) = recorder(Options::new().runtime(handle));
    assert_eq!(fault(actor.push(1).blocking_ask()), (ErrorKind::Stopped, false));
    assert!(actor.started().now_or_never().unwrap().is_err());
}

#[test]
fn a_shutdown_during_a_blocking_turn_announces_the_end_only_after_the_state_is_dropped() {
    for is_supervised in [false, true] {
        let (runtime, log) = (threaded_runtime(), Log::default());
        let options = Options::new().runtime(runtime.handle().clone());
        let witnessed = log.clone();
        let build = move || Resident(Witness(witnessed.clone()));
        let actor = if is_supervised {
            Resident::supervise(build).options(options).spawn()
        } else {
            build().spawn_with(options)
        };
        let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
        actor.wait(entered, released).try_tell().unwrap();
        has_entered.recv().unwrap();
        runtime.shutdown_timeout(ms(100));
        assert!(actor.stopped().now_or_never().is_none(), "the turn still has the state");
        drop(release);
        block_on(actor.stopped());
        assert_eq!(log.all(), ["dropped"]);
    }
}

#[test]
fn a_shutdown_during_a_blocking_turn_is_no_timeout() {
    let runtime = threaded_runtime();
    let options = Options::new().runtime(runtime.handle().clone());
    let actor = Resident(Witness(Log::default())).spawn_with(options);
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let mut ask = Box::pin(actor.wait(entered, released));
    assert!(ask.as_mut().now_or_never().is_none());
    has_entered.recv().unwrap();
    runtime.shutdown_timeout(ms(100));
    let early = ask.as_mut().now_or_never();
    drop(release);
    assert_eq!(fault(early.unwrap_or_else(|| block_on(ask))), (ErrorKind::Stopped, true));
}
