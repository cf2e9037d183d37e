//! The host of a program's grains.

#[cfg(feature = "admin")]
pub mod admin;
mod builder;
mod error;
mod inbox;
mod keys;
mod marker;
mod reads;
#[cfg(all(test, not(actors_loom)))]
mod samples;
mod scan;
mod shutdown_task;
#[cfg(feature = "_simulation")]
pub(crate) mod simulation;
mod step_down;
mod supervised;
mod weak;

use std::{fmt, sync::Arc};

use actors_core::{__private::host::CallError, AskError};

use self::reads::{Read, Wanted};
pub use self::{
    builder::SiloBuilder,
    error::SiloError,
    inbox::WaitingMessage,
    keys::Keys,
    marker::Marker,
    scan::Scan,
    weak::{ClusterConfig, WeakSilo},
};
use crate::{
    Grain, IntoKey, Participants, Transaction,
    grain::{decode_key, encode_key, name_of, restore},
    remote::ClusterBackend,
    runtime::{SiloOwner, route},
};

/// Runs a program's grains: it activates them on demand, stores their state and fires their reminders.
///
/// Make one with [`Silo::builder`], and get a grain's handle from [`Silo::grain`]. Clones are cheap, and
/// all refer to the same silo.
///
/// Call [`shutdown`](Self::shutdown) before the program ends, so that every grain can save its state, or
/// [start it under a supervisor](SiloBuilder::start_under) that does so. A shutdown also starts when every clone and every handle from one has been dropped, but nothing waits
/// for that.
///
/// ```
/// use actors_grains::prelude::*;
///
/// #[derive(Actor, Grain)]
/// #[grain(name = "page", key = String)]
/// struct Page {
///     #[state]
///     views: Stored<u64>,
/// }
///
/// #[handlers]
/// impl Page {
///     fn view(&mut self) -> u64 {
///         *self.views += 1;
///         *self.views
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let silo = Silo::builder()
///     .store(MemoryStore::new())
///     .grain::<Page>(|views, _cx| Page { views })
///     .start()
///     .await?;
/// assert_eq!(silo.grain::<Page>("/about").view().await?, 1);
/// assert_eq!(silo.peek::<Page>("/about").await?, Some(1));
/// silo.shutdown().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Silo(Arc<SiloOwner>);

impl Silo {
    /// Starts to configure a silo, with no store and no grain types yet.
    pub fn builder() -> SiloBuilder {
        SiloBuilder::new()
    }

    /// The handle of the grain with this key, through which you call it.
    ///
    /// Getting a handle does no I/O and activates nothing. It stays valid when the grain is passivated
    /// or moves to another silo.
    ///
    /// This never fails, but the handle's calls may. They fail with `Unsupported` if no silo has
    /// registered the type, and with `Codec` if the key takes more than 1024 bytes to encode.
    #[inline]
    pub fn grain<G: Grain>(&self, key: impl IntoKey<G::Key>) -> G::Handle {
        route::resolve(self.0.catalog.get::<G>(), &key, Some(Arc::clone(&self.0)))
    }

    /// Begins a [`Transaction`] over these grains: a handle, a tuple or a list, with at most 64 in all.
    #[track_caller]
    pub fn transaction<Shape>(&self, grains: impl Participants<Shape>) -> Transaction {
        Transaction::new(Ok(&self.0.catalog.silo), Some(Arc::clone(&self.0)), grains)
    }

    /// Lists the grains of this type that have stored state, a page of keys at a time.
    pub fn keys<G: Grain>(&self) -> Keys<G> {
        Keys::new(Arc::clone(&self.0.catalog.silo))
    }

    /// Reads the keys and committed state of this type's grains, a page at a time, and activates none.
    pub fn scan<G: Grain>(&self) -> Scan<G> {
        Scan::new(Arc::clone(&self.0.catalog.silo))
    }

    /// The keys of this type's grains that are active in this silo now, in no order.
    pub fn active<G: Grain>(&self) -> Vec<G::Key> {
        let Ok(grain_type) = self.0.catalog.get::<G>() else { return Vec::new() };
        let keys = grain_type.active_keys();
        keys.iter().filter_map(|key| decode_key::<G>(key).ok()).collect()
    }

    /// Reads a grain's last committed state from the store, without activating the grain.
    ///
    /// Gives `None` if the grain has no stored state.
    ///
    /// # Errors
    ///
    /// - `Storage`: the store cannot be read.
    /// - `Codec`: the key cannot be encoded, or the record cannot be decoded.
    /// - `Unsupported`: there is no store.
    /// - `Unreachable` or `Timeout`: this silo has no store, and no member of its cluster that has one answers.
    /// - `Stopped`: the silo has shut down.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    pub fn peek<G: Grain>(
        &self,
        key: impl IntoKey<G::Key>,
    ) -> impl Future<Output = Result<Option<G::State>, AskError>> + Send + 'static {
        let (silo, key) = (Arc::clone(&self.0.catalog.silo), encode_key(&key));
        async move {
            let peek = async {
                let read = Read::new(Wanted::Record, G::__GRAIN.name, Some(&key.clone()?));
                read.run(&silo).await?.first().map(|(_, record)| restore::<G>(record)).transpose()
            };
            peek.await.map_err(|error: CallError| {
                let name = key.ok().and_then(|key| name_of::<G>(&key));
                error.into_error(G::__NAME, name.as_deref(), "peek")
            })
        }
    }

    /// What an operator needs to look at the grains of the whole cluster, and to repair them.
    #[cfg(feature = "admin")]
    pub fn admin(&self) -> admin::Admin {
        admin::Admin::new(Arc::clone(&self.0))
    }

    /// Shuts the silo down, and resolves once every grain's state is saved and the store is closed.
    ///
    /// New calls from outside the silo are refused at once. Messages that are already queued are
    /// handled, and then each grain is passivated. Durable messages stay in the store, for the next silo.
    ///
    /// Grains may still call each other meanwhile. If they keep that up for a few seconds, they move to
    /// another silo of the cluster. If there is none, the tells that keep repeating are refused.
    ///
    /// The shutdown starts when this is called, even if the future is never polled. Every call gives the
    /// same outcome.
    ///
    /// # Errors
    ///
    /// If grains had to be killed at the [deadline](SiloBuilder::shutdown_timeout), a last write
    /// failed, or the store did not close.
    ///
    /// # Cancel safety
    ///
    /// The shutdown goes on if the future is dropped.
    pub fn shutdown(&self) -> impl Future<Output = Result<(), SiloError>> + Send + 'static + use<> {
        let shutdown = &self.0.catalog.silo.shutdown;
        shutdown.request();
        let (ended, problems) = (shutdown.ended.clone(), Arc::clone(&shutdown.problems));
        async move {
            ended.cancelled().await;
            match problems.get() {
                Some(problems) if problems.is_empty() => Ok(()),
                Some(problems) => Err(SiloError::new(problems.join("; "))),
                None => Err(SiloError::new("the silo's runtime shut down before it did")),
            }
        }
    }
}

/// The silo's part in its cluster, if it is in one.
pub fn backend_of(silo: &Silo) -> Option<&dyn ClusterBackend> {
    silo.0.catalog.silo.cluster.get().map(|cluster| &**cluster)
}

impl fmt::Debug for Silo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grains: Vec<_> = self.0.catalog.iter().map(|hosted| hosted.info().name).collect();
        let active = self.0.catalog.silo.shutdown.activations();
        f.debug_struct("Silo").field("grains", &grains).field("active", &active).finish()
    }
}
