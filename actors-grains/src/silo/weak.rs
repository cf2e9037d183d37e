//! A silo as its cluster sees it.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use actors_core::__private::host::{BoxError, CallError};

use super::reads::Read;
use crate::{
    codec::{self, EncodedReply},
    error::{codec_error, unsupported},
    permit::{Lease, Permit},
    remote::{
        ClusterBackend, RemoteRequest, TO_MEMBER,
        member::{self, ADMIN, READ},
    },
    runtime::{Catalog, Served, SiloShared},
    shutdown::Phase,
};

/// The settings of a cluster, for [`SiloBuilder::cluster`](crate::SiloBuilder::cluster). Use the
/// `Cluster` of the crate `actors-cluster`.
///
/// Implementing it is not supported.
pub trait ClusterConfig: Send + Sync + 'static {
    #[doc(hidden)]
    fn __prepare(self: Box<Self>, host: WeakSilo) -> Result<Arc<dyn ClusterBackend>, BoxError>;
}

/// A silo, as its cluster sees it. It keeps nothing alive.
#[derive(Clone, Debug)]
pub struct WeakSilo {
    pub(crate) silo: Weak<SiloShared>,
    pub(crate) catalog: Weak<Catalog>,
    /// As set on the silo's builder.
    pub shutdown_timeout: Duration,
}

impl WeakSilo {
    /// The grain types that other silos can call here.
    pub fn grain_types(&self) -> Vec<String> {
        let Some(catalog) = self.catalog.upgrade() else { return Vec::new() };
        catalog.remotely_callable().map(|hosted| hosted.info().name.to_owned()).collect()
    }

    /// Whether it can schedule reminders.
    pub fn has_store(&self) -> bool {
        self.silo.upgrade().is_some_and(|silo| silo.storage.is_some())
    }

    /// How many grains are in its memory.
    pub fn activations(&self) -> usize {
        self.silo.upgrade().map_or(0, |silo| silo.shutdown.activations())
    }

    /// Has it scan for reminders that are due.
    pub fn poll_reminders(&self) {
        if let Some(reminders) = self.silo.upgrade().and_then(|silo| silo.reminders.clone()) {
            reminders.scan_now();
        }
    }

    /// Drops every activation that was under a permit which is now revoked, without hooks or writes.
    pub fn evict(&self, permit: &Arc<Permit>) {
        permit.resume();
        for grain_type in self.catalog.upgrade().iter().flat_map(|catalog| catalog.iter()) {
            grain_type.evict();
        }
    }

    /// Whether it has been asked to shut down.
    pub fn is_shutting_down(&self) -> bool {
        self.silo.upgrade().is_none_or(|silo| silo.shutdown.has_reached(Phase::Draining))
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
        if grain_type == TO_MEMBER {
            return serve_member(catalog, request).map_or_else(Served::from, Served::Accepted);
        }
        let hosted = catalog.remotely_callable().find(|hosted| hosted.info().name == grain_type);
        match hosted {
            Some(hosted) => Arc::clone(hosted).serve(key, request, lease),
            None => unsupported(format!("its silo hosts no type named {grain_type:?}")).into(),
        }
    }
}

/// The host's end of `remote/member.rs`.
fn serve_member(
    catalog: Arc<Catalog>,
    request: &RemoteRequest<'_>,
) -> Result<EncodedReply, CallError> {
    match &*request.handler {
        READ => {
            let read: Read = codec::decode(&request.arguments).map_err(codec_error)?;
            Ok(Box::pin(async move { member::encode(&read.serve(&catalog.silo).await?) }))
        }
        #[cfg(feature = "admin")]
        ADMIN => {
            let request = codec::decode(&request.arguments).map_err(codec_error)?;
            Ok(Box::pin(super::admin::serve(catalog, request)))
        }
        #[cfg(not(feature = "admin"))]
        ADMIN => Err(unsupported("its silo was built without the feature `admin`")),
        _ => Err(unsupported("its silo knows no such request")),
    }
}
