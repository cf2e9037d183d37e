//! The suite passes a sound backend, and names the promise that a broken one breaks.

use actors_cluster::{
    Membership, MembershipError, MemoryMembership,
    membership::{Change, Snapshot, conformance},
};
use async_trait::async_trait;
use tokio::task::yield_now;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    BeatIgnoresTag,
    BeatChecksThenWrites,
    ChangeChecksThenWrites,
    RemovalIgnoresBeat,
    RemovalChecksThenWrites,
    TornRead,
    NamesLoseCase,
    NamesAreCut,
    MembersLoseABit,
}

use Fault::*;

struct Broken(MemoryMembership, Fault);

impl Broken {
    fn name(&self, cluster: &str) -> String {
        match self.1 {
            NamesLoseCase => cluster.to_lowercase(),
            NamesAreCut => cluster.chars().take(127).collect(),
            _ => cluster.into(),
        }
    }

    async fn tag(&self, cluster: &str) -> Option<i64> {
        self.0.read(cluster).await.unwrap().view().map(|(tag, _)| tag)
    }

    /// The change's removals, with the beats that are stored now.
    async fn stored(&self, cluster: &str, change: &Change) -> Vec<(u64, Option<i64>)> {
        let now = self.0.read(cluster).await.unwrap();
        change.removed().iter().map(|(id, _)| (*id, now.beats().get(id).copied())).collect()
    }
}

#[async_trait]
impl Membership for Broken {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        let first = self.0.read(&self.name(cluster)).await?;
        if self.1 != TornRead {
            return Ok(first);
        }
        yield_now().await;
        let view = first.view().map(|(tag, view)| (tag, view.to_vec()));
        Ok(Snapshot::new(view, self.0.read(cluster).await?.beats().clone()))
    }

    async fn beat(
        &self,
        cluster: &str,
        mut tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        if self.1 == BeatIgnoresTag
            || self.1 == BeatChecksThenWrites && self.tag(cluster).await == Some(tag)
        {
            yield_now().await;
            tag = self.tag(cluster).await.unwrap_or(tag);
        }
        let member = if self.1 == MembersLoseABit { member & u64::MAX >> 1 } else { member };
        self.0.beat(&self.name(cluster), tag, member, beat).await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let (mut expected, mut removed) = (change.expected(), change.removed().to_vec());
        match self.1 {
            ChangeChecksThenWrites if self.tag(cluster).await == expected => {
                yield_now().await;
                expected = self.tag(cluster).await;
            }
            RemovalChecksThenWrites if self.stored(cluster, change).await == removed => {
                yield_now().await;
                removed = self.stored(cluster, change).await;
            }
            RemovalIgnoresBeat => removed = self.stored(cluster, change).await,
            _ => {}
        }
        let change = Change::new(expected, change.tag(), change.view().into(), removed);
        self.0.change(&self.name(cluster), &change).await
    }
}

#[tokio::test]
async fn memory_conforms_twice_and_its_clones_share_data() {
    let memory = MemoryMembership::new();
    conformance::check(&memory.clone()).await;
    assert!(memory.read("/").await.unwrap().view().is_some());
    conformance::check(&memory).await;
}

#[tokio::test]
async fn each_fault_is_caught() {
    for (fault, promise) in [
        (BeatIgnoresTag, "a beat needs the view's tag"),
        (BeatChecksThenWrites, "of a beat and a removal"),
        (ChangeChecksThenWrites, "one of several racing changes"),
        (RemovalIgnoresBeat, "a removal needs the stored beat"),
        (RemovalChecksThenWrites, "of a beat and a removal"),
        (TornRead, "one moment"),
        (NamesLoseCase, "must stand alone"),
        (NamesAreCut, "must stand alone"),
        (MembersLoseABit, "all 64 bits"),
    ] {
        let broken = Broken(MemoryMembership::new(), fault);
        let outcome = tokio::spawn(async move { conformance::check(&broken).await }).await;
        let panic = outcome.expect_err(promise).to_string();
        assert!(panic.contains(promise), "{fault:?}: {panic}");
    }
}
