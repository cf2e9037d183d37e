//! Cyclic and joinable actors, and timers and watchers across an actor's end.

use crate::{
    node::*,
    shared::support::{Log, Recorder},
};

#[derive(Actor)]
struct Owner(PetHandle);

#[handlers]
impl Owner {
    fn pet(&self) -> PetHandle {
        self.0.clone()
    }
}

#[derive(Actor)]
struct Pet(WeakHandle<Owner>);

#[handlers]
impl Pet {
    fn owner(&self) -> Option<OwnerHandle> {
        self.0.upgrade()
    }
}

#[derive(Actor)]
struct Watcher(Log<String>);

#[handlers]
impl Watcher {
    fn observe(&mut self, node: NodeHandle, cx: &Context<Self>) {
        cx.watch(&node, |me, reason| me.gone(reason));
    }

    fn gone(&mut self, reason: StopReason) {
        self.0.push(reason.to_string());
    }

    fn tick_often(&mut self, cx: &Context<Self>) {
        cx.every(ms(10), |me| me.log("tick"));
        cx.after(MINUTE * 60, |me| me.log("late"));
    }

    fn log(&mut self, line: &str) {
        self.0.push(line.into());
    }

    #[on_stop]
    fn finish(&mut self) {
        self.log("stop");
    }
}

#[tokio::test(start_paused = true)]
async fn cyclic_actors_reach_each_other_and_still_end() {
    let owner = Owner::spawn_cyclic(|me| Owner(Pet(me.clone()).spawn()));
    let pet = owner.pet().await.unwrap();
    assert_eq!(pet.owner().await.unwrap().as_ref(), Some(&owner));
    let stopped = pet.stopped();
    drop((owner, pet));
    assert!(stopped.await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_spawn_cyclic_leaves_no_caller_waiting() {
    let mut escaped = None;
    let spawn = std::panic::AssertUnwindSafe(|| {
        Owner::spawn_cyclic(|me| {
            escaped = me.upgrade();
            panic!("boom")
        })
    });
    assert!(std::panic::catch_unwind(spawn).is_err());
    assert_eq!(fault(escaped.unwrap().pet().await), (ErrorKind::Stopped, false));
}

#[tokio::test(start_paused = true)]
async fn a_joinable_actor_gives_back_its_state_only_after_a_normal_stop() {
    let (recorder, joined) = Recorder::default().spawn_joinable();
    recorder.push(7).try_tell().unwrap();
    drop(recorder);
    assert_eq!(joined.await.unwrap().0.all(), [7]);

    let (recorder, joined) = Recorder::default().spawn_joinable();
    recorder.explode().try_tell().unwrap();
    assert!(matches!(joined.await, Err(StopReason::Failed(_))));

    let (recorder, joined) = Recorder::default().spawn_joinable();
    recorder.kill();
    assert!(matches!(joined.await, Err(StopReason::Killed)));
}

#[tokio::test(start_paused = true)]
async fn a_state_that_nobody_joins_is_dropped_before_the_end() {
    let world = World::default();
    let (node, _) = world.state("a").spawn_joinable();
    node.stop().await;
    assert_eq!(world.holders(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_watcher_hears_once_of_a_failed_start_and_never_of_a_restart() {
    let (world, log) = (World::default(), Log::default());
    let watcher = Watcher(log.clone()).spawn();
    world.trap("a start");
    let (a, b) = (world.state("a").spawn(), world.node("b").spawn());
    [&a, &b].into_iter().for_each(|it| watcher.observe(it.clone()).try_tell().unwrap());
    for outcome in within(100, join_all((0..3).map(|_| a.add()))).await {
        assert_eq!(fault(outcome), (ErrorKind::StartFailed, false));
    }
    crash(&b).await;
    assert!(matches!(&log.all()[..], [notice] if notice.contains("trapped in start")));
}

#[tokio::test(start_paused = true)]
async fn timers_do_not_keep_an_actor_alive() {
    let log = Log::default();
    let watcher = Watcher(log.clone()).spawn();
    watcher.tick_often().await.unwrap();
    sleep(ms(35)).await;
    let stopped = watcher.stopped();
    drop(watcher);
    within(15, stopped).await;
    sleep(MINUTE).await;
    assert_eq!(log.all(), ["tick", "tick", "tick", "stop"]);
}
