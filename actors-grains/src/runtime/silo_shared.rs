//! What all the grains of one silo share.

use std::sync::{Arc, OnceLock, Weak};

use actors_core::__private::host::CallError;
use tokio::runtime::Handle;

use super::Catalog;
use crate::{
    error::{silo_stopped, unsupported},
    messages::Messages,
    persistence::{Backlog, Storage},
    reminders::Reminders,
    remote::ClusterBackend,
    shutdown::{Phase, ShutdownState},
};

pub(crate) struct SiloShared {
    pub(crate) runtime: Handle,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) reminders: Option<Arc<Reminders>>,
    /// Set before any grain can be called, if the store has groups.
    pub(crate) messages: OnceLock<Arc<Messages>>,
    /// Weak, because each grain type holds the silo.
    pub(crate) catalog: OnceLock<Weak<Catalog>>,
    /// Set before any grain can be called, if the silo is in a cluster.
    pub(crate) cluster: OnceLock<Arc<dyn ClusterBackend>>,
    pub(crate) shutdown: ShutdownState,
}

impl SiloShared {
    /// The store, for a caller that is not a grain.
    pub(crate) fn storage(&self) -> Result<&Arc<Storage>, CallError> {
        if self.shutdown.has_reached(Phase::Stopped) {
            return Err(silo_stopped());
        }
        self.storage.as_ref().ok_or_else(|| unsupported("the silo has no store"))
    }
}

/// What a `Silo` and its handles hold. Dropping the last one starts the shutdown.
pub(crate) struct SiloOwner {
    pub(crate) catalog: Arc<Catalog>,
}

impl Drop for SiloOwner {
    fn drop(&mut self) {
        self.catalog.silo.shutdown.request();
    }
}
