//! The watchdog and `#[blocking]`, on real threads and in real time.

#[path = "actors/support/capture.rs"]
mod capture;

use std::{
    sync::mpsc,
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use actors_core::prelude::*;
use capture::{events, traced};
use futures::future::join_all;
use tokio::runtime::{Builder, Runtime};

const THRESHOLD: Duration = Duration::from_millis(100);
/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(20);
const BLOCK: &str = "blocking its thread";

/// Blocks whoever waits on it until the sender is dropped.
struct Latch(mpsc::Receiver<()>);

impl Latch {
    fn new() -> (mpsc::Sender<()>, Self) {
        let (release, latch) = mpsc::channel();
        (release, Self(latch))
    }

    fn wait(self) {
        let _ = self.0.recv_timeout(PATIENCE);
    }
}

#[derive(Actor, Default)]
struct Worker {
    at_start: Option<Latch>,
    done: Vec<u32>,
}

#[handlers]
impl Worker {
    #[on_start]
    fn start(&mut self) {
        self.at_start.take().into_iter().for_each(Latch::wait);
    }

    fn wait(&mut self, latch: Latch) {
        latch.wait();
    }

    async fn wait_between_awaits(&mut self, latch: Latch) {
        tokio::task::yield_now().await;
        latch.wait();
        tokio::task::yield_now().await;
    }

    #[allow_blocking]
    fn sleep(&mut self, time: Duration) {
        thread::sleep(time);
    }

    #[allow_blocking]
    async fn sleep_in_slices(&mut self, slice: Duration, slices: u32) {
        for _ in 0..slices {
            thread::sleep(slice);
            tokio::task::yield_now().await;
        }
    }

    async fn await_for(&mut self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    #[blocking]
    fn note_off_thread(&mut self, time: Duration, n: u32) -> ThreadId {
        thread::sleep(time);
        self.done.push(n);
        thread::current().id()
    }

    #[blocking]
    fn wait_off_thread(&mut self, entered: tokio::sync::oneshot::Sender<()>, latch: Latch) {
        entered.send(()).unwrap();
        latch.wait();
    }

    #[blocking]
    fn relay(&mut self, other: WorkerHandle) -> Result<Vec<u32>, AskError> {
        other.note(1).blocking_tell()?;
        other.note(2).blocking_ask()
    }

    fn note(&mut self, n: u32) -> Vec<u32> {
        self.done.push(n);
        self.done.clone()
    }
}

fn one_worker() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap()
}

fn blocked_turns(actor: &WorkerHandle) -> u64 {
    actor.stats().unwrap().blocked_turns()
}

/// Waits on this thread for the actor's `nth` report, counted from 1.
fn report(actor: &WorkerHandle, nth: usize) -> capture::Fields {
    let began = Instant::now();
    loop {
        if let Some(event) = events(actor, BLOCK).get(nth - 1) {
            return event.clone();
        }
        assert!(began.elapsed() < PATIENCE / 2, "no block was reported");
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_block_is_reported_once_while_it_lasts_and_the_turn_goes_on() {
    let runtime = one_worker();
    let actor = Worker::default().spawn_with(traced().runtime(runtime.handle().clone()));
    let handlers = [
        ("wait", WorkerHandle::wait as fn(&WorkerHandle, Latch) -> Call<Worker, ()>),
        ("wait_between_awaits", WorkerHandle::wait_between_awaits),
    ];
    for (nth, (name, call)) in (1..).zip(handlers) {
        let ((release, latch), began) = (Latch::new(), Instant::now());
        let ask = runtime.spawn(call(&actor, latch));
        let event = report(&actor, nth);
        assert!(began.elapsed() >= THRESHOLD);
        assert_eq!([&event["level"], &event["actor"], &event["handler"]], ["WARN", "Worker", name]);
        assert!(event["duration"].ends_with("ms"));
        thread::sleep(THRESHOLD * 2);
        assert_eq!((blocked_turns(&actor), events(&actor, BLOCK).len()), (nth as u64, nth));
        assert!(!ask.is_finished());
        drop(release);
        runtime.block_on(ask).unwrap().unwrap();
    }
}

#[test]
fn a_hook_that_blocks_is_reported_too() {
    let (runtime, (_release, latch)) = (one_worker(), Latch::new());
    let worker = Worker { at_start: Some(latch), ..Worker::default() };
    let actor = worker.spawn_with(traced().runtime(runtime.handle().clone()));
    assert_eq!(report(&actor, 1)["handler"], "on_start");
}

#[test]
fn fail_ends_the_turn_as_a_panic_once_it_lets_go() {
    let runtime = one_worker();
    for call in [WorkerHandle::wait, WorkerHandle::wait_between_awaits] {
        let options = traced().on_block(OnBlock::Fail).runtime(runtime.handle().clone());
        let (actor, (release, latch)) = (Worker::default().spawn_with(options), Latch::new());
        let ask = runtime.spawn(call(&actor, latch));
        report(&actor, 1);
        drop(release);
        let error = runtime.block_on(ask).unwrap().unwrap_err();
        assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Panicked, true));
        assert!(error.to_string().contains("blocked its thread"), "{error}");
    }
}

#[tokio::test]
async fn ignore_and_a_higher_threshold_report_nothing() {
    for options in [traced().on_block(OnBlock::Ignore), traced().block_threshold(PATIENCE)] {
        let actor = Worker::default().spawn_with(options);
        actor.sleep(THRESHOLD * 3).await.unwrap();
        assert_eq!((blocked_turns(&actor), events(&actor, BLOCK).len()), (0, 0));
    }
}

#[tokio::test]
async fn a_long_await_is_no_block() {
    let actor = Worker::default().spawn_with(traced().on_block(OnBlock::Fail));
    actor.await_for(THRESHOLD * 4).await.unwrap();
    assert_eq!(blocked_turns(&actor), 0);
}

#[tokio::test]
async fn many_short_turns_or_polls_are_no_block() {
    let actor = Worker::default().spawn_with(traced().throughput(128));
    let slice = THRESHOLD / 25;
    join_all((0..120).map(|_| actor.sleep(slice))).await.into_iter().for_each(Result::unwrap);
    actor.sleep_in_slices(slice, 100).await.unwrap();
    assert_eq!(blocked_turns(&actor), 0);
}

#[tokio::test]
async fn a_blocking_handler_runs_off_the_runtime_and_is_no_block() {
    let actor = Worker::default().spawn_with(traced().on_block(OnBlock::Fail));
    assert_ne!(actor.note_off_thread(THRESHOLD * 3, 1).await.unwrap(), thread::current().id());
    assert_eq!(blocked_turns(&actor), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn blocking_handlers_are_exclusive_and_in_order() {
    let actor = Worker::default().spawn();
    for n in 0..60 {
        let time = Duration::from_millis(u64::from(2 - n % 3));
        match n % 3 {
            2 => actor.note(n).try_tell().unwrap(),
            _ => actor.note_off_thread(time, n).try_tell().unwrap(),
        }
    }
    assert!(actor.note(60).await.unwrap().into_iter().eq(0..=60));
}

#[tokio::test]
async fn a_blocking_handler_can_make_blocking_calls() {
    let (actor, other) = (Worker::default().spawn(), Worker::default().spawn());
    assert_eq!(actor.relay(other).await.unwrap().unwrap(), [1, 2]);
}

#[tokio::test]
async fn a_kill_fails_the_queue_at_once_but_waits_for_a_blocking_turn() {
    let actor = Worker::default().spawn();
    let ((entered, has_entered), (release, latch)) =
        (tokio::sync::oneshot::channel(), Latch::new());
    actor.wait_off_thread(entered, latch).try_tell().unwrap();
    let queued = tokio::spawn(actor.note(1));
    has_entered.await.unwrap();
    let mut killed = actor.kill();
    assert_eq!(queued.await.unwrap().unwrap_err().kind(), ErrorKind::Stopped);
    assert!(futures::poll!(&mut killed).is_pending());
    drop(release);
    killed.await;
    assert!(matches!(actor.stopped().await, StopReason::Killed));
}

#[test]
fn a_lower_threshold_catches_a_shorter_block() {
    let runtime = one_worker();
    let options = traced().block_threshold(THRESHOLD / 5).runtime(runtime.handle().clone());
    let (actor, (_release, latch)) = (Worker::default().spawn_with(options), Latch::new());
    actor.wait(latch).try_tell().unwrap();
    let reported = report(&actor, 1)["duration"].trim_end_matches("ms").parse::<f64>().unwrap();
    assert!((20.0..100.0).contains(&reported), "{reported} ms");
}

/// Tests that suspend or measure a whole process, and so run again in one of their own.
#[cfg(target_os = "linux")]
mod alone {
    use std::{env, fs, process::Command};

    use super::*;

    fn in_own_process(test: impl FnOnce()) {
        const MARKER: &str = "ACTORS_TEST_IS_ALONE";
        if env::var_os(MARKER).is_some() {
            return test();
        }
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", thread::current().name().unwrap()]).env(MARKER, "1");
        let output = String::from_utf8(child.output().unwrap().stdout).unwrap();
        assert!(output.contains("ok. 1 passed"), "{output}");
    }

    #[derive(Actor)]
    #[actor(block_threshold = "500ms", on_block = fail)]
    struct Suspender;

    #[handlers]
    impl Suspender {
        fn suspend_process(&mut self) -> bool {
            let script = "sleep 0.05; kill -STOP $PPID; sleep 1; kill -CONT $PPID; sleep 0.05";
            Command::new("sh").args(["-c", script]).status().unwrap().success()
        }
    }

    #[test]
    fn a_suspended_process_raises_no_alarm() {
        in_own_process(|| {
            assert!(
                one_worker().block_on(async { Suspender.spawn().suspend_process().await }).unwrap()
            );
        });
    }

    /// Changes whenever the watchdog or the actor's thread has run.
    fn schedules() -> Vec<String> {
        let threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
        let statuses = threads.map(|it| fs::read_to_string(it.join("status")).unwrap());
        let ours = statuses.filter(|it| it.starts_with("Name:\tactors-"));
        let activity = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
        ours.map(|it| it.lines().filter(activity).collect()).collect()
    }

    #[test]
    fn an_idle_actor_and_the_watchdog_use_no_cpu_and_wake_when_needed() {
        in_own_process(|| {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(1).thread_name("actors-worker").enable_time();
            let runtime = builder.build().unwrap();
            let actor = Worker::default().spawn_with(traced().runtime(runtime.handle().clone()));
            actor.note(1).blocking_ask().unwrap();
            let is_quiet = |_| {
                let before = schedules();
                thread::sleep(THRESHOLD * 2);
                before.len() == 2 && before == schedules() && !before.concat().contains("running")
            };
            assert!((0..20).any(is_quiet), "{:?}", schedules());

            let (_release, latch) = Latch::new();
            actor.wait(latch).try_tell().unwrap();
            assert_eq!(report(&actor, 1)["handler"], "wait");
        });
    }
}
