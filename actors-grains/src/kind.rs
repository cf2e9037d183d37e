//! One grain type in one silo: its factory, and the table of its activations.
//!
//! A sender takes a reference to an activation under its shard's lock and sends without the lock. An
//! activation leaves the table under that lock, and only if nobody else holds it and it has no mail.
//! So no message is ever left in a mailbox that has no reader.

use std::{
    any::Any,
    collections::HashMap,
    hash::RandomState,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{
    __private::{BoxError, Fault, Mutex, Pulse, Reminder, call, settle},
    AskError, Context, ErrorKind,
};
use futures::future::BoxFuture;
use tokio::sync::Notify;

use crate::{
    Grain,
    activation::{self, Activation, Home},
    backlog,
    grain::Workers,
    identity::{Identity, decode_key},
    route,
    site::{Site, cut_off},
    store::GrainId,
};

const SHARDS: usize = 64;

pub(crate) type Factory<G> = Box<dyn Fn(<G as Grain>::Stored, &Context<G>) -> G + Send + Sync>;

/// Each key has one activation, or for a stateless worker several.
pub(crate) type Shard<G> = Mutex<HashMap<Arc<[u8]>, Vec<Arc<Activation<G>>>>>;

/// When idle grains leave memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) idle_timeout: Duration,
    pub(crate) max_active: usize,
}

pub(crate) struct Kind<G: Grain> {
    pub(crate) site: Arc<Site>,
    pub(crate) factory: Factory<G>,
    pub(crate) limits: Limits,
    pub(crate) shards: Box<[Shard<G>]>,
    pub(crate) active: AtomicUsize,
    /// Orders calls, for finding the least recently used. Reading a real clock would cost more.
    pub(crate) clock: AtomicU64,
    /// There is a first activation, or one too many.
    pub(crate) sweep: Notify,
    /// For the ids of handles.
    pub(crate) hasher: RandomState,
    name: Arc<str>,
    workers: usize,
}

impl<G: Grain> Kind<G> {
    pub(crate) fn new(site: Arc<Site>, factory: Factory<G>, defaults: Limits) -> Arc<Self> {
        let settings = G::__GRAIN;
        let limits = Limits {
            idle_timeout: settings.idle_timeout.unwrap_or(defaults.idle_timeout),
            max_active: settings.max_active.unwrap_or(defaults.max_active),
        };
        let workers = match settings.workers {
            Workers::One => 1,
            Workers::PerCore => std::thread::available_parallelism().map_or(1, Into::into),
            Workers::UpTo(workers) => workers,
        };
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        let (name, (active, clock, sweep, hasher)) = (settings.name.into(), Default::default());
        Arc::new(Self {
            site,
            factory,
            limits,
            shards,
            active,
            clock,
            sweep,
            hasher,
            name,
            workers,
        })
    }

    pub(crate) fn id_of(&self, key: &[u8]) -> GrainId {
        GrainId::new(Arc::clone(&self.name), key)
    }

