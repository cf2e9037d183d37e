//! A silo's grain types, for code that does not know them.

use std::{
    any::{Any, TypeId},
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use actors_core::{
    __private::{
        host::{BoxError, CallError, CellRef, Mutex},
        macros::{Reminder, call},
        telemetry::{Count, count, log_limited},
    },
    ErrorKind,
};
use futures::future::BoxFuture;

use super::{grain_type::GrainType, route, serve::Served, silo_shared::SiloShared, sweeper};
use crate::{
    Grain,
    error::{evicted, store_cut_off},
    grain::name_of,
    permit::Lease,
    reminders::{TickCall, TickTarget},
    remote::RemoteRequest,
};

type Entry = (TypeId, Arc<dyn AnyGrainType>);

/// There are few, so a search beats a hash.
pub(crate) struct Catalog {
    silo: Arc<SiloShared>,
    hosted: Vec<Entry>,
    /// In a cluster, the types that have been called from here and are hosted only elsewhere.
    remote_only: Mutex<Vec<Entry>>,
}

#[inline]
fn find<G: Grain>(catalog: &[Entry]) -> Option<Arc<GrainType<G>>> {
    let (_, grain_type) = catalog.iter().find(|(id, _)| *id == TypeId::of::<G>())?;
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
            return Err(CallError::not_run(ErrorKind::Unsupported).because(format!(
                "this grain type is not registered; add `.grain::<{}>(..)` to the silo's builder",
                G::__NAME
            )));
        }
        let mut remote_only = self.remote_only.lock();
        Ok(find(&remote_only).unwrap_or_else(|| {
            let grain_type = GrainType::<G>::remote_only(Arc::clone(&self.silo));
            remote_only.push((TypeId::of::<G>(), grain_type.clone()));
            grain_type
        }))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<dyn AnyGrainType>> {
        self.hosted.iter().map(|(_, grain_type)| grain_type)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<dyn AnyGrainType>> {
        self.iter().find(|grain_type| grain_type.name() == name)
    }
}

/// A [`GrainType`], for code that does not know its type.
pub(crate) trait AnyGrainType: TickTarget + Any {
    fn is_remotely_callable(&self) -> bool;
    fn serve(
        self: Arc<Self>,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served;
    /// Ends the activations whose permit is revoked.
    fn evict(&self);
    /// How many activations are under a lease.
    fn leased(&self) -> usize;
    fn cells(&self) -> Vec<CellRef>;
    /// Ends every activation, and gives up what is not committed. Names one of them.
    fn abort_all(&self) -> Option<String>;
    fn sweep(self: Arc<Self>) -> BoxFuture<'static, ()>;
}

impl<G: Grain> TickTarget for GrainType<G> {
    fn name(&self) -> &'static str {
        G::__GRAIN.name
    }

    fn type_name(&self) -> &'static str {
        G::__NAME
    }

    fn has_reminders(&self) -> bool {
        G::ON_REMINDER.is_some()
    }

    fn key_text(&self, key: &[u8]) -> Option<String> {
        name_of::<G>(key)
    }

    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> Option<Pin<Box<dyn TickCall>>> {
        let message = G::ON_REMINDER?(reminder.into());
        // A deadline would only start a second tick behind a slow first one.
        let grain = route::pinned(self, key.into());
        Some(Box::pin(call::<G, Result<(), BoxError>>(&grain, message).no_timeout()))
    }
}

impl<G: Grain> AnyGrainType for GrainType<G> {
    fn is_remotely_callable(&self) -> bool {
        G::__WIRE.is_some()
    }

    fn serve(
        self: Arc<Self>,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served {
        self.serve_request(key, request, lease)
    }

    fn evict(&self) {
        let all =
            self.all(|activation| (activation.address.cell_ref(), Arc::clone(&activation.shared)));
        for (cell_ref, shared) in all.into_iter().filter(|(_, shared)| shared.is_evicted()) {
            shared.pipeline.iter().for_each(|pipeline| pipeline.fail(evicted().after_start()));
            cell_ref.abort();
            // Its turn may be stuck on a thread, and must not keep a successor out.
            self.remove_if(&shared, |_| true);
        }
    }

    fn leased(&self) -> usize {
        if self.needs_lease() { self.active.load(Relaxed) } else { 0 }
    }

    fn cells(&self) -> Vec<CellRef> {
        self.all(|activation| activation.address.cell_ref())
    }

    fn abort_all(&self) -> Option<String> {
        let all =
            self.all(|activation| (activation.address.cell_ref(), Arc::clone(&activation.shared)));
        for (cell_ref, shared) in &all {
            let (grain, key, calls) = (G::__GRAIN.name, &*shared.identity.name, cell_ref.load());
            count(Count::ShutdownKill, G::__NAME, "");
            log_limited!(error, "actors_grains", grain, grain, key, calls, "killed at shutdown");
            shared.pipeline.iter().for_each(|pipeline| pipeline.fail(store_cut_off()));
            cell_ref.abort();
        }
        all.first().map(|(_, shared)| format!("{} {:?}", G::__NAME, shared.identity.name))
    }

    fn sweep(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(sweeper::run(self))
    }
}

/// What a program holds of a silo.
pub(crate) struct SiloOwner {
    pub(crate) silo: Arc<SiloShared>,
    pub(crate) catalog: Arc<Catalog>,
}

impl Drop for SiloOwner {
    fn drop(&mut self) {
        self.silo.request_shutdown();
    }
}
