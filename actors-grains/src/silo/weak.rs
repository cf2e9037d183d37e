//! A silo as its cluster sees it.

use std::{
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use actors_core::__private::host::BoxError;

use crate::{
    error::unsupported,
    permit::{Lease, Permit},
    remote::{ClusterBackend, RemoteRequest},
    runtime::{Catalog, Phase, Served, SiloShared},
};

/// What [`SiloBuilder::cluster`](crate::SiloBuilder::cluster) takes: a `Cluster` of `actors-cluster`.
///
/// Implementing it is not supported.
pub trait ClusterConfig: Send + Sync + 'static {
    #[doc(hidden)]
    fn __prepare(self: Box<Self>, host: WeakSilo) -> Result<Arc<dyn ClusterBackend>, BoxError>;
}

/// A silo, as its cluster sees it. It keeps nothing alive.
#[derive(Clone)]
pub struct WeakSilo {
    pub(crate) silo: Weak<SiloShared>,
    pub(crate) catalog: Weak<Catalog>,
    /// The builder's.
    pub shutdown_timeout: Duration,
}

impl WeakSilo {
    /// The grain types that other silos can call here.
    pub fn grain_types(&self) -> Vec<String> {
        let of = |catalog: Arc<Catalog>| {
            catalog
                .iter()
                .filter(|grain_type| grain_type.is_remotely_callable())
                .map(|grain_type| grain_type.name().to_owned())
                .collect()
        };
        self.catalog.upgrade().map(of).unwrap_or_default()
    }

    /// Whether it can schedule reminders.
    pub fn has_store(&self) -> bool {
        self.silo.upgrade().is_some_and(|silo| silo.storage.is_some())
    }

    /// How many grains are in its memory.
    pub fn activations(&self) -> usize {
        self.silo.upgrade().map_or(0, |silo| silo.live())
    }

    /// Has it look for reminders that are due.
    pub fn poll_reminders(&self) {
        self.silo
            .upgrade()
            .and_then(|silo| silo.reminders.clone())
            .inspect(|reminders| reminders.scan_now());
    }

    /// Drops every activation that was under a permit which is now revoked, without hooks or writes.
    pub fn evict(&self, permit: &Arc<Permit>) {
        permit.resume();
        self.catalog
            .upgrade()
            .inspect(|catalog| catalog.iter().for_each(|grain_type| grain_type.evict()));
    }

    /// Whether it has been asked to shut down.
    pub fn is_shutting_down(&self) -> bool {
        self.silo.upgrade().is_none_or(|silo| silo.has_reached(Phase::Draining))
    }

    /// Acts on a request before it returns, so that requests keep their order.
    pub fn serve(
        &self,
        grain_type: &str,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served {
        let Some(catalog) = self.catalog.upgrade() else { return Served::Declined };
        match catalog.named(grain_type).filter(|grain_type| grain_type.is_remotely_callable()) {
            Some(grain_type) => Arc::clone(grain_type).serve(key, request, lease),
            None => unsupported(format!("its silo hosts no type named {grain_type:?}")).into(),
        }
    }
}

impl fmt::Debug for WeakSilo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakSilo").finish_non_exhaustive()
    }
}
