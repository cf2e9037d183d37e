//! The host of a program's grains.

mod builder;
mod error;
mod keys;
mod marker;
mod shutdown_task;
mod step_down;
mod weak;

use std::{fmt, sync::Arc};

use actors_core::{__private::host::CallError, AskError};

pub use self::{
    builder::SiloBuilder,
    error::SiloError,
    keys::Keys,
    marker::Marker,
    weak::{ClusterConfig, WeakSilo},
};
use crate::{
    Grain, IntoKey,
    error::storage_error,
    grain::{decode_key, encode_key, name_of, restore},
    remote::ClusterBackend,
    runtime::{SiloOwner, route},
    store::GrainId,
};

/// Runs grains. Clones are cheap and share one silo.
///
/// Call [`shutdown`](Self::shutdown) before the program ends. Dropping the last clone and the last
/// handle that came from one also starts a shutdown, but nothing waits for it.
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
    /// A silo with no store and no grain types yet.
    pub fn builder() -> SiloBuilder {
        SiloBuilder::new()
    }

    /// The handle of the grain with this key. It does no I/O, activates nothing and never goes stale.
    ///
    /// Calls on it fail with `Unsupported` if no silo has registered the type, and with `Codec` if the
    /// key takes more than 1024 bytes to encode.
    #[inline]
    pub fn grain<G: Grain>(&self, key: impl IntoKey<G::Key>) -> G::Handle {
        route::resolve(self.0.catalog.get::<G>(), &key, Some(Arc::clone(&self.0)))
    }

    /// The keys of this type that have stored state, a page at a time.
    pub fn keys<G: Grain>(&self) -> Keys<G> {
        Keys::new(Arc::clone(&self.0.catalog.silo))
    }

    /// The keys of this type that are in this silo's memory, in no order.
    pub fn active<G: Grain>(&self) -> Vec<G::Key> {
        let Ok(grain_type) = self.0.catalog.get::<G>() else { return Vec::new() };
        let keys = grain_type.active_keys();
        keys.iter().filter_map(|key| decode_key::<G>(key).ok()).collect()
    }

    /// A grain's state as it was last committed, if it has any. It activates nothing.
    ///
    /// # Errors
    ///
    /// `Storage` if the store cannot be read, `Codec` for a bad key or record, `Unsupported` if there
    /// is no store, or `Stopped` once the silo is gone.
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
                let grain = &GrainId::new(G::__GRAIN.name, key.clone()?);
                let record = silo.storage()?.call(|store| async move { store.read(grain).await });
                record.await.map_err(storage_error)?.as_ref().map(restore::<G>).transpose()
            };
            peek.await.map_err(|error: CallError| {
                let name = key.ok().and_then(|key| name_of::<G>(&key));
                error.into_error(G::__NAME, name.as_deref(), "peek")
            })
        }
    }

    /// Refuses later calls from outside, runs what is queued, passivates every grain and closes the
    /// store. Grains may go on calling each other, but not for ever: after a few seconds they move to
    /// another silo, or their tells are refused.
    ///
    /// It starts when it is called, and every call gives the same outcome.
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
        let silo = Arc::clone(&self.0.catalog.silo);
        silo.shutdown.request();
        async move {
            silo.shutdown.ended.cancelled().await;
            match silo.shutdown.problems.get() {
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
