//! A backend within one process.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Change, Membership, MembershipError, Snapshot};
use crate::sys::{HashMap, Mutex};

/// Keeps membership in memory, for tests that run several silos in one process. Clones share data.
///
/// ```
/// let membership = actors_cluster::MemoryMembership::new();
/// let for_another_silo = membership.clone();
/// ```
#[derive(Clone, Default)]
pub struct MemoryMembership {
    clusters: Arc<Mutex<HashMap<String, Snapshot>>>,
}

impl MemoryMembership {
    /// An empty backend.
    pub fn new() -> Self {
        Self::default()
    }
}

actors_core::__private::host::opaque_debug!(MemoryMembership);

#[async_trait]
impl Membership for MemoryMembership {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        Ok(self.clusters.lock().get(cluster).cloned().unwrap_or_default())
    }

    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        let mut clusters = self.clusters.lock();
        let current = clusters.get_mut(cluster).filter(|stored| stored.tag() == Some(tag));
        let Some(stored) = current else { return Ok(false) };
        stored.beats.insert(member, beat);
        Ok(true)
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let mut clusters = self.clusters.lock();
        let mut stored = clusters.get(cluster).cloned().unwrap_or_default();
        let mut removed = change.removed().iter();
        if stored.tag() != change.expected()
            || removed.any(|(member, beat)| stored.beats.get(member) != beat.as_ref())
        {
            return Ok(false);
        }
        for (member, _) in change.removed() {
            stored.beats.remove(member);
        }
        stored.view = Some((change.tag(), change.view().into()));
        clusters.insert(cluster.into(), stored);
        Ok(true)
    }
}
