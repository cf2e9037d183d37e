//! What all grains of one silo share.

use std::sync::{
    Arc, OnceLock, Weak,
    atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::SeqCst},
};

use actors_core::{
    __private::host::{CallError, Mutex, current_host},
    ErrorKind,
};
use tokio::{runtime::Handle, sync::Notify};
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use crate::{
    drain::LoopBreaker,
    error::silo_stopped,
    persistence::{Backlog, Storage},
    reminders::Reminders,
    remote::ClusterBackend,
};

/// How far a silo's shutdown has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    /// Only grains may call.
    Draining = 1,
    /// And each is passivated as soon as it is idle.
    Passivating,
    /// Even if it has open replies, whose callers can no longer make it answer.
    Forcing,
    Stopped,
}

pub(crate) struct SiloShared {
    pub(crate) runtime: Handle,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) reminders: Option<Arc<Reminders>>,
    /// Weak, because each kind holds the site.
    pub(crate) catalog: OnceLock<Weak<Catalog>>,
    /// Set before any grain can be called, if the silo is in a cluster.
    pub(crate) cluster: OnceLock<Arc<dyn ClusterBackend>>,
    pub(crate) shutdown_requested: CancellationToken,
    pub(crate) ended: CancellationToken,
    /// The first commit that failed during the shutdown, and how many did.
    pub(crate) losses: Mutex<Option<(String, usize)>>,
    /// What went wrong in the shutdown. Set before `ended`, unless the runtime shut down first.
    pub(crate) outcome: OnceLock<Result<(), String>>,
    pub(crate) loop_breaker: LoopBreaker,
    phase: AtomicU8,
    /// Grains that can move to another silo take their new mail with them.
    is_handing_off: AtomicBool,
    /// As `phase`, for leaving a cluster that the silo may return to.
    step_down: AtomicU8,
    /// Activations of every kind.
    live: AtomicUsize,
    emptied: Notify,
}

impl SiloShared {
    pub(crate) fn new(
        runtime: Handle,
        backlog: Arc<Backlog>,
        storage: Option<Arc<Storage>>,
        reminders: Option<Arc<Reminders>>,
    ) -> Arc<Self> {
        let (catalog, cluster, shutdown_requested, ended, losses, phase, live, emptied) =
            Default::default();
        Arc::new(Self {
            runtime,
            backlog,
            storage,
            reminders,
            catalog,
            cluster,
            shutdown_requested,
            ended,
            losses,
            outcome: OnceLock::new(),
            phase,
            is_handing_off: AtomicBool::new(false),
            step_down: AtomicU8::new(0),
            loop_breaker: LoopBreaker::default(),
            live,
            emptied,
        })
    }

    #[inline]
    pub(crate) fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
    }

    pub(crate) fn reach(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
    }

    pub(crate) fn is_handing_off(&self) -> bool {
        self.is_handing_off.load(SeqCst)
    }

    /// A shutdown takes over from a step down.
    #[inline]
    pub(crate) fn step_down_has_reached(&self, phase: Phase) -> bool {
        self.step_down.load(SeqCst) >= phase as u8 && !self.has_reached(Phase::Draining)
    }

    pub(crate) fn set_step_down(&self, phase: Option<Phase>) {
        self.step_down.store(phase.map_or(0, |phase| phase as u8), SeqCst);
    }

    pub(crate) fn hand_off(&self) {
        self.is_handing_off.store(true, SeqCst);
    }

    /// Refuses later calls from outside, and wakes the task that shuts the silo down.
    pub(crate) fn request_shutdown(&self) {
        self.reach(Phase::Draining);
        self.shutdown_requested.cancel();
    }

    /// Whether the code that runs now may call a grain.
    #[inline]
    pub(crate) fn admit(&self) -> Result<(), CallError> {
        let is_admitted = !self.has_reached(Phase::Draining)
            || (!self.has_reached(Phase::Stopped) && current_host().is_some());
        if is_admitted { Ok(()) } else { Err(silo_stopped()) }
    }

    /// Counts a new activation. It is counted first, so that a shutdown sees it or refuses it.
    pub(crate) fn enter(&self, is_admitted: bool) -> Result<(), CallError> {
        self.live.fetch_add(1, SeqCst);
        let is_admitted = is_admitted && !self.has_reached(Phase::Stopped);
        if is_admitted { Ok(()) } else { self.admit().inspect_err(|_| self.leave()) }
    }

    pub(crate) fn leave(&self) {
        if self.live.fetch_sub(1, SeqCst) == 1 {
            self.emptied.notify_waiters();
        }
    }

    pub(crate) fn live(&self) -> usize {
        self.live.load(SeqCst)
    }

    pub(crate) async fn emptied(&self) {
        loop {
            let emptied = self.emptied.notified();
            if self.live() == 0 {
                return;
            }
            emptied.await;
        }
    }

    pub(crate) fn storage(&self) -> Result<&Arc<Storage>, CallError> {
        let none = || CallError::not_run(ErrorKind::Unsupported).because("the silo has no store");
        if self.has_reached(Phase::Stopped) {
            Err(silo_stopped())
        } else {
            self.storage.as_ref().ok_or_else(none)
        }
    }
}
