//! Children that never start, under the limit of their supervisor.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::{node::*, shared::support::Recorder};

/// Fails its first `failures` starts, over all its workers, and counts every start.
fn flaky(workers: Option<usize>, failures: u32) -> (Supervised<Recorder>, Arc<AtomicU32>) {
    let starts = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&starts);
    let factory = move || match counted.fetch_add(1, Relaxed) < failures {
        true => Err("no server"),
        false => Ok(Recorder::default()),
    };
    let child = match workers {
        Some(workers) => Recorder::pool(workers, factory),
        None => Recorder::supervise(factory),
    };
    (child.no_limit(), starts)
}

#[tokio::test(start_paused = true)]
async fn the_third_failed_start_is_an_error_and_leaves_the_supervisor_running() {
    for strategy in [Strategy::OneForOne, Strategy::OneForAll, Strategy::RestForOne] {
        for is_nested in [false, true] {
            let (world, root) = (World::default(), Supervisor::new(strategy));
            let above = if is_nested { root.supervisor(strategy) } else { root.clone() };
            let above = above.limit(2, MINUTE);
            let sibling = above.child(world.node("a")).await.unwrap();
            let (child, starts) = flaky(None, u32::MAX);
            let error = within(1000, above.child(child)).await.unwrap_err();
            assert_eq!((error.failure().message(), starts.load(Relaxed)), ("no server", 3));
            assert_eq!((sibling.add().await.unwrap(), restarts(&sibling)), (1, 0));
            assert!(root.stop().await.failure().is_none());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn failed_first_starts_leave_every_restart_to_the_siblings() {
    for (workers, failures) in [(None, 2), (None, u32::MAX), (Some(4), u32::MAX)] {
        let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
        let root = root.limit(2, MINUTE);
        let sibling = root.child(world.node("a")).await.unwrap();
        assert_eq!(root.child(flaky(workers, failures).0).await.is_ok(), failures == 2);
        for _ in 0..2 {
            crash(&sibling).await;
            assert_eq!(sibling.add().await.unwrap(), 1);
        }
        crash(&sibling).await;
        assert!(within(1, root.stopped()).await.failure().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn restarts_leave_every_retry_to_a_later_child() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne).limit(2, MINUTE));
    let sibling = root.child(world.node("a")).await.unwrap();
    crash(&sibling).await;
    crash(&sibling).await;
    for _ in 0..3 {
        root.child(flaky(None, 2).0).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn each_worker_has_its_own_retries() {
    for (failures, starts_up, all_starts) in [(8, true, 16), (u32::MAX, false, 24)] {
        let root = Supervisor::new(Strategy::OneForOne).limit(2, MINUTE);
        let (pool, starts) = flaky(Some(8), failures);
        let outcome = within(1000, root.child(pool)).await;
        let error = outcome.as_ref().err().map(|error| error.failure().message());
        assert_eq!(error, (!starts_up).then_some("no server"));
        sleep(MINUTE).await;
        assert_eq!(starts.load(Relaxed), all_starts);
        // Each worker that lives holds the factory.
        assert_eq!(Arc::strong_count(&starts) > 1, starts_up);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_goes_on_without_a_worker_that_passes_either_limit() {
    for restarts in [2, 100] {
        let root = Supervisor::new(Strategy::OneForOne).limit(restarts, MINUTE);
        let (world, taken) = (World::default(), AtomicU32::new(0));
        let pool = Node::pool(4, move || match taken.fetch_add(1, Relaxed) < 3 {
            true => Ok(world.state("a")),
            false => Err("no more connections"),
        });
        let pool = within(1000, root.child(pool)).await.unwrap();
        assert_eq!(pool.add().await.unwrap(), 1);
        assert!(root.stop().await.failure().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_does_not_reach_the_children_of_a_supervisor_below() {
    let root = Supervisor::new(Strategy::OneForOne).limit(2, MINUTE);
    let inner = root.supervisor(Strategy::OneForOne);
    let child = inner.child(flaky(None, 100).0).await.unwrap();
    for _ in 0..10 {
        child.explode().await.unwrap_err();
    }
    assert!(root.stop().await.failure().is_none());
}

#[tokio::test(start_paused = true)]
async fn retries_slower_than_a_limit_go_on_unless_its_window_is_endless() {
    for (window, starts_up) in [(MINUTE, true), (Duration::MAX, false)] {
        let slow = || flaky(None, 10).0.backoff(MINUTE, MINUTE);
        let root = Supervisor::new(Strategy::OneForOne);
        assert_eq!(root.child(slow().limit(2, window)).await.is_ok(), starts_up);
        let root = root.limit(2, window);
        assert_eq!(root.child(slow()).await.is_ok(), starts_up);
    }
}
