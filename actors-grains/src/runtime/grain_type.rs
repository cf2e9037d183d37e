//! One grain type in one silo: its factory, and the table of its activations.
//!
//! A sender takes a reference to an activation under its shard's lock and sends without the lock. An
//! activation leaves the table under that lock, and only if nobody else holds it and it has no mail.
//! So no message is ever left in a mailbox that has no reader.

use std::{
    collections::HashMap,
    fmt::Debug,
    hash::RandomState,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{
    __private::{
        host::{CallError, IncomingAsk, Mutex, new_hosted},
        macros::Handler,
    },
    Context, ErrorKind,
};
use tokio::sync::Notify;

use super::{
    activation::{Activation, ActivationShared, Suspensions},
    route,
    silo_shared::{Phase, SiloShared},
};
use crate::{
    Grain,
    error::evicted,
    grain::{Durability, Workers, decode_key, identity_of, name_of},
    permit::Lease,
    persistence::FULL_BACKLOG,
    remote::RemoteRouter,
    store::GrainId,
};

const SHARDS: usize = 64;

pub(crate) type Factory<G> = Box<dyn Fn(<G as Grain>::Stored, &Context<G>) -> G + Send + Sync>;

/// Each key has one activation, or for a stateless worker several.
pub(crate) type Shard<G> = Mutex<HashMap<Arc<[u8]>, Vec<Arc<Activation<G>>>>>;

/// When idle grains leave memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PassivationLimits {
    pub(crate) idle_timeout: Duration,
    pub(crate) max_active: usize,
}

impl PassivationLimits {
    pub(crate) const DEFAULT: Self =
        Self { idle_timeout: Duration::from_secs(15 * 60), max_active: 1_000_000 };
}

/// Spreads keys over locks. The maps under those hash them properly.
#[inline]
pub fn shard_of(key: &[u8], shards: usize) -> usize {
    key.iter().fold(0_usize, |sum, byte| sum.wrapping_mul(31) ^ usize::from(*byte)) % shards
}

pub(crate) struct GrainType<G: Grain> {
    pub(crate) silo: Arc<SiloShared>,
    /// `None` if only other silos host the type.
    pub(crate) factory: Option<Factory<G>>,
    pub(crate) limits: PassivationLimits,
    pub(crate) shards: Box<[Shard<G>]>,
    pub(crate) active: AtomicUsize,
    /// Orders calls, for finding the least recently used. Reading a real clock would cost more.
    pub(crate) clock: AtomicU64,
    /// There is a first activation, or one too many.
    pub(crate) sweep: Notify,
    /// For the ids of handles.
    pub(crate) hasher: RandomState,
    pub(crate) suspensions: Suspensions,
    routes: OnceLock<Arc<dyn RemoteRouter>>,
    name: Arc<str>,
    workers: usize,
}

impl<G: Grain> GrainType<G> {
    pub(crate) fn new(
        silo: Arc<SiloShared>,
        factory: Option<Factory<G>>,
        defaults: PassivationLimits,
    ) -> Arc<Self> {
        let settings = G::__GRAIN;
        let limits = PassivationLimits {
            idle_timeout: settings.idle_timeout.unwrap_or(defaults.idle_timeout),
            max_active: settings.max_active.unwrap_or(defaults.max_active),
        };
        let workers = match settings.workers {
            Workers::One => 1,
            Workers::PerCore => std::thread::available_parallelism().map_or(1, Into::into),
            Workers::UpTo(workers) => workers,
        };
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        let (name, (active, clock, sweep, hasher, routes)) =
            (settings.name.into(), Default::default());
        Arc::new(Self {
            silo,
            factory,
            limits,
            shards,
            active,
            clock,
            sweep,
            hasher,
            suspensions: Suspensions::new(G::HANDLERS.len()),
            routes,
            name,
            workers,
        })
    }