    #[inline]
    fn shard(&self, key: &[u8]) -> &Shard<G> {
        let mixed = key.iter().fold(0_usize, |sum, byte| sum.wrapping_mul(31) ^ usize::from(*byte));
        &self.shards[mixed % SHARDS]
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

    /// The activation for a call to `key`. Let go of it before any await.
    #[inline]
    pub(crate) fn activation(self: &Arc<Self>, key: &[u8]) -> Result<Arc<Activation<G>>, Fault> {
        self.site.admit()?;
        let found = self.shard(key).lock().get(key).and_then(|workers| self.choose(workers));
        let activation = found.map_or_else(|| self.activate(key), Ok)?;
        activation.home.note_call();
        Ok(activation)
    }

    #[inline(never)]
    fn activate(self: &Arc<Self>, encoded: &[u8]) -> Result<Arc<Activation<G>>, Fault> {
        if self.site.backlog.is_full() {
            let cause = format!("{} loads and writes wait for the store", backlog::FULL);
            return Err(Fault::not_run(ErrorKind::Full).because(cause));
        }
        // A user's code runs here, and so before the lock.
        let key = decode_key::<G>(encoded)?;
        let identity = Identity::new::<G>(self.id_of(encoded), &key);
        let me = route::handle(Arc::clone(self), encoded.into(), None);

        let mut shard = self.shard(encoded).lock();
        if let Some(found) = shard.get(encoded).and_then(|workers| self.choose(workers)) {
            return Ok(found);
        }
        self.site.enter()?;
        let name = identity.name.to_string();
        let home = Home::new(Arc::clone(self), key, identity);
        let (address, resident) = settle(name, self.site.runtime.clone(), &me, home.clone());
        let activation = Arc::new(Activation { address, home: Arc::clone(&home) });
        let workers = shard.entry(encoded.into()).or_insert_with(|| Vec::with_capacity(1));
        workers.push(Arc::clone(&activation));
        drop(shard);

        let earlier = self.active.fetch_add(1, Relaxed);
        if earlier == 0 || earlier >= self.limits.max_active {
            self.sweep.notify_one();
        }
        activation::launch(resident, home);
        Ok(activation)
    }

    /// Something of each activation that `key` has now.
    pub(crate) fn each<T>(&self, key: &[u8], pick: impl Fn(&Activation<G>) -> T) -> Vec<T> {
        self.shard(key).lock().get(key).into_iter().flatten().map(|it| pick(it)).collect()
    }

    /// Takes an activation out of the table if `may_go`, which is told whether a sender holds it.
    pub(crate) fn remove_if(&self, home: &Home<G>, may_go: impl FnOnce(bool) -> bool) -> bool {
        let key = home.identity.id.key();
        let mut shard = self.shard(key).lock();
        let Some(workers) = shard.get_mut(key) else { return true };
        let Some(index) = workers.iter().position(|it| std::ptr::eq(&*it.home, home)) else {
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

/// The outcome of a reminder's tick: whether it was delivered, and what the hook returned.
pub(crate) type Ticked = Result<Result<(), BoxError>, AskError>;

/// A [`Kind`], for code that does not know its type.
pub(crate) trait AnyKind: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn has_reminders(&self) -> bool;
    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> BoxFuture<'static, Ticked>;
    fn pulses(&self) -> Vec<Pulse>;
    /// Ends every activation, and gives up what is not committed.
    fn abort_all(&self);
    fn sweep(self: Arc<Self>) -> BoxFuture<'static, ()>;
}

impl<G: Grain> Kind<G> {
    pub(crate) fn has_one_worker(&self) -> bool {
        self.workers == 1
    }

    pub(crate) fn active_keys(&self) -> Vec<Arc<[u8]>> {
        self.shards.iter().flat_map(|shard| Vec::from_iter(shard.lock().keys().cloned())).collect()
    }

    fn all<T>(&self, pick: impl Fn(&Activation<G>) -> T) -> Vec<T> {
        let of = |shard: &Shard<G>| -> Vec<T> {
            shard.lock().values().flatten().map(|it| pick(it)).collect()
        };
        self.shards.iter().flat_map(of).collect()
    }
}

impl<G: Grain> AnyKind for Kind<G> {
    fn name(&self) -> &'static str {
        G::__GRAIN.name
    }

    fn has_reminders(&self) -> bool {
        G::ON_REMINDER.is_some()
    }

    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> BoxFuture<'static, Ticked> {
        let message =
            G::ON_REMINDER.expect("only a type with the hook gets ticks")(reminder.into());
        // A deadline would only start a second tick behind a slow first one.
        Box::pin(call(&route::handle(self, key.into(), None), message).no_timeout())
    }

    fn pulses(&self) -> Vec<Pulse> {
        self.all(|it| it.address.pulse())
    }

    fn abort_all(&self) {
        for (pulse, home) in self.all(|it| (it.address.pulse(), Arc::clone(&it.home))) {
            home.journal.iter().for_each(|journal| journal.fail(cut_off()));
            pulse.abort();
        }
    }

    fn sweep(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(crate::sweeper::run(self))
    }
}
