//! Putting a silo together, and checking that it can run.

use std::{any::TypeId, fmt, sync::Arc, time::Duration};

use actors_core::Context;
use tokio::{runtime::Handle, task::JoinSet};

use super::{ClusterConfig, Silo, SiloError, WeakSilo, shutdown_task::ShutdownTask};
use crate::{
    Grain, Store,
    grain::GrainInfo,
    messages::Messages,
    persistence::{Backlog, Storage},
    reminders::{Reminders, run_scheduler},
    runtime::{AnyGrainType, Catalog, GrainType, PassivationLimits, SiloOwner, SiloShared},
};

/// Configures a silo: its store, its grain types and its limits. Made by [`Silo::builder`].
///
/// ```
/// # use actors_grains::prelude::*;
/// # #[derive(Actor, Grain)] struct Cart { #[state] items: Stored<u32> }
/// # #[handlers] impl Cart {}
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let silo = Silo::builder()
///     .store(MemoryStore::new())
///     .max_active(10_000)
///     .grain::<Cart>(|items, _cx| Cart { items })
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "a silo runs nothing until it is started"]
pub struct SiloBuilder {
    store: Option<Arc<dyn Store>>,
    cluster: Option<Box<dyn ClusterConfig>>,
    grains: Vec<Registration>,
    limits: PassivationLimits,
    receipt_life: Duration,
    shutdown_timeout: Duration,
}

type MakeGrainType =
    Box<dyn FnOnce(Arc<SiloShared>, PassivationLimits) -> Arc<dyn AnyGrainType> + Send + Sync>;

struct Registration {
    type_id: TypeId,
    type_name: &'static str,
    info: GrainInfo,
    make: MakeGrainType,
}

impl SiloBuilder {
    pub(super) fn new() -> Self {
        Self {
            store: None,
            cluster: None,
            grains: Vec::new(),
            limits: PassivationLimits::DEFAULT,
            receipt_life: Duration::from_secs(24 * 3600),
            shutdown_timeout: Duration::from_secs(30),
        }
    }

    /// Sets where state and reminders are kept. A silo whose grains have neither needs no store.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Makes the silo a member of a cluster. If it has a store, all the cluster's silos must share that.
    pub fn cluster(self, cluster: impl ClusterConfig) -> Self {
        Self { cluster: Some(Box::new(cluster)), ..self }
    }

    /// Registers a grain type, so that this silo can host it.
    ///
    /// `factory` builds the grain each time that it is activated. It is given the loaded state, which it
    /// must put in the `#[state]` field. A type with no state is given `()`.
    pub fn grain<G: Grain>(
        mut self,
        factory: impl Fn(G::Stored, &Context<G>) -> G + Send + Sync + 'static,
    ) -> Self {
        self.grains.push(Registration {
            type_id: TypeId::of::<G>(),
            type_name: std::any::type_name::<G>(),
            info: GrainInfo::of::<G>(),
            make: Box::new(|silo, limits| GrainType::new(silo, Some(Box::new(factory)), limits)),
        });
        self
    }

