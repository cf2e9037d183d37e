//! What a silo or a client knows of its cluster.

use std::{any::Any, sync::Arc};

use actors_core::__private::telemetry::{Gauge, Gauges};
use actors_grains::{
    __private::{ClusterBackend, Member, backend_of},
    Silo,
};

use super::{Node, client::Client};

/// A cluster as one silo or client sees it at one moment, for health checks and operators.
///
/// ```
/// use actors_cluster::prelude::*;
///
/// fn is_ready(silo: &Silo) -> bool {
///     ClusterStatus::of(silo).is_some_and(|status| status.is_ready())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct ClusterStatus {
    id: Option<u64>,
    has_permit: bool,
    readiness: Result<(), String>,
    members: Vec<MemberStatus>,
}

/// One member in a [`ClusterStatus`].
#[derive(Clone, Debug)]
pub struct MemberStatus {
    id: u64,
    address: String,
    is_leaving: bool,
    is_suspect: bool,
}

impl ClusterStatus {
    /// Returns the cluster as this silo sees it now, or `None` if the silo is in no cluster.
    pub fn of(silo: &Silo) -> Option<Self> {
        let node = node_of(silo)?;
        let (session, members) = (node.inbound.session(), node.members().into_iter());
        let members = members.map(|Member { id, address, is_leaving, is_suspect, .. }| {
            MemberStatus { id, address, is_leaving, is_suspect }
        });
        let has_permit = session.as_ref().is_some_and(|session| session.permit.holds());
        let (id, readiness) = (session.map(|session| session.id), node.readiness());
        Some(Self { id, has_permit, readiness, members: members.collect() })
    }

    /// Whether calls through this silo or client will get replies. Use it for a readiness check.
    ///
    /// A silo is ready while all of these hold:
    ///
    /// - It is an active member, and has a [permit](Self::has_permit).
    /// - Its certificate is valid.
    /// - It and the other silos can reach each other.
    /// - Its store works.
    ///
    /// A client is ready while it can read the membership backend, its certificate is valid, and it is
    /// connected to an active silo.
    ///
    /// One silo's crash makes no other unready. Calls to the crashed silo's grains wait for its eviction.
    pub fn is_ready(&self) -> bool {
        self.readiness.is_ok()
    }

    /// Why it is not ready, in words for an operator. `None` if it is.
    pub fn not_ready_reason(&self) -> Option<&str> {
        self.readiness.as_ref().err().map(String::as_str)
    }

    /// This silo's id, which is new each time that it joins. `None` for a client, or while it is no member.
    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// Whether this silo holds a permit: the lease to serve that each heartbeat renews.
    ///
    /// Without one, its grains are suspended. For a health check, use [`is_ready`](Self::is_ready), which
    /// includes this.
    pub fn has_permit(&self) -> bool {
        self.has_permit
    }

    /// The members, oldest first.
    pub fn members(&self) -> &[MemberStatus] {
        &self.members
    }
}

pub(super) fn node_of(silo: &Silo) -> Option<&Node> {
    (backend_of(silo)? as &dyn Any).downcast_ref()
}

impl Gauges for Node {
    fn read(&self) -> Vec<(Gauge, Arc<str>, u64)> {
        let state = &self.state;
        let has_permit = self.inbound.session().is_some_and(|session| session.permit.holds());
        let gauges = [
            (Gauge::Permit, (!state.is_client).then_some(u64::from(has_permit))),
            (Gauge::Members, Some(state.view().members.len() as u64)),
            (Gauge::Ready, Some(u64::from(self.readiness().is_ok()))),
            (Gauge::CertificateRemaining, self.certificate_remaining().map(|left| left.as_secs())),
        ];
        // Checked last, so that no reading that was taken during a shutdown is exported.
        if state.shutdown.is_quitting() || state.shutdown.is_closed() {
            return Vec::new();
        }
        let named = |(gauge, value): (_, Option<u64>)| Some((gauge, state.name.clone(), value?));
        gauges.into_iter().filter_map(named).collect()
    }
}

impl MemberStatus {
    /// The member's id, which is new each time that it joins.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The `host:port` at which others reach the member.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it is shutting down, or is about to be evicted because peers cannot reach it.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    /// Whether it has missed a heartbeat or cannot be reached. It is evicted unless it recovers.
    pub fn is_suspect(&self) -> bool {
        self.is_suspect
    }
}

impl Client {
    /// The cluster as this client sees it.
    pub fn status(&self) -> ClusterStatus {
        ClusterStatus::of(&self.0).expect("a client is always in a cluster")
    }
}
