//! A silo's grain types, by Rust type or by name.

use std::{
    any::{Any, TypeId},
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use actors_core::__private::{
    host::{BoxError, CallError, CellRef, Mutex},
    macros::{Reminder, call},
};
use futures::future::BoxFuture;

use super::{GrainType, PassivationLimits, SiloShared, route, serve::Serve};
use crate::{
    Grain,
    error::{evicted, stopped_while_committing, unsupported},
    grain::{GrainInfo, name_of},
    messages::{Hint, InboxTarget},
    reminders::{TickCall, TickTarget},
    telemetry::{Count, count, log_grain},
};

type Entry = (TypeId, Arc<dyn AnyGrainType>);

/// There are few types, so a search beats a hash.
pub(crate) struct Catalog {
    pub(crate) silo: Arc<SiloShared>,
    hosted: Vec<Entry>,
    /// In a cluster, the types that have been called from here and are hosted only elsewhere.
    remote_only: Mutex<Vec<Entry>>,
}

#[inline]
fn find<G: Grain>(entries: &[Entry]) -> Option<Arc<GrainType<G>>> {
    let (_, grain_type) = entries.iter().find(|(id, _)| *id == TypeId::of::<G>())?;
    (Arc::clone(grain_type) as Arc<dyn Any + Send + Sync>).downcast().ok()
}

impl Catalog {
    pub(crate) fn new(silo: Arc<SiloShared>, hosted: Vec<Entry>) -> Arc<Self> {
        Arc::new(Self { silo, hosted, remote_only: Mutex::default() })
    }

    #[inline]
    pub(crate) fn get<G: Grain>(&self) -> Result<Arc<GrainType<G>>, CallError> {
        find(&self.hosted).map_or_else(|| self.remote_only(), Ok)
    }

    fn remote_only<G: Grain>(&self) -> Result<Arc<GrainType<G>>, CallError> {
        if self.silo.cluster.get().is_none() || G::__WIRE.is_none() {
            return Err(unsupported(format!(
                "this grain type is not registered; add `.grain::<{}>(..)` to the silo's builder",
                G::__NAME
            )));
        }
        let mut remote_only = self.remote_only.lock();
        Ok(find(&remote_only).unwrap_or_else(|| {
            let new = GrainType::new(Arc::clone(&self.silo), None, PassivationLimits::DEFAULT);
            remote_only.push((TypeId::of::<G>(), new.clone()));
            new
        }))
    }

    /// The types that this silo hosts.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<dyn AnyGrainType>> {
        self.hosted.iter().map(|(_, grain_type)| grain_type)
    }

    /// Those of them that other silos can call.
    pub(crate) fn remotely_callable(&self) -> impl Iterator<Item = &Arc<dyn AnyGrainType>> {
        self.iter().filter(|grain_type| !grain_type.info().is_local)
    }

    /// The cell of every activation.
    pub(crate) fn cells(&self) -> Vec<CellRef> {
        self.iter().flat_map(|grain_type| grain_type.cells()).collect()
    }

    /// Makes every activation read the state of the shutdown again.
    pub(crate) fn wake_all(&self) {
        for cell_ref in self.cells() {
            cell_ref.wake();
        }
    }
}

/// A [`GrainType`], for code that does not know which.
pub(crate) trait AnyGrainType: TickTarget + InboxTarget + Serve + Any {
    /// Kills the activations whose permit is revoked.
    fn evict(&self);
    /// How many activations are under a lease.
    fn leased(&self) -> usize;
    fn cells(&self) -> Vec<CellRef>;
    /// Kills every activation, and gives up what is not committed. Names one of them.
    fn kill_all(&self) -> Option<String>;
    fn run_sweeper(self: Arc<Self>) -> BoxFuture<'static, ()>;
    #[cfg(feature = "admin")]
    fn managed(self: Arc<Self>) -> Arc<dyn super::managed::Managed>;
    /// Names the activations that have work under way.
    #[cfg(feature = "_simulation")]
    fn busy(&self) -> Vec<String>;
    #[cfg(feature = "_simulation")]
    fn passivate_idle(&self, wanted: &dyn Fn(&crate::store::GrainId) -> bool);
}

impl<G: Grain> AnyGrainType for GrainType<G> {
    fn evict(&self) {
        for (cell_ref, shared) in self.all().into_iter().filter(|(_, shared)| shared.is_evicted()) {
            shared.fail_commits(evicted().into_maybe_run());
            cell_ref.abort();
            // Its turn may be stuck on a thread, and must not keep a successor out.
            self.remove_if(&shared, |_| true);
        }
    }

    fn leased(&self) -> usize {
        if self.needs_lease() { self.active.load(Relaxed) } else { 0 }
    }

    fn cells(&self) -> Vec<CellRef> {
        self.all().into_iter().map(|(cell_ref, _)| cell_ref).collect()
    }

    fn kill_all(&self) -> Option<String> {
        let all = self.all();
        for (cell_ref, shared) in &all {
            let (key, calls) = (&*shared.identity.name, cell_ref.unfinished_messages());
            count(Count::ShutdownKill, G::__NAME, "");
            log_grain!(error, G::__GRAIN.name, key, calls, "killed at shutdown");
            shared.fail_commits(stopped_while_committing());
            cell_ref.abort();
        }
        all.first().map(|(_, shared)| format!("{} {:?}", G::__NAME, shared.identity.name))
    }

    fn run_sweeper(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(self.sweep())
    }

    #[cfg(feature = "admin")]
    fn managed(self: Arc<Self>) -> Arc<dyn super::managed::Managed> {
        self
    }

    #[cfg(feature = "_simulation")]
    fn busy(&self) -> Vec<String> {
        let mut all = self.all();
        all.retain(|(cell_ref, shared)| {
            cell_ref.unfinished_messages() > 0
                || shared.busy_pipeline().is_some()
                || shared.is_locked()
                || shared.has_lock_requests()
        });
        all.iter().map(|(_, shared)| format!("{} {:?}", G::__NAME, shared.identity.name)).collect()
    }

    #[cfg(feature = "_simulation")]
    fn passivate_idle(&self, wanted: &dyn Fn(&crate::store::GrainId) -> bool) {
        for shard in &self.shards {
            for activation in
                shard.lock().values().flatten().filter(|it| wanted(&it.shared.identity.id))
            {
                activation.suggest_passivation(activation.shared.last_call());
            }
        }
    }
}

impl<G: Grain> TickTarget for GrainType<G> {
    fn info(&self) -> GrainInfo {
        GrainInfo::of::<G>()
    }

    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> Option<Pin<Box<dyn TickCall>>> {
        let message = G::ON_REMINDER?(reminder.into());
        let grain = route::pinned(self, key.into());
        // A deadline would only start a second tick behind a slow first one.
        Some(Box::pin(call::<G, Result<(), BoxError>>(&grain, message).no_timeout()))
    }
}

impl<G: Grain> InboxTarget for GrainType<G> {
    fn grain_info(&self) -> GrainInfo {
        GrainInfo::of::<G>()
    }

    fn hint(self: Arc<Self>, key: &[u8], hint: Hint) -> bool {
        let found = self.find(key);
        if found.is_none() && (hint == Hint::IfActive || self.router().is_some()) {
            return false;
        }
        let activation = || found.map_or_else(|| self.activate(key, None, false), Ok);
        if let Err(error) = self.take_hint(key, hint == Hint::Resume, activation) {
            let (key, error) = (name_of::<G>(key), error.to_string());
            log_grain!(
                warn,
                G::__GRAIN.name,
                key,
                error,
                "a grain with messages was not activated"
            );
        }
        true
    }
}
