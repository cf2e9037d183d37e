//! Futures that run beside their actor.

use actors_core::prelude::*;
use futures::{FutureExt, future::BoxFuture};
use tokio::time::sleep;

use crate::support::*;

#[derive(Actor)]
struct Owner(Log<String>);

#[handlers]
impl Owner {
    fn begin(&mut self, work: BoxFuture<'static, u32>, cx: &Context<Self>) -> Task {
        cx.spawn(work, |me, output| me.done(output))
    }

    fn done(&mut self, output: u32) -> u32 {
        self.0.push(format!("done {output}"));
        output
    }

    async fn nap(&mut self, millis: u64) {
        sleep(ms(millis)).await;
        self.0.push("napped".into());
    }

    /// Its own future is ready by the end of each turn.
    async fn go_on(&mut self, cx: &Context<Self>) {
        cx.spawn(async {}, |me, ()| me.go_on());
        sleep(ms(1)).await;
    }

    fn explode(&mut self) {
        panic!("boom");
    }

    #[on_stop]
    fn finish(&mut self) {
        self.0.push("stop".into());
    }
}

fn owner() -> (OwnerHandle, Log<String>) {
    let log = Log::default();
    let theirs = log.clone();
    (
        Owner::supervise(move || Owner(theirs.clone())).options(Options::new().mailbox(1)).spawn(),
        log,
    )
}

/// Logs when it is dropped, and gives how long it took.
fn work(log: &Log<String>, millis: u32) -> BoxFuture<'static, u32> {
    let witness = Witness(log.clone());
    sleep(ms(millis.into())).map(move |()| (millis, witness).0).boxed()
}

#[tokio::test(start_paused = true)]
async fn it_runs_during_a_turn_and_its_output_passes_a_full_mailbox() {
    let (owner, log) = owner();
    owner.begin(work(&log, 10)).await.unwrap();
    for millis in [50, 50] {
        owner.nap(millis).tell().await.unwrap();
    }
    sleep(ms(200)).await;
    assert_eq!(log.all(), ["dropped", "napped", "done 10", "napped"]);
}

#[tokio::test(start_paused = true)]
async fn it_can_ask_its_own_actor() {
    let (owner, log) = owner();
    owner.begin(owner.done(1).map(|one| one.unwrap() + 1).boxed()).await.unwrap();
    settle().await;
    assert_eq!(log.all(), ["done 1", "done 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_it_during_a_turn_and_holds_back_an_output_that_is_ready() {
    let (owner, log) = owner();
    let running = owner.begin(work(&log, 1000)).await.unwrap();
    let finished = owner.begin(work(&log, 5)).await.unwrap();
    owner.nap(50).tell().await.unwrap();
    sleep(ms(10)).await;
    running.cancel();
    finished.cancel();
    sleep(ms(2000)).await;
    assert_eq!(log.all(), ["dropped", "dropped", "napped"]);
    assert_eq!(counts(&owner), (0, 3, 0));
}

#[tokio::test(start_paused = true)]
async fn it_is_dropped_before_the_stop_hook_however_the_incarnation_ends() {
    for ending in ["stop", "restart", "drop", "kill"] {
        let (owner, log) = owner();
        let stopped = owner.stopped();
        owner.begin(work(&log, 1000)).await.unwrap();
        match ending {
            "stop" => owner.stop().await,
            "kill" => owner.kill().await,
            "restart" => _ = tokio::join!(owner.explode(), sleep(ms(2000))),
            _ => _ = (drop(owner), within(1, stopped).await),
        }
        assert_eq!(log.all(), ["dropped", "stop"][..if ending == "kill" { 1 } else { 2 }]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_delivers_the_outputs_that_are_ready_and_a_kill_counts_them() {
    for (is_killed, delivered) in [(false, 100), (true, 0)] {
        let (owner, log) = owner();
        for _ in 0..100 {
            owner.begin(sleep(ms(5)).map(|()| 7).boxed()).await.unwrap();
        }
        owner.begin(work(&log, 1000)).await.unwrap();
        owner.nap(20).tell().await.unwrap();
        sleep(ms(10)).await;
        within(20, if is_killed { owner.kill() } else { owner.stop() }).await;
        let done = log.all().iter().filter(|line| *line == "done 7").count() as u64;
        assert_eq!((done, counts(&owner).2), (delivered, 100 - delivered));
    }
}

#[tokio::test(start_paused = true)]
async fn outputs_that_spawn_again_do_not_hold_up_a_stop() {
    let (owner, _) = owner();
    owner.go_on().await.unwrap();
    within(10, owner.stop()).await;
    assert_eq!(counts(&owner).2, 0);
}

#[test]
fn an_actor_without_hooks_ends_only_after_a_future_that_is_being_polled_elsewhere() {
    #[derive(Actor)]
    struct Bare;

    #[handlers]
    impl Bare {
        fn begin(&mut self, work: BoxFuture<'static, ()>, cx: &Context<Self>) {
            cx.spawn(work, |me, ()| me.begin(async {}.boxed()));
        }
    }

    threaded_runtime().block_on(async {
        for _ in 0..200 {
            let (actor, log) = (Bare.spawn(), Log::default());
            let witness = Witness(log.clone());
            let work = async move {
                let _witness = witness;
                loop {
                    tokio::task::yield_now().await;
                }
            };
            actor.begin(work.boxed()).await.unwrap();
            actor.stop().await;
            assert_eq!(log.all(), ["dropped"]);
        }
    });
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_it_fails_the_actor() {
    let owner = Owner(Log::default()).spawn();
    owner.begin(async { panic!("in the background") }.boxed()).await.unwrap();
    let reason = owner.stopped().await;
    let failure = reason.failure().unwrap();
    assert_eq!((failure.is_panic(), failure.message()), (true, "in the background"));
}

#[test]
fn with_a_detached_context_it_never_runs() {
    let log = Log::default();
    let witness = Witness(log.clone());
    Owner(log.clone())
        .begin(async move { unreachable!("{:?}", { witness }.0) }.boxed(), &Context::detached());
    assert_eq!(log.all(), ["dropped"]);
}
