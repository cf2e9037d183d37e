//! One grain type in one silo: its factory, and the table of its activations.
//!
//! # Protocol
//!
//! The table is split into shards, each under a lock. A sender clones an activation's `Arc` under that
//! lock, and sends without it. An activation leaves the table under the same lock, and only if nobody
//! else holds its `Arc` and its mailbox is empty. So no message is left in a mailbox that has no
//! reader.
//!
//! Next, `activation/lifecycle.rs` runs the activation.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{
    __private::{
        host::{CallError, CellRef, IncomingAsk, Mutex, new_hosted},
        macros::Handler,
    },
    Context,
};
use tokio::sync::Notify;

use super::{
    SiloShared,
    activation::{Activation, ActivationShared, Suspensions},
    route,
};
use crate::{
    Grain,
    error::evicted,
    grain::{Durability, GrainSettings, Workers, decode_key, identity_of, name_of},
    lock::Lock,
    messages::Pauses,
    permit::Lease,
    remote::RemoteRouter,
    shutdown::Phase,
    store::GrainId,
    sys::{self, HashMap, MapHasher, shard_of},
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

pub(crate) struct GrainType<G: Grain> {
    pub(crate) silo: Arc<SiloShared>,
    /// `None` if only other silos host the type.
    pub(crate) factory: Option<Factory<G>>,
    pub(crate) limits: PassivationLimits,
    pub(crate) shards: Box<[Shard<G>]>,
    pub(crate) active: AtomicUsize,
    /// A logical clock that orders calls, for finding the least recently used. Reading a real clock
    /// would cost more.
    pub(crate) clock: AtomicU64,
    /// Wakes the sweeper: there is a first activation, or one too many.
    pub(crate) wake_sweeper: Notify,
    /// For the ids of handles.
    pub(crate) hasher: MapHasher,
    pub(crate) suspensions: Suspensions,
    pub(crate) pauses: Pauses,
    router: OnceLock<Arc<dyn RemoteRouter>>,
    name: Arc<str>,
    workers: usize,
}

impl<G: Grain> GrainType<G> {
    pub(crate) fn new(
        silo: Arc<SiloShared>,
        factory: Option<Factory<G>>,
        defaults: PassivationLimits,
    ) -> Arc<Self> {
        let GrainSettings { name, idle_timeout, max_active, workers, .. } = G::__GRAIN;
        Arc::new(Self {
            silo,
            factory,
            limits: PassivationLimits {
                idle_timeout: idle_timeout.unwrap_or(defaults.idle_timeout),
                max_active: max_active.unwrap_or(defaults.max_active),
            },
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            active: AtomicUsize::new(0),
            clock: AtomicU64::new(0),
            wake_sweeper: Notify::new(),
            hasher: MapHasher::default(),
            suspensions: Suspensions::new(G::HANDLERS.len()),
            pauses: Pauses::default(),
            router: OnceLock::new(),
            name: name.into(),
            workers: match workers {
                Workers::One => 1,
                Workers::PerCore => sys::cores(),
                Workers::UpTo(workers) => workers,
            },
        })
    }

    /// Whether the cluster's directory decides where its grains are.
    #[inline]
    pub(crate) fn needs_lease(&self) -> bool {
        G::__WIRE.is_some()
            && G::__GRAIN.workers == Workers::One
            && self.silo.cluster.get().is_some()
    }

    /// Whether a key has at most one activation, in all silos together.
    pub(crate) fn has_one_activation(&self) -> bool {
        G::__GRAIN.workers == Workers::One
            && (G::__WIRE.is_some() || self.silo.cluster.get().is_none())
    }

    /// Durable messages can wait for another silo, or the next start.
    pub(crate) fn delivers_messages(&self) -> bool {
        !self.silo.shutdown.has_reached(Phase::Draining) && !self.steps_down()
    }

    /// Whether a grain would act on a hint now.
    pub(crate) fn may_hint(&self, key: &[u8]) -> bool {
        self.delivers_messages() && !self.pauses.is_paused(key)
    }

    /// The router to other silos, unless every grain of this type is served here.
    #[inline]
    pub(crate) fn router(&self) -> Option<&Arc<dyn RemoteRouter>> {
        let is_routed = |_: &_| self.needs_lease() || self.factory.is_none();
        let cluster = self.silo.cluster.get().filter(is_routed)?;
        Some(self.router.get_or_init(|| Arc::clone(cluster).router(&self.name)))
    }

    /// Whether its grains are to passivate as soon as they can.
    #[inline]
    pub(crate) fn is_passivating_all(&self) -> bool {
        self.silo.shutdown.has_reached(Phase::Passivating) || self.steps_down()
    }

    #[inline]
    pub(crate) fn steps_down(&self) -> bool {
        self.silo.shutdown.step_down_has_reached(Phase::Passivating) && self.needs_lease()
    }

    /// Whether this type's new messages are forwarded to other silos. A silo that only steps down lives
    /// on, so its messages can wait for any host, or for its own return.
    pub(crate) fn is_handing_off(&self) -> bool {
        (self.silo.shutdown.is_handing_off() && self.has_other_host()) || self.steps_down()
    }

    pub(crate) fn has_other_host(&self) -> bool {
        self.router().is_some_and(|router| router.has_other_host())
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
        let is_clean = |found: &Activation<G>| found.shared.busy_pipeline().is_none();
        let is_durable = G::__GRAIN.durability == Durability::Reply;
        let commits = is_durable && !handler.is_read_only && found.is_none_or(is_clean);
        storage.admission.admit(found.is_none(), commits, ask).map_err(|(overloaded, queue)| {
            overloaded.report(queue, G::__NAME, name_of::<G>(key).as_deref(), handler.name)
        })
    }

    #[inline]
    pub(crate) fn advance_clock(&self) -> u64 {
        self.clock.fetch_add(1, Relaxed) + 1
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
        let loads = workers.iter().map(|worker| (worker.route.unfinished_messages(), worker));
        let (load, least_busy) = loads.min_by_key(|(load, _)| *load)?;
        (load == 0 || workers.len() >= self.workers).then(|| Arc::clone(least_busy))
    }

    /// The activation for a call to `key`, unless a new one is called for. Let go of it before any
    /// await.
    #[inline]
    pub(crate) fn find(&self, key: &[u8]) -> Option<Arc<Activation<G>>> {
        let found = self.choose(self.shard(key).lock().get(key)?)?;
        found.shared.note_call();
        Some(found)
    }

    /// The lock of the key's activation, if it has one here.
    pub(crate) fn find_lock(&self, key: &[u8]) -> Option<Arc<Lock>> {
        self.shard(key).lock().get(key)?.first()?.shared.lock.get().cloned()
    }

    /// Makes an activation for a key, unless another sender just has.
    /// `is_admitted` if the call was let in before, whatever the silo has begun since.
    pub(crate) fn activate(
        self: &Arc<Self>,
        encoded: &[u8],
        lease: Option<&Arc<Lease>>,
        is_admitted: bool,
    ) -> Result<Arc<Activation<G>>, CallError> {
        self.activate_with(encoded, lease, is_admitted, &mut |_| ())
    }

    /// As [`Self::activate`], and shows a new activation to `prepare` before its task starts.
    #[inline(never)]
    pub(crate) fn activate_with(
        self: &Arc<Self>,
        encoded: &[u8],
        lease: Option<&Arc<Lease>>,
        is_admitted: bool,
        prepare: &mut dyn FnMut(&Activation<G>),
    ) -> Result<Arc<Activation<G>>, CallError> {
        self.silo.backlog.admit()?;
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
        self.silo.shutdown.add_activation(is_admitted)?;
        let name = identity.name.to_string();
        let shared = ActivationShared::new(Arc::clone(self), key, identity, permit);
        let (route, hosted) = new_hosted(name, self.silo.runtime.clone(), &me, shared.clone());
        let activation = Arc::new(Activation { route, shared: Arc::clone(&shared) });
        let workers = shard.entry(encoded.into()).or_insert_with(|| Vec::with_capacity(1));
        workers.push(Arc::clone(&activation));
        drop(shard);

        let earlier = self.active.fetch_add(1, Relaxed);
        if earlier == 0 || earlier >= self.limits.max_active {
            self.wake_sweeper.notify_one();
        }
        prepare(&activation);
        super::activation::launch(hosted, shared, lease.cloned());
        Ok(activation)
    }

    /// Picks something from each activation that `key` has now.
    pub(crate) fn each<T>(&self, key: &[u8], pick: impl Fn(&Activation<G>) -> T) -> Vec<T> {
        let shard = self.shard(key).lock();
        shard.get(key).into_iter().flatten().map(|activation| pick(activation)).collect()
    }

    /// Takes an activation out of the table if `may_go`, which is told whether a sender holds it.
    /// Says whether it is out.
    pub(crate) fn remove_if(
        &self,
        shared: &ActivationShared<G>,
        may_go: impl FnOnce(bool) -> bool,
    ) -> bool {
        let key = shared.identity.id.key();
        let mut shard = self.shard(key).lock();
        let Some(workers) = shard.get_mut(key) else { return true };
        let is_this = |worker: &Arc<Activation<G>>| std::ptr::eq(&*worker.shared, shared);
        let Some(index) = workers.iter().position(is_this) else { return true };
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

    pub(crate) fn has_one_worker(&self) -> bool {
        self.workers == 1
    }

    pub(crate) fn active_keys(&self) -> Vec<Arc<[u8]>> {
        self.shards.iter().flat_map(|shard| Vec::from_iter(shard.lock().keys().cloned())).collect()
    }

    /// Every activation, in a form that does not count as a sender holding it.
    pub(crate) fn all(&self) -> Vec<(CellRef, Arc<ActivationShared<G>>)> {
        let parts = |one: &Arc<Activation<G>>| (one.route.cell_ref(), Arc::clone(&one.shared));
        let of = |shard: &Shard<G>| Vec::from_iter(shard.lock().values().flatten().map(parts));
        self.shards.iter().flat_map(of).collect()
    }
}