    pub(crate) fn remote_only(silo: Arc<SiloShared>) -> Arc<Self> {
        Self::new(silo, None, PassivationLimits::DEFAULT)
    }

    /// Whether the cluster's directory decides where its grains are.
    #[inline]
    pub(crate) fn needs_lease(&self) -> bool {
        G::__WIRE.is_some()
            && G::__GRAIN.workers == Workers::One
            && self.silo.cluster.get().is_some()
    }

    /// The way through the cluster, unless every grain of this type is served here.
    #[inline]
    pub(crate) fn routes(&self) -> Option<&Arc<dyn RemoteRouter>> {
        let cluster =
            self.silo.cluster.get().filter(|_| self.needs_lease() || self.factory.is_none())?;
        Some(self.routes.get_or_init(|| Arc::clone(cluster).routes(&self.name)))
    }

    /// Whether its grains are to passivate as soon as they can.
    #[inline]
    pub(crate) fn is_passivating_all(&self) -> bool {
        self.silo.has_reached(Phase::Passivating) || self.steps_down()
    }

    #[inline]
    pub(crate) fn steps_down(&self) -> bool {
        self.silo.step_down_has_reached(Phase::Passivating) && self.needs_lease()
    }

    /// Whether the silo is leaving, and has begun to pass this type's new mail to others. A silo that
    /// only steps down lives on, so that mail can wait for any host, or for its own return.
    pub(crate) fn hands_off(&self) -> bool {
        (self.silo.is_handing_off() && self.has_other_host()) || self.steps_down()
    }

    pub(crate) fn has_other_host(&self) -> bool {
        self.routes().is_some_and(|routes| routes.has_other_host())
    }

    /// Refuses an ask that the store could not serve in time. `found` is its activation, if any.
    #[inline]
    pub(crate) fn admit_ask(
        &self,
        key: &[u8],
        found: Option<&Activation<G>>,
        handler: &'static Handler,
        ask: impl Fn() -> Option<IncomingAsk>,
    ) -> Result<(), CallError> {
        let Some(storage) = self.silo.storage.as_ref().filter(|_| G::__GRAIN.has_state) else {
            return Ok(());
        };
        // A grain with a write on its way adds no row to the queue.
        let is_clean = |activation: &Activation<G>| {
            activation.shared.pipeline.iter().all(|pipeline| pipeline.is_clean())
        };
        let commits = G::__GRAIN.durability == Durability::Reply
            && !handler.is_read_only
            && found.is_none_or(is_clean);
        storage.admission.admit(found.is_none(), commits, ask).map_err(|(overloaded, queue)| {
            overloaded.report(queue, G::__NAME, name_of::<G>(key).as_deref(), handler.name())
        })
    }

    pub(crate) fn id_of(&self, key: &[u8]) -> GrainId {
        GrainId::new(Arc::clone(&self.name), key)
    }

    #[inline]
    fn shard(&self, key: &[u8]) -> &Shard<G> {
        &self.shards[shard_of(key, SHARDS)]
    }

    /// The activation to send to, unless a new one is called for.
    #[inline]
    fn choose(&self, workers: &[Arc<Activation<G>>]) -> Option<Arc<Activation<G>>> {
        if self.workers == 1 {
            return workers.first().cloned();
        }
        let loads = workers.iter().map(|worker| (worker.address.load(), worker));
        let (load, least_busy) = loads.min_by_key(|(load, _)| *load)?;
        (load == 0 || workers.len() >= self.workers).then(|| Arc::clone(least_busy))
    }

    /// The activation for a call to `key`, unless a new one is called for. Let go of it before any await.
    #[inline]
    pub(crate) fn find(&self, key: &[u8]) -> Option<Arc<Activation<G>>> {
        let found = self.shard(key).lock().get(key).and_then(|workers| self.choose(workers));
        found.inspect(|found| found.shared.note_call())
    }

