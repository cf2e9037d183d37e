//! The settings with which a silo or a client joins a cluster.

use std::{fmt, net::SocketAddr, sync::Arc};

use actors_grains::{
    __private::{BoxError, ClusterBackend, WeakSilo},
    ClusterConfig, Grain,
};

use super::Node;
use crate::{
    membership::Membership,
    placement::{ActivationCount, Placement},
    protocol::Timings,
    sys::{HashMap, address::check_address},
    transport::{Identity, Security},
};

/// The settings with which a silo or a client joins a cluster.
///
/// Give it to `Silo::builder().cluster(..)` or to [`Client::connect`](crate::Client::connect). A silo
/// needs [`listen`](Self::listen). Both need either [`tls`](Self::tls) or [`plaintext`](Self::plaintext).
///
/// ```no_run
/// use actors_cluster::prelude::*;
///
/// # async fn run(store: impl actors_grains::Store, membership: MemoryMembership) -> Result<(), Box<dyn std::error::Error>> {
/// let identity = Identity::from_files("ca.pem", "silo.pem", "silo.key")?;
/// let cluster = Cluster::new("shop", membership)
///     .listen(([0, 0, 0, 0], 7000))
///     .advertise("silo-1.shop.internal:7000")
///     .tls(identity);
/// let silo = Silo::builder().store(store).cluster(cluster).start().await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Cluster {
    pub(super) name: Arc<str>,
    pub(super) membership: Arc<dyn Membership>,
    pub(super) listen: Option<SocketAddr>,
    pub(super) advertise: Option<String>,
    pub(super) security: Option<Security>,
    pub(super) timings: Timings,
    pub(super) placement: Arc<dyn Placement>,
    pub(super) placements: HashMap<&'static str, Arc<dyn Placement>>,
    pub(super) is_client: bool,
}

impl Cluster {
    /// Starts the settings for the cluster called `name`, whose members are listed in `membership`.
    ///
    /// The name has 1 to 128 bytes. One backend can hold many clusters with different names.
    pub fn new(name: impl Into<String>, membership: impl Membership) -> Self {
        Self {
            name: name.into().into(),
            membership: Arc::new(membership),
            listen: None,
            advertise: None,
            security: None,
            timings: Timings::default(),
            placement: Arc::new(ActivationCount),
            placements: HashMap::default(),
            is_client: false,
        }
    }

    /// Sets the address on which a silo accepts connections. With port 0, the system picks a port.
    ///
    /// A client ignores it.
    pub fn listen(self, address: impl Into<SocketAddr>) -> Self {
        Self { listen: Some(address.into()), ..self }
    }

    /// Sets the `host:port` that others dial to reach this silo.
    ///
    /// The default is the address that it listens on. So this is required if that is `0.0.0.0` or `::`.
    pub fn advertise(self, address: impl fmt::Display) -> Self {
        Self { advertise: Some(address.to_string().trim().to_owned()), ..self }
    }

    /// Uses mutual TLS on every connection. A peer needs a certificate from an authority that
    /// `identity` trusts.
    pub fn tls(self, identity: Identity) -> Self {
        Self { security: Some(Security::Tls(identity)), ..self }
    }

    /// Turns TLS off. Whoever can reach the port can then call any grain.
    pub fn plaintext(self) -> Self {
        Self { security: Some(Security::Plaintext), ..self }
    }

    /// Sets how often a silo sends heartbeats, and how soon a silent one is evicted.
    pub fn timings(self, timings: Timings) -> Self {
        Self { timings, ..self }
    }

    /// Sets the rule that picks a silo when this silo or client calls a grain that is not active.
    ///
    /// The default is [`ActivationCount`].
    pub fn placement(self, rule: impl Placement) -> Self {
        Self { placement: Arc::new(rule), ..self }
    }

    /// Sets the rule for one grain type, in place of that from [`placement`](Self::placement).
    pub fn placement_of<G: Grain>(mut self, rule: impl Placement) -> Self {
        self.placements.insert(G::__GRAIN.name, Arc::new(rule));
        self
    }

    fn check(&self) -> Result<(), String> {
        if !(1..=128).contains(&self.name.len()) || self.name.contains(char::is_control) {
            return Err("a cluster's name has 1 to 128 bytes, and no control characters".to_owned());
        }
        self.timings.check()?;
        match (self.listen, &self.advertise) {
            _ if self.is_client => Ok(()),
            (None, _) => Err("a silo in a cluster needs `.listen(address)`".to_owned()),
            (_, Some(address)) => check_address(address),
            (Some(address), None) if address.ip().is_unspecified() => Err(format!(
                "others cannot reach this silo at {address}; add `.advertise(\"host:port\")`"
            )),
            (Some(_), None) => Ok(()),
        }
    }
}

impl ClusterConfig for Cluster {
    fn __prepare(self: Box<Self>, silo: WeakSilo) -> Result<Arc<dyn ClusterBackend>, BoxError> {
        self.check()?;
        let security = self.security.clone().ok_or(
            "a cluster needs `.tls(identity)`, or `.plaintext()` on a network that you trust",
        )?;
        Ok(Node::new(*self, security, silo))
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, listen, advertise, timings, .. } = self;
        let mut out = f.debug_struct("Cluster");
        out.field("name", name).field("listen", listen).field("advertise", advertise);
        out.field("timings", timings).finish_non_exhaustive()
    }
}
