//! Work and memory at ten times the size. The allocator counts for the whole process, so the tests
//! take turns.

use std::{
    alloc::System,
    future::poll_fn,
    pin::pin,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::prelude::*;
use futures::future::join_all;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::{runtime::Builder, sync::mpsc, time::sleep};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

static POLLS: AtomicUsize = AtomicUsize::new(0);

#[derive(Actor)]
struct Idler;

#[handlers]
impl Idler {
    fn ping(&self) {}

    fn follow(&mut self, other: IdlerHandle, cx: &Context<Self>) {
        cx.watch(&other, |me, _| me.ping());
    }

    async fn breed(&mut self, cx: &Context<Self>) -> IdlerHandle {
        cx.child(Idler::supervise(|| Idler)).await.unwrap()
    }

    fn work(&mut self, cx: &Context<Self>) -> Task {
        cx.spawn(counted(sleep(Duration::from_secs(1))), |me, ()| me.ping())
    }

    #[reentrant]
    async fn nap(_this: &This<Self>) {
        counted(sleep(Duration::from_secs(1))).await;
    }
}

fn alone(test: impl Future<Output = ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(test);
}

async fn counted<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|task| {
        POLLS.fetch_add(1, Relaxed);
        future.as_mut().poll(task)
    })
    .await
}

fn assert_polls_are_linear(work: impl AsyncFn(usize)) {
    alone(async {
        let mut each = Vec::new();
        for size in [1000, 10_000] {
            POLLS.store(0, Relaxed);
            work(size).await;
            each.push(POLLS.load(Relaxed) as f64 / size as f64);
        }
        assert!(each[0] >= 1.0 && each[1] <= 2.0 * each[0], "polls for each: {each:?}");
    });
}

#[test]
fn senders_that_wait_for_room_are_seldom_woken_however_many_there_are() {
    alone(async {
        for senders in [200, 2000] {
            let (actor, each) = (Idler.spawn(), 500);
            POLLS.store(0, Relaxed);
            let send = |actor: IdlerHandle| async move {
                for _ in 0..each {
                    actor.ping().tell().await.unwrap();
                }
            };
            join_all((0..senders).map(|_| tokio::spawn(counted(send(actor.clone()))))).await;
            let polls = POLLS.load(Relaxed);
            assert!(polls * 20 < senders * each, "{polls} polls of {senders} senders");
        }
    });
}

#[test]
fn publishing_to_many() {
    assert_polls_are_linear(async |size| {
        let (topic, (sender, _receiver)) = (Topic::new(), mpsc::channel(size));
        for _ in 0..size {
            let sender = sender.clone();
            topic.subscribe(Tell::from_fn(move |()| {
                let sender = sender.clone();
                counted(async move {
                    sender.send(()).await.map_err(|_| TellError::new(ErrorKind::Stopped, false))
                })
            }));
        }
        assert_eq!(topic.publish(()).await.delivered(), size);
    });
}

#[test]
fn joining_many_tells() {
    for capacity in [1, 10_000] {
        assert_polls_are_linear(async |size| {
            let actors = [(); 500].map(|()| Idler.spawn_with(Options::new().mailbox(capacity)));
            let tells = actors.iter().cycle().take(size).map(|it| counted(it.ping().tell()));
            assert!(join_all(tells).await.iter().all(Result::is_ok));
        });
    }
}

#[test]
fn one_poll_of_a_join_sends_all_its_tells() {
    alone(async {
        let actor = Idler.spawn();
        let _ = futures::poll!(join_all((0..1000).map(|_| actor.ping().tell())));
        assert_eq!(actor.stats().unwrap().mailbox_depth(), 1000);
    });
}

#[test]
fn joining_many_asks() {
    assert_polls_are_linear(async |size| {
        let actors: Vec<_> = (0..size).map(|_| Idler.spawn()).collect();
        let mut asks = pin!(join_all(actors.iter().map(|it| counted(it.ping()))));
        assert!(futures::poll!(&mut asks).is_pending());
        sleep(Duration::from_secs(1)).await;
        assert!(asks.await.iter().all(Result::is_ok));
    });
}

#[test]
fn many_overlapping_turns_wake_together() {
    assert_polls_are_linear(async |size| {
        let actor = Idler.spawn_with(Options::new().mailbox(size).max_in_flight(size));
        (0..size).for_each(|_| actor.nap().try_tell().unwrap());
        actor.stop().await;
    });
}

#[test]
fn many_spawned_futures_end_together() {
    assert_polls_are_linear(async |size| {
        let actor = Idler.spawn_with(Options::new().mailbox(size));
        (0..size).for_each(|_| actor.work().try_tell().unwrap());
        sleep(Duration::from_secs(2)).await;
        assert_eq!(actor.stats().unwrap().handled(), 2 * size as u64);
    });
}