    /// `is_admitted` if the call was let in before, whatever the silo has begun since.
    #[inline(never)]
    pub(crate) fn activate(
        self: &Arc<Self>,
        encoded: &[u8],
        lease: Option<&Arc<Lease>>,
        is_admitted: bool,
    ) -> Result<Arc<Activation<G>>, CallError> {
        if self.silo.backlog.is_full() {
            let cause = format!("{} loads and writes wait for the store", FULL_BACKLOG);
            return Err(CallError::not_run(ErrorKind::Full).because(cause));
        }
        // A user's code runs here, and so before the lock.
        let key = decode_key::<G>(encoded)?;
        let identity = identity_of::<G>(self.id_of(encoded), &key);
        let me = route::handle(Arc::clone(self), encoded.into(), None);

        let mut shard = self.shard(encoded).lock();
        if let Some(found) = shard.get(encoded).and_then(|workers| self.choose(workers)) {
            return Ok(found);
        }
        let permit = lease.map(|lease| Arc::clone(&lease.permit));
        // Under the lock, so that an eviction finds this activation or is found here.
        if permit.as_ref().is_some_and(|permit| permit.is_revoked()) {
            return Err(evicted());
        }
        self.silo.enter(is_admitted)?;
        let name = identity.name.to_string();
        let shared = ActivationShared::new(Arc::clone(self), key, identity, permit);
        let (address, hosted) = new_hosted(name, self.silo.runtime.clone(), &me, shared.clone());
        let activation = Arc::new(Activation { address, shared: Arc::clone(&shared) });
        let workers = shard.entry(encoded.into()).or_insert_with(|| Vec::with_capacity(1));
        workers.push(Arc::clone(&activation));
        drop(shard);

        let earlier = self.active.fetch_add(1, Relaxed);
        if earlier == 0 || earlier >= self.limits.max_active {
            self.sweep.notify_one();
        }
        super::activation::launch(hosted, shared, lease.cloned());
        Ok(activation)
    }

    /// Something of each activation that `key` has now.
    pub(crate) fn each<T>(&self, key: &[u8], pick: impl Fn(&Activation<G>) -> T) -> Vec<T> {
        self.shard(key)
            .lock()
            .get(key)
            .into_iter()
            .flatten()
            .map(|activation| pick(activation))
            .collect()
    }

    /// Takes an activation out of the table if `may_go`, which is told whether a sender holds it.
    pub(crate) fn remove_if(
        &self,
        shared: &ActivationShared<G>,
        may_go: impl FnOnce(bool) -> bool,
    ) -> bool {
        let key = shared.identity.id.key();
        let mut shard = self.shard(key).lock();
        let Some(workers) = shard.get_mut(key) else { return true };
        let Some(index) =
            workers.iter().position(|activation| std::ptr::eq(&*activation.shared, shared))
        else {
            return true;
        };
        if !may_go(Arc::get_mut(&mut workers[index]).is_none()) {
            return false;
        }
        let _activation = workers.remove(index);
        if workers.is_empty() {
            shard.remove(key);
        }
        if shard.len() * 8 < shard.capacity() {
            shard.shrink_to_fit();
        }
        drop(shard);
        self.active.fetch_sub(1, Relaxed);
        true
    }
}

impl<G: Grain> GrainType<G> {
    pub(crate) fn has_one_worker(&self) -> bool {
        self.workers == 1
    }

    pub(crate) fn active_keys(&self) -> Vec<Arc<[u8]>> {
        self.shards.iter().flat_map(|shard| Vec::from_iter(shard.lock().keys().cloned())).collect()
    }

    pub(crate) fn all<T>(&self, pick: impl Fn(&Activation<G>) -> T) -> Vec<T> {
        let of = |shard: &Shard<G>| -> Vec<T> {
            shard.lock().values().flatten().map(|activation| pick(activation)).collect()
        };
        self.shards.iter().flat_map(of).collect()
    }
}
