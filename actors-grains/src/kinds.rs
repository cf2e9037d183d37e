//! A silo's grain types, for code that does not know them.

use std::{
    any::{Any, TypeId},
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use actors_core::{
    __private::{
        host::{BoxError, CallError, CellRef, Mutex, has_started},
        macros::{Reminder, call},
        telemetry::{Count, count, log_limited},
    },
    AskError, Call, ErrorKind,
};
use futures::future::BoxFuture;

use crate::{
    Grain,
    cluster::{Lease, RemoteRequest, Served, evicted},
    identity::name_of,
    kind::Kind,
    route,
    site::{Site, cut_off},
};

type Entry = (TypeId, Arc<dyn AnyKind>);

/// There are few, so a search beats a hash.
pub(crate) struct Kinds {
    site: Arc<Site>,
    hosted: Vec<Entry>,
    /// In a cluster, the types that have been called from here and are hosted only elsewhere.
    foreign: Mutex<Vec<Entry>>,
}

#[inline]
fn find<G: Grain>(kinds: &[Entry]) -> Option<Arc<Kind<G>>> {
    let (_, kind) = kinds.iter().find(|(id, _)| *id == TypeId::of::<G>())?;
    (Arc::clone(kind) as Arc<dyn Any + Send + Sync>).downcast().ok()
}

impl Kinds {
    pub(crate) fn new(site: Arc<Site>, hosted: Vec<Entry>) -> Arc<Self> {
        Arc::new(Self { site, hosted, foreign: Mutex::default() })
    }

    #[inline]
    pub(crate) fn get<G: Grain>(&self) -> Result<Arc<Kind<G>>, CallError> {
        find(&self.hosted).map_or_else(|| self.foreign(), Ok)
    }

    fn foreign<G: Grain>(&self) -> Result<Arc<Kind<G>>, CallError> {
        if self.site.fabric.get().is_none() || G::__WIRE.is_none() {
            return Err(CallError::not_run(ErrorKind::Unsupported).because(format!(
                "this grain type is not registered; add `.grain::<{}>(..)` to the silo's builder",
                G::__NAME
            )));
        }
        let mut foreign = self.foreign.lock();
        Ok(find(&foreign).unwrap_or_else(|| {
            let kind = Kind::<G>::foreign(Arc::clone(&self.site));
            foreign.push((TypeId::of::<G>(), kind.clone()));
            kind
        }))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<dyn AnyKind>> {
        self.hosted.iter().map(|(_, kind)| kind)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<dyn AnyKind>> {
        self.iter().find(|kind| kind.name() == name)
    }
}

/// The outcome of a reminder's tick: whether it was delivered, and what the hook returned.
pub(crate) type Ticked = Result<Result<(), BoxError>, AskError>;

/// The call that delivers a tick.
pub(crate) trait TickCall: Future<Output = Ticked> + Send {
    fn has_started(&self) -> bool;
}

impl<G: Grain> TickCall for Call<G, Result<(), BoxError>> {
    fn has_started(&self) -> bool {
        has_started(self)
    }
}

/// A [`Kind`], for code that does not know its type.
pub(crate) trait AnyKind: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn type_name(&self) -> &'static str;
    fn has_reminders(&self) -> bool;
    fn key_text(&self, key: &[u8]) -> Option<String>;
    /// `None` if the grain has no `#[on_reminder]`.
    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> Option<Pin<Box<dyn TickCall>>>;
    fn can_travel(&self) -> bool;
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
    fn pulses(&self) -> Vec<CellRef>;
    /// Ends every activation, and gives up what is not committed. Names one of them.
    fn abort_all(&self) -> Option<String>;
    fn sweep(self: Arc<Self>) -> BoxFuture<'static, ()>;
}

impl<G: Grain> AnyKind for Kind<G> {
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

    fn can_travel(&self) -> bool {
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
        let all = self.all(|it| (it.address.cell_ref(), Arc::clone(&it.home)));
        for (cell_ref, home) in all.into_iter().filter(|(_, home)| home.is_evicted()) {
            home.journal.iter().for_each(|journal| journal.fail(evicted().after_start()));
            cell_ref.abort();
            // Its turn may be stuck on a thread, and must not keep a successor out.
            self.remove_if(&home, |_| true);
        }
    }

    fn leased(&self) -> usize {
        if self.needs_lease() { self.active.load(Relaxed) } else { 0 }
    }

    fn pulses(&self) -> Vec<CellRef> {
        self.all(|it| it.address.cell_ref())
    }

    fn abort_all(&self) -> Option<String> {
        let all = self.all(|it| (it.address.cell_ref(), Arc::clone(&it.home)));
        for (cell_ref, home) in &all {
            let (grain, key, calls) = (G::__GRAIN.name, &*home.identity.name, cell_ref.load());
            count(Count::ShutdownKill, G::__NAME, "");
            log_limited!(error, "actors_grains", grain, grain, key, calls, "killed at shutdown");
            home.journal.iter().for_each(|journal| journal.fail(cut_off()));
            cell_ref.abort();
        }
        all.first().map(|(_, home)| format!("{} {:?}", G::__NAME, home.identity.name))
    }

    fn sweep(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(crate::sweeper::run(self))
    }
}
