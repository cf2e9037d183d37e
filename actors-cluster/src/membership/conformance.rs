//! Checks that a [`Membership`] keeps the trait's promises.

mod races;
mod steps;

use super::{Change, Membership, Snapshot};

/// Tests a backend against every promise of [`Membership`]. It makes a few hundred writes.
///
/// Give it a backend that nothing else uses. It leaves its test clusters behind, and some have short names
/// that a real cluster might have too.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use actors_cluster::{MemoryMembership, membership::conformance};
///
/// conformance::check(&MemoryMembership::new()).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first promise that the backend breaks, naming it, or at its first error.
///
/// # Cancel safety
///
/// It can be dropped at any point, and run again on the same backend.
pub async fn check(backend: &dyn Membership) {
    let fresh = || Subject { backend, name: format!("conformance-{:x}", fastrand::u64(..)) };
    steps::views(fresh()).await;
    steps::beats(fresh()).await;
    steps::removals(fresh()).await;
    steps::extremes(fresh()).await;
    steps::names(fresh()).await;
    races::changes(fresh()).await;
    races::beats(fresh()).await;
    races::beat_and_eviction(fresh()).await;
    races::reads(fresh()).await;
    for polls in 1..5 {
        races::dropped_change(fresh(), polls).await;
    }
}

/// One cluster in the backend. Its view's bytes follow from the tag.
struct Subject<'a> {
    backend: &'a dyn Membership,
    name: String,
}

fn view(tag: i64) -> Vec<u8> {
    tag.to_be_bytes().into()
}

fn snapshot(tag: i64, beats: &[(u64, i64)]) -> Snapshot {
    Snapshot::new(Some((tag, view(tag))), beats.iter().copied().collect())
}

impl Subject<'_> {
    async fn read(&self) -> Snapshot {
        self.backend.read(&self.name).await.expect("a read must not fail")
    }

    async fn beat(&self, tag: i64, member: u64, beat: i64) -> bool {
        self.backend.beat(&self.name, tag, member, beat).await.expect("a beat must not fail")
    }

    async fn apply(&self, change: Change) -> bool {
        self.backend.change(&self.name, &change).await.expect("a change must not fail")
    }

    async fn change(
        &self,
        expected: Option<i64>,
        tag: i64,
        removed: &[(u64, Option<i64>)],
    ) -> bool {
        self.apply(Change::new(expected, tag, view(tag), removed.into())).await
    }

    async fn create(&self, tag: i64, beats: &[(u64, i64)]) {
        assert!(self.change(None, tag, &[]).await, "a first view must be accepted");
        for &(member, beat) in beats {
            assert!(self.beat(tag, member, beat).await, "a beat with the view's tag must be made");
        }
    }

    async fn holds(&self, tag: i64, beats: &[(u64, i64)], promise: &str) {
        assert_eq!(self.read().await, snapshot(tag, beats), "{promise}");
    }
}
