//! What all the grains of one silo share.

use std::sync::{Arc, OnceLock, Weak};

use actors_core::__private::host::CallError;
use tokio::runtime::Handle;

use super::Catalog;
use crate::{
    error::{no_groups, silo_stopped, unsupported},
    lock::AbandonedAttempts,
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
    pub(crate) abandoned_attempts: AbandonedAttempts,
}

impl SiloShared {
    /// The store, for a caller that is not a grain.
    pub(crate) fn storage(&self) -> Result<&Arc<Storage>, CallError> {
        if self.shutdown.has_reached(Phase::Stopped) {
            return Err(silo_stopped());
        }
        self.storage.as_ref().ok_or_else(|| unsupported("the silo has no store"))
    }

    /// The store, if it has groups.
    pub(crate) fn group_storage(&self) -> Result<&Arc<Storage>, CallError> {
        self.storage.as_ref().filter(|storage| storage.has_groups()).ok_or_else(no_groups)
    }
}

/// An attempt of a transaction, which a shutdown waits for until this is dropped.
pub(crate) struct RunningAttempt(Arc<SiloShared>);

impl RunningAttempt {
    pub(crate) fn new(silo: &Arc<SiloShared>) -> Self {
        silo.shutdown.add_attempt();
        Self(Arc::clone(silo))
    }
}

impl Drop for RunningAttempt {
    fn drop(&mut self) {
        self.0.shutdown.remove_attempt();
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
