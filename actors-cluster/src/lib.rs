//! Runs grains on many machines.
//!
//! Add a [`Cluster`] and a shared store to a silo; the grains' code stays as it is. Agreement on who
//! is a member comes from etcd or PostgreSQL. At most one activation of a grain serves at a time,
//! whatever crashes, pauses or is cut off.
//!
//! Start with [`Cluster`], [`Identity`] and [`Client`].

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod inbound;
pub mod membership;
mod node;
mod outbound;
pub mod placement;
mod protocol;
#[cfg(test)]
#[path = "../tests/samples/mod.rs"]
mod samples;
mod state;
mod sys;
mod transport;

#[cfg(feature = "etcd-no-provider")]
pub use crate::membership::etcd::EtcdMembership;
#[cfg(feature = "postgres-no-provider")]
pub use crate::membership::postgres::{PostgresMembership, builder::PostgresMembershipBuilder};
pub use crate::{
    membership::{Membership, MembershipError, memory::MemoryMembership},
    node::{
        client::Client,
        cluster::Cluster,
        status::{ClusterStatus, MemberStatus},
    },
    placement::Placement,
    protocol::Timings,
    transport::{Identity, IdentityError},
};

/// What most programs need, with that of `actors_grains`: `use actors_cluster::prelude::*`.
pub mod prelude {
    pub use actors_grains::prelude::*;

    #[cfg(feature = "etcd-no-provider")]
    pub use crate::EtcdMembership;
    #[cfg(feature = "postgres-no-provider")]
    pub use crate::PostgresMembership;
    pub use crate::{Client, Cluster, ClusterStatus, Identity, MemoryMembership, Timings};
}
