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
async fn failed_first_starts_and_restarts_share_the_limit() {
    let root = Supervisor::new(Strategy::OneForOne).limit(2, MINUTE);
    let child = root.child(flaky(None, 2).0).await.unwrap();
    child.explode().await.unwrap_err();
    assert!(within(1, root.stopped()).await.failure().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_pool_starts_whole_within_the_limit_and_otherwise_not_at_all() {
    for (failures, starts_up) in [(2, true), (3, false), (u32::MAX, false)] {
        let root = Supervisor::new(Strategy::OneForOne).limit(2, MINUTE);
        let (pool, starts) = flaky(Some(8), failures);
        let outcome = within(1000, root.child(pool)).await;
        let error = outcome.as_ref().err().map(|error| error.failure().message());
        assert_eq!(error, (!starts_up).then_some("no server"));
        sleep(MINUTE).await;
        assert!(starts.load(Relaxed) <= 10);
        // Each worker that lives holds the factory.
        assert_eq!(Arc::strong_count(&starts) > 1, starts_up);
    }
}
