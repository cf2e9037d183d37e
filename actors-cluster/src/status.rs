//! What a silo or a client knows of its cluster.

use std::{any::Any, sync::Arc};

use actors_core::__private::{Gauge, Gauges};
use actors_grains::{__private::fabric_of, Silo};

use crate::{Client, node::Node, protocol::Status};

/// A cluster as one silo or client sees it at one moment, for health checks and operators.
///
/// ```
/// use actors_cluster::prelude::*;
///
/// fn is_ready(silo: &Silo) -> bool {
///     ClusterStatus::of(silo).is_some_and(|status| status.has_permit())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct ClusterStatus {
    id: Option<u64>,
    has_permit: bool,
    members: Vec<MemberStatus>,
}

/// One member in a [`ClusterStatus`].
#[derive(Clone, Debug)]
pub struct MemberStatus {
    id: u64,
    address: String,
    is_leaving: bool,
}

impl ClusterStatus {
    /// `None` if the silo is in no cluster.
    pub fn of(silo: &Silo) -> Option<Self> {
        let node: &Node = (fabric_of(silo)? as &dyn Any).downcast_ref()?;
        let (view, tenure) = (node.view(), node.tenure());
        let members = view.members().iter().map(|member| MemberStatus {
            id: member.id,
            address: member.profile.address.clone(),
            is_leaving: member.status != Status::Active,
        });
        let has_permit = tenure.as_ref().is_some_and(|tenure| tenure.permit.holds());
        Some(Self { id: tenure.map(|tenure| tenure.id), has_permit, members: members.collect() })
    }

    /// This silo's id while it is a member. It is new each time that it joins.
    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// Whether this silo may serve. Without a permit its grains are suspended.
    pub fn has_permit(&self) -> bool {
        self.has_permit
    }

    /// The members, oldest first.
    pub fn members(&self) -> &[MemberStatus] {
        &self.members
    }
}

impl Gauges for Node {
    fn read(&self) -> Vec<(Gauge, Arc<str>, u64)> {
        let has_permit = self.tenure().is_some_and(|tenure| tenure.permit.holds());
        let members = (Gauge::Members, self.view().members().len() as u64);
        let permit = (!self.is_client()).then_some((Gauge::Permit, u64::from(has_permit)));
        let gauges = permit
            .into_iter()
            .chain([members])
            .filter(|_| !self.is_quitting() && !self.is_closed());
        gauges.map(|(gauge, value)| (gauge, Arc::clone(&self.name), value)).collect()
    }
}

impl MemberStatus {
    /// Its id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The address that it advertises.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it is shutting down, or is about to be evicted because peers cannot reach it.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }
}

impl Client {
    /// The cluster as this client sees it.
    pub fn status(&self) -> ClusterStatus {
        ClusterStatus::of(&self.0).expect("a client is always in a cluster")
    }
}