    /// Sets how long a grain may go without a call before it is passivated. The default is 15 minutes.
    ///
    /// It may stay up to an eighth longer. A type's own `#[grain(idle_timeout = ..)]` overrides this.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle_timeout = timeout;
        self
    }

    /// Sets how many grains of each type are kept in memory. The default is 1,000,000.
    ///
    /// Beyond that, the idle grains that were least recently called are passivated. No call is refused
    /// for it. A type's own `#[grain(max_active = ..)]` overrides this.
    pub fn max_active(mut self, activations: usize) -> Self {
        self.limits.max_active = activations;
        self
    }

    /// Sets how long the answer to a call with an [idempotency key](crate::GrainCall::once) is kept. The
    /// default is 24 hours. After that, a call with the same key runs as a new one.
    pub fn keep_receipts(self, time: Duration) -> Self {
        Self { receipt_life: time, ..self }
    }

    /// Limits how long [`Silo::shutdown`] waits before it kills what is left. The default is 30 s.
    /// Closing the store may take one second more.
    pub fn shutdown_timeout(self, timeout: Duration) -> Self {
        Self { shutdown_timeout: timeout, ..self }
    }

    /// Starts the silo on the current Tokio runtime. Stored messages and reminders are delivered from now on.
    ///
    /// # Errors
    ///
    /// - Two grain types have the same name.
    /// - A type has state or reminders, and there is no store.
    /// - A limit is zero.
    /// - A setting of the cluster is wrong, or the silo's database is only a copy of the cluster's.
    /// - The cluster cannot be joined within 30 s, as when its members cannot reach this silo.
    ///
    /// # Panics
    ///
    /// Outside a runtime, or on one that was built without timers.
    ///
    /// # Cancel safety
    ///
    /// It waits only to join a cluster. If it is dropped then, the silo shuts down in the background,
    /// and holds its port and its store until that is done.
    pub async fn start(self) -> Result<Silo, SiloError> {
        self.check().map_err(SiloError::new)?;
        // Tokio has no query for timers, but making one panics and says how to enable them.
        drop(tokio::time::sleep(Duration::ZERO));
        actors_core::__private::telemetry::prepare();

        let (mut services, backlog) = (JoinSet::new(), Arc::<Backlog>::default());
        let storage = self.store.map(|store| {
            let (storage, queues) = Storage::new(Some(store), backlog.clone(), self.receipt_life);
            services.spawn(Arc::clone(&storage).run(queues));
            storage
        });
        // A member schedules the reminders of its partitions, whichever types it hosts.
        let has_reminders =
            self.cluster.is_some() || self.grains.iter().any(|grain| grain.info.has_reminders);
        let reminders = storage.clone().filter(|_| has_reminders).map(|storage| {
            let (reminders, work) = Reminders::new(storage);
            services.spawn(work);
            reminders
        });
        let (runtime, (messages, catalog, cluster, shutdown)) =
            (Handle::current(), Default::default());
        let silo = Arc::new(SiloShared {
            runtime,
            backlog,
            storage,
            reminders,
            messages,
            catalog,
            cluster,
            shutdown,
            abandoned_attempts: Default::default(),
        });
        let make = |grain: Registration| (grain.type_id, (grain.make)(silo.clone(), self.limits));
        let catalog = Catalog::new(Arc::clone(&silo), self.grains.into_iter().map(make).collect());
        silo.catalog.get_or_init(|| Arc::downgrade(&catalog));
        for grain_type in catalog.iter() {
            services.spawn(Arc::clone(grain_type).run_sweeper());
        }

        if let Some(config) = self.cluster {
            let weak = WeakSilo {
                silo: Arc::downgrade(&silo),
                catalog: Arc::downgrade(&catalog),
                shutdown_timeout: self.shutdown_timeout,
            };
            let cluster = config.__prepare(weak).map_err(SiloError::new)?;
            if let Some(reminders) = &silo.reminders {
                reminders.cluster.get_or_init(|| Arc::downgrade(&cluster));
            }
            silo.cluster.get_or_init(|| cluster);
        }

        if let Some(storage) = silo.storage.clone().filter(|storage| storage.has_groups()) {
            let targets = catalog.iter().map(|hosted| Arc::clone(hosted) as _);
            let (backlog, requested) = (silo.backlog.clone(), silo.shutdown.requested.clone());
            let messages = Messages::new(storage, backlog, targets, silo.cluster.get(), requested);
            services.spawn(Arc::clone(silo.messages.get_or_init(|| messages)).run());
        }

        #[cfg(feature = "admin")]
        actors_core::__private::telemetry::expect_surveys();

        let mut scheduler = JoinSet::new();
        if let Some(reminders) = silo.reminders.clone() {
            let targets = catalog.iter().map(|hosted| Arc::clone(hosted) as _).collect();
            scheduler.spawn(run_scheduler(reminders, targets, silo.shutdown.requested.clone()));
        }
        let task =
            ShutdownTask { silo: silo.clone(), catalog: catalog.clone(), services, scheduler };
        tokio::spawn(task.run(self.shutdown_timeout));
        let started = Silo(Arc::new(SiloOwner { catalog }));
        if let Some(cluster) = silo.cluster.get()
            && let Err(error) = Arc::clone(cluster).join().await
        {
            // So that the port and the store are free when the caller tries again.
            cluster.close();
            let _nothing_ran = started.shutdown().await;
            return Err(SiloError::new(error));
        }
        Ok(started)
    }

    fn check(&self) -> Result<(), String> {
        if self.limits.idle_timeout.is_zero() || self.limits.max_active == 0 {
            return Err("`idle_timeout` and `max_active` must be more than zero".to_owned());
        }
        if self.receipt_life.is_zero() {
            return Err("`keep_receipts` must be more than zero".to_owned());
        }
        if self.cluster.is_some() && self.store.as_ref().is_some_and(|store| !store.is_shared()) {
            let text = "a cluster needs a store that all its silos share; use `PostgresStore`";
            return Err(text.to_owned());
        }
        for (index, grain) in self.grains.iter().enumerate() {
            let Registration { type_name, info, .. } = grain;
            let (name, needs_store) = (info.name, info.has_state || info.has_reminders);
            match self.grains[..index].iter().find(|other| other.info.name == name) {
                Some(other) if other.type_id == grain.type_id => {
                    return Err(format!("`{type_name}` is registered twice"));
                }
                Some(Registration { type_name: other, .. }) => {
                    return Err(format!(
                        "`{other}` and `{type_name}` are both named {name:?}; \
                         give one another `#[grain(name = ..)]`"
                    ));
                }
                None => {}
            }
            if self.cluster.is_some() && info.is_local && needs_store {
                return Err(format!(
                    "`{type_name}` is `local`, so each silo of the cluster would have its own for a key, \
                     and it can have no state or reminders; remove `local`"
                ));
            }
            if self.store.is_none() && needs_store {
                let needs = if info.has_state { "state" } else { "reminders" };
                return Err(format!("`{type_name}` has {needs}, so the silo needs a `.store(..)`"));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for SiloBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grains: Vec<_> = self.grains.iter().map(|grain| grain.info.name).collect();
        f.debug_struct("SiloBuilder").field("grains", &grains).finish_non_exhaustive()
    }
}
