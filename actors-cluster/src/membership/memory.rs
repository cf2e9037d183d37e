//! A backend within one process.

use std::{collections::BTreeMap, fmt, sync::Arc};

use actors_core::__private::host::Mutex;
use async_trait::async_trait;

use super::{Change, Membership, MembershipError, Snapshot};
use crate::sys::HashMap;

/// Keeps membership in memory, for tests that run several silos in one process. Clones share data.
///
/// ```
/// let membership = actors_cluster::MemoryMembership::new();
/// let for_another_silo = membership.clone();
/// ```
#[derive(Clone, Default)]
pub struct MemoryMembership {
    clusters: Arc<Mutex<HashMap<String, Stored>>>,
}

struct Stored {
    tag: i64,
    view: Vec<u8>,
    beats: BTreeMap<u64, i64>,
}

impl MemoryMembership {
    /// An empty backend.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for MemoryMembership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryMembership").finish_non_exhaustive()
    }
}

#[async_trait]
impl Membership for MemoryMembership {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        Ok(self.clusters.lock().get(cluster).map_or_else(Snapshot::default, |stored| {
            Snapshot::new(Some((stored.tag, stored.view.clone())), stored.beats.clone())
        }))
    }

    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        let mut clusters = self.clusters.lock();
        let Some(stored) = clusters.get_mut(cluster).filter(|stored| stored.tag == tag) else {
            return Ok(false);
        };
        stored.beats.insert(member, beat);
        Ok(true)
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let mut clusters = self.clusters.lock();
        let stored = clusters.get(cluster);
        let beat_of = |member| stored.and_then(|stored| stored.beats.get(member).copied());
        if stored.map(|stored| stored.tag) != change.expected()
            || change.removed().iter().any(|(member, beat)| beat_of(member) != *beat)
        {
            return Ok(false);
        }
        let mut beats = clusters.remove(cluster).map(|stored| stored.beats).unwrap_or_default();
        for (member, _) in change.removed() {
            beats.remove(member);
        }
        let stored = Stored { tag: change.tag(), view: change.view().into(), beats };
        clusters.insert(cluster.into(), stored);
        Ok(true)
    }
}
