//! The membership backend.

use std::sync::Arc;

use actors_cluster::{
    Membership, MembershipError, MemoryMembership,
    membership::{Change, Snapshot},
};
use actors_core::__private::host::Mutex;
use async_trait::async_trait;

use crate::world::{Request, Target, World};

#[derive(Clone)]
pub(crate) struct SharedMembership {
    world: World,
    /// A test of the cluster may put another in its place.
    pub(crate) backend: Arc<Mutex<MemoryMembership>>,
}

impl SharedMembership {
    pub(crate) fn new(world: World) -> Self {
        Self { world, backend: Arc::default() }
    }

    async fn call<
        T: Send + 'static,
        F: Future<Output = Result<T, MembershipError>> + Send + 'static,
    >(
        &self,
        work: impl FnOnce(MemoryMembership) -> F,
    ) -> Result<T, MembershipError> {
        let work = work(self.backend.lock().clone());
        let outcome = self.world.request(Request::new(Target::Membership), |_| work).await;
        outcome.map_err(MembershipError::new)?
    }
}

#[async_trait]
impl Membership for SharedMembership {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        let cluster = cluster.to_owned();
        self.call(async move |backend| backend.read(&cluster).await).await
    }

    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        let cluster = cluster.to_owned();
        self.call(async move |backend| backend.beat(&cluster, tag, member, beat).await).await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let (cluster, change) = (cluster.to_owned(), change.clone());
        self.call(async move |backend| backend.change(&cluster, &change).await).await
    }
}
