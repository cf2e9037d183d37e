//! Actors on threads of their own, and the values that are bound to those.

use std::{
    collections::HashSet,
    rc::Rc,
    sync::{Arc, Barrier, mpsc},
    thread::{self, ThreadId},
};

use actors_core::{Supervised, ThreadBound, prelude::*};

use crate::support::*;

type Steps = Log<(&'static str, ThreadId)>;

/// It is not `Send`, and logs where each step runs.
struct Native(Rc<Steps>);

impl Native {
    fn new(steps: &Steps) -> ThreadBound<Self> {
        let native = Self(Rc::new(steps.clone()));
        native.step("factory");
        ThreadBound::new(native)
    }

    fn step(&self, name: &'static str) {
        self.0.push((name, thread::current().id()));
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        self.step("drop");
    }
}

#[derive(Actor)]
struct Host(ThreadBound<Native>);

#[handlers]
impl Host {
    #[on_start]
    #[blocking]
    fn start(&mut self) {
        self.0.step("start");
    }

    fn sync(&mut self) {
        self.0.step("sync");
    }

    async fn awaits(&mut self, cx: &Context<Self>) {
        tokio::time::sleep(ms(1)).await;
        self.0.step("async");
        cx.spawn(async { thread::current().id() }, |me, task| me.spawned(task));
    }

    fn spawned(&mut self, task: ThreadId, cx: &Context<Self>) {
        assert_ne!(task, thread::current().id());
        self.0.step("output");
        cx.after(ms(1), |me| me.explode());
    }

    #[blocking]
    fn relay(&mut self, other: RecorderHandle) -> Result<u32, AskError> {
        self.0.step("blocking");
        tokio::runtime::Handle::current().block_on(other.push(1))?;
        other.push_after(ms(20), 2).blocking_ask()
    }

    #[blocking]
    fn meet(&mut self, others: Arc<Barrier>) {
        others.wait();
    }

    fn explode(&mut self) {
        panic!("boom");
    }

    #[on_stop]
    fn finish(&mut self) {
        self.0.step("stop");
    }
}

fn own_thread() -> Options {
    Options::new().own_thread().block_threshold(ms(1)).on_block(OnBlock::Fail)
}

fn host(steps: &Steps) -> Supervised<Host> {
    let steps = steps.clone();
    Host::supervise(move || Host(Native::new(&steps))).options(own_thread())
}

fn names(steps: &Steps) -> String {
    Vec::from_iter(steps.all().iter().map(|(name, _)| *name)).join(" ")
}

fn threads(steps: &Steps) -> HashSet<ThreadId> {
    steps.all().iter().map(|(_, thread)| *thread).collect()
}

#[tokio::test]
async fn every_step_of_every_incarnation_runs_on_the_one_thread_where_it_may_block() {
    let (steps, root) = (Steps::default(), Supervisor::new(Strategy::OneForOne));
    let (host, (other, _)) = (root.child(host(&steps)).await.unwrap(), recorder(Options::new()));
    assert_eq!(host.relay(other).await.unwrap().unwrap(), 2);
    host.awaits().await.unwrap();
    while host.stats().unwrap().restarts() == 0 {
        settle().await;
    }
    host.sync().await.unwrap();
    assert!(root.stop().await.is_clean());
    let first = "factory start blocking async output stop drop";
    assert_eq!(names(&steps), format!("{first} factory start sync stop drop"));
    assert!(threads(&steps).len() == 1 && !threads(&steps).contains(&thread::current().id()));
    assert_eq!(host.stats().unwrap().blocked_turns(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_waits_for_it_while_it_is_awake_and_no_longer() {
    let (began, (actor, log)) = (tokio::time::Instant::now(), recorder(own_thread()));
    for n in 0..100 {
        assert_eq!(actor.push_after(ms(1000), n).await.unwrap(), n);
    }
    actor.stop().await;
    settle().await;
    assert_eq!((began.elapsed().as_secs(), log.all().len()), (100, 100));
}

#[tokio::test]
async fn each_worker_of_a_pool_has_a_thread() {
    let (steps, others) = (Steps::default(), Arc::new(Barrier::new(3)));
    let theirs = steps.clone();
    let pool = Host::pool(3, move || Host(Native::new(&theirs))).options(own_thread()).spawn();
    let meetings = (0..3).map(|_| pool.meet(Arc::clone(&others)));
    futures::future::try_join_all(meetings).await.unwrap();
    pool.stop().await;
    assert_eq!(threads(&steps).len(), 3);
}

#[derive(Actor)]
struct Plain(mpsc::Sender<ThreadId>);

#[handlers]
impl Plain {
    /// Its own wake-up comes while it is parked for something else.
    #[allow_blocking]
    fn wait_beside_a_task(&mut self, other: RecorderHandle, cx: &Context<Self>) {
        cx.spawn(async {}, |me, ()| me.note());
        other.push_after(ms(5), 0).blocking_ask().unwrap();
    }

    fn note(&mut self) {
        self.0.send(thread::current().id()).unwrap();
    }
}

#[test]
fn a_plain_actor_has_one_too_which_ends_with_its_last_handle() {
    let (runtime, (notes, noted)) = (threaded_runtime(), mpsc::channel());
    let options = Options::new().runtime(runtime.handle().clone());
    let (other, _) = recorder(options.clone());
    let actor = Plain(notes).spawn_with(options.own_thread().caller_runs());
    runtime.block_on(actor.note()).unwrap();
    actor.wait_beside_a_task(other).blocking_ask().unwrap();
    let [first, second] = [(); 2].map(|()| noted.recv().unwrap());
    assert!(first == second && first != thread::current().id());
    drop(actor);
    noted.recv().unwrap_err();
}

#[test]
fn the_runtimes_shutdown_ends_it_on_its_thread() {
    let (runtime, steps) = (threaded_runtime(), Steps::default());
    let host = runtime.block_on(async {
        let host = host(&steps).spawn();
        host.started().await.map(|()| host).unwrap()
    });
    drop(runtime);
    assert_eq!((names(&steps).as_str(), threads(&steps).len()), ("factory start drop", 1));
    assert!(matches!(futures::executor::block_on(host.stopped()), StopReason::RuntimeShutdown));
}

#[test]
fn a_turn_that_blocks_takes_no_thread_of_the_blocking_pool_and_holds_up_no_shutdown() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().max_blocking_threads(1).build().unwrap();
    let (others, steps) = (Arc::new(Barrier::new(2)), Steps::default());
    let host = runtime.block_on(async {
        let host = host(&steps).spawn();
        host.meet(Arc::clone(&others)).try_tell().unwrap();
        host.meet(Arc::clone(&others)).try_tell().unwrap();
        let others = Arc::clone(&others);
        within(20_000, tokio::task::spawn_blocking(move || others.wait())).await.unwrap();
        while host.stats().unwrap().mailbox_depth() > 0 {
            settle().await;
        }
        host
    });
    drop(runtime);
    others.wait();
    futures::executor::block_on(host.stopped());
}

#[tokio::test]
async fn a_bound_value_without_the_option_or_from_elsewhere_fails_the_start_and_says_what_to_do() {
    let steps = Steps::default();
    let without_option = host(&steps).options(Options::new()).temporary().spawn();
    let from_elsewhere = Host(Native::new(&steps)).spawn_with(own_thread());
    for host in [without_option, from_elsewhere] {
        let error = host.started().await.unwrap_err().to_string();
        assert!(error.contains("with `Options::own_thread()`"), "{error}");
    }
    // The value of the second is leaked, since it cannot be dropped where it is.
    assert_eq!(names(&steps).matches("drop").count(), 1);
}

#[tokio::test]
async fn a_unit_test_can_use_a_bound_value_but_an_actor_that_only_happens_to_be_there_cannot() {
    #[derive(Actor)]
    struct Stray(ThreadBound<Rc<u8>>);

    #[handlers]
    impl Stray {
        fn read(&self) -> u8 {
            **self.0
        }
    }

    let stray = Stray(ThreadBound::new(Rc::new(7)));
    assert_eq!(stray.read(), 7);
    assert_eq!(fault(stray.spawn().read().await), (ErrorKind::Panicked, true));
}