const ACTORS: usize = 5000;

async fn live_bytes() -> isize {
    sleep(Duration::from_secs(60)).await;
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}

/// All live at once and then stop, and nothing happens afterwards. The runtime's queue keeps a word or
/// two for each.
async fn assert_nothing_is_kept(start: impl AsyncFn() -> IdlerHandle) {
    let before = live_bytes().await;
    let mut actors = Vec::new();
    for _ in 0..ACTORS {
        actors.push(start().await);
    }
    join_all(actors.into_iter().map(|actor| actor.stop())).await;
    let each = (live_bytes().await - before) / ACTORS as isize;
    assert!(each < 50, "{each} bytes are kept for each stopped actor");
}

#[test]
fn a_topic_keeps_no_stopped_actor() {
    alone(async {
        let topic = Topic::new();
        assert_nothing_is_kept(async || {
            let actor = Idler.spawn();
            topic.subscribe_actor(&actor, |actor, ()| actor.ping());
            actor
        })
        .await;
    });
}

#[test]
fn an_actor_keeps_no_subscription_that_has_ended() {
    alone(async {
        let (topic, actor) = (Topic::new(), Idler.spawn());
        let before = live_bytes().await;
        for _ in 0..ACTORS {
            topic.unsubscribe(topic.subscribe_actor(&actor, |actor, ()| actor.ping()));
            Topic::new().subscribe_actor(&actor, |actor, ()| actor.ping());
        }
        assert!(live_bytes().await - before < 10 * ACTORS as isize);
    });
}

#[test]
fn a_supervisor_or_parent_keeps_no_stopped_child() {
    alone(async {
        let (root, parent) = (Supervisor::new(Strategy::OneForOne), Idler.spawn());
        let child = || Idler::supervise(|| Idler);
        assert_nothing_is_kept(async || root.child(child()).await.unwrap()).await;
        assert_nothing_is_kept(async || root.child(Idler::pool(2, || Idler)).await.unwrap()).await;
        assert_nothing_is_kept(async || root.adopt(Idler.spawn())).await;
        assert_nothing_is_kept(async || parent.breed().await.unwrap()).await;
        assert_nothing_is_kept(async || {
            let inner = root.supervisor(Strategy::OneForAll);
            let actor = inner.child(child()).await.unwrap();
            inner.stop_on(actor.stopped());
            actor
        })
        .await;
    });
}

#[test]
fn a_group_keeps_no_stopped_member() {
    alone(async {
        let group = actors_core::Group::new();
        assert_nothing_is_kept(async || group.adopt(Idler.spawn())).await;
        assert_nothing_is_kept(async || group.child(Idler::supervise(|| Idler)).await.unwrap())
            .await;
    });
}

#[test]
fn an_actor_keeps_no_future_that_has_ended_or_was_cancelled() {
    alone(async {
        let (actor, before) = (Idler.spawn(), live_bytes().await);
        for _ in 0..ACTORS {
            actor.work().await.unwrap();
            actor.work().await.unwrap().cancel();
        }
        assert!(live_bytes().await - before < 50 * ACTORS as isize);
    });
}

#[test]
fn a_wait_for_a_supervisors_end_keeps_no_stopped_child() {
    alone(async {
        let root = Supervisor::new(Strategy::OneForOne);
        let started = AtomicUsize::new(0);
        assert_nothing_is_kept(async || {
            if started.fetch_add(1, Relaxed) == ACTORS - 1 {
                root.stop_on(std::future::pending::<()>());
            }
            root.child(Idler::supervise(|| Idler)).await.unwrap()
        })
        .await;
    });
}

#[test]
fn a_watcher_keeps_no_stopped_actor() {
    alone(async {
        let watcher = Idler.spawn();
        assert_nothing_is_kept(async || {
            let actor = Idler.spawn();
            watcher.follow(actor.clone()).await.unwrap();
            actor
        })
        .await;
    });
}

#[test]
fn a_registry_that_stays_in_use_gives_back_the_memory_of_a_burst() {
    alone(async {
        let (registry, before) = (Registry::new(), live_bytes().await);
        let register = |name: usize| registry.get_or_spawn(&name.to_string(), || Idler.spawn());
        drop((0..ACTORS).map(register).collect::<Vec<_>>());
        for name in ACTORS..3 * ACTORS {
            register(name).stop().await;
        }
        assert!(live_bytes().await - before < 30 * ACTORS as isize);
    });
}
