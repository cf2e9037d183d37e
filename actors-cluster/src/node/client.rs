//! Calling a cluster's grains from a process that hosts none.

use actors_core::AskError;
use actors_grains::{Grain, IntoKey, Keys, Participants, Scan, Silo, SiloError, Transaction};

use super::cluster::Cluster;

/// Calls a cluster's grains from a process that hosts none, such as a web server.
///
/// A client is not a member. It reads the membership backend and connects to every silo. It needs no
/// store, and opens no port.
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
    /// Reads the list of members, and connects to them.
    ///
    /// It waits up to 5 s for a first connection, and returns `Ok` even if there is none. Calls then wait
    /// for a connection until their deadline.
    ///
    /// # Errors
    ///
    /// - A setting is invalid.
    /// - The membership backend cannot be read within 30 s.
    /// - The backend is not the one that the silos use, but a copy, such as a restored backup.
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

    /// Returns the handle of the grain with this key, as [`Silo::grain`] does.
    pub fn grain<G: Grain>(&self, key: impl IntoKey<G::Key>) -> G::Handle {
        self.0.grain::<G>(key)
    }

    /// Begins a transaction, as [`Silo::transaction`] does. The silo of one of the grains commits it.
    #[track_caller]
    pub fn transaction<Shape>(&self, grains: impl Participants<Shape>) -> Transaction {
        self.0.transaction(grains)
    }

    /// Reads a grain's last committed state through a silo that has a store, as [`Silo::peek`] does.
    pub fn peek<G: Grain>(
        &self,
        key: impl IntoKey<G::Key>,
    ) -> impl Future<Output = Result<Option<G::State>, AskError>> + Send + 'static {
        self.0.peek::<G>(key)
    }

    /// Lists the grains of this type that have stored state, as [`Silo::keys`] does.
    pub fn keys<G: Grain>(&self) -> Keys<G> {
        self.0.keys()
    }

    /// Reads the keys and committed state of this type's grains, as [`Silo::scan`] does.
    pub fn scan<G: Grain>(&self) -> Scan<G> {
        self.0.scan()
    }

    /// What an operator needs to look at the cluster's grains, and to repair them.
    #[cfg(feature = "admin")]
    pub fn admin(&self) -> actors_grains::admin::Admin {
        self.0.admin()
    }

    /// Refuses new calls, waits up to 30 s for those under way, and closes the connections.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, the closing goes on even if the future is dropped.
    pub async fn close(&self) {
        // It has no grain to kill and no store to close, so nothing can go wrong.
        let _nothing_lost = self.0.shutdown().await;
    }
}
