//! What the tests of both servers need.

use std::fmt::Debug;

use actors_cluster::{Membership, MembershipError, membership::Change};
use tokio::runtime::{Builder, Runtime};

pub(crate) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// Gives the cluster "shop" a view with the tag 1.
pub(crate) async fn create(backend: &dyn Membership) {
    assert!(backend.change("shop", &Change::new(None, 1, vec![], vec![])).await.unwrap());
}

pub(crate) async fn beats(backend: &dyn Membership, beat: i64) {
    assert!(backend.beat("shop", 1, 7, beat).await.unwrap());
    assert_eq!(backend.read("shop").await.unwrap().beats()[&7], beat);
}

/// Also that the error holds no password or key.
#[track_caller]
pub(crate) fn refused(outcome: Result<impl Debug, MembershipError>, cause: &str) {
    let text = format!("{:?}", outcome.unwrap_err());
    assert!(text.contains(cause), "{text} lacks {cause:?}");
    assert!(!text.contains("secret") && !text.contains("PRIVATE"), "{text}");
}

pub(crate) fn outlives_its_runtime<M: Membership>(connect: impl Future<Output = M>) {
    // A runtime of one thread runs nothing between calls of `block_on`, as if it were blocked.
    let first = runtime();
    let backend = first.block_on(connect);
    first.block_on(create(&backend));
    let without_io_or_timers = Builder::new_current_thread().build().unwrap();
    without_io_or_timers.block_on(beats(&backend, 1));
    drop(first);
    without_io_or_timers.block_on(beats(&backend, 2));
}
