//! Calling a cluster's grains from a process that hosts none.

use actors_grains::{Grain, IntoKey, Silo, SiloError};

use super::cluster::Cluster;

/// Calls grains without being a member. It only reads the membership backend, and opens no port.
///
/// ```no_run
/// use actors_cluster::prelude::*;
/// # #[derive(Actor, Grain)] struct Account;
/// # #[handlers] impl Account { fn balance(&self) -> i64 { 0 } }
///
/// # async fn run(membership: MemoryMembership, identity: Identity) -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::connect(Cluster::new("shop", membership).tls(identity)).await?;
/// let balance = client.grain::<Account>("a-17").balance().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Client(pub(super) Silo);

impl Client {
    /// Reads who the members are, and waits up to 5 s for a first connection. If there is none, calls
    /// wait for one until their deadline.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, if the membership backend cannot be read within 30 s, or if it is a copy
    /// of the one that the silos use.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, or on one that was built without timers.
    ///
    /// # Cancel safety
    ///
    /// It writes nothing. If it is dropped, the client closes in the background.
    pub async fn connect(cluster: Cluster) -> Result<Self, SiloError> {
        Silo::builder().cluster(Cluster { is_client: true, ..cluster }).start().await.map(Self)
    }

    /// The handle of a grain, as from [`Silo::grain`].
    pub fn grain<G: Grain>(&self, key: impl IntoKey<G::Key>) -> G::Handle {
        self.0.grain::<G>(key)
    }

    /// Refuses later calls, waits up to 30 s for those under way, and hangs up.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, the closing goes on even if the future is dropped.
    pub async fn close(&self) {
        // It has no grain to kill and no store to close, so nothing can go wrong.
        let _nothing_lost = self.0.shutdown().await;
    }
}
