//! Runs the grains of `actors-grains` on many machines, with no change to their code.
//!
//! Give each silo a [`Cluster`]. A call through any silo then reaches its grain, whichever silo has it.
//! When a silo crashes, its grains start again on the others.
//!
//! ```
//! use actors_cluster::prelude::*;
//!
//! #[derive(Actor, Grain, Default)]
//! struct Page {
//!     views: u64,
//! }
//!
//! #[handlers]
//! impl Page {
//!     fn view(&mut self) -> u64 {
//!         self.views += 1;
//!         self.views
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Two silos in one process. In production, use etcd or PostgreSQL for membership, and TLS.
//! let membership = MemoryMembership::new();
//! let start_silo = || {
//!     let cluster = Cluster::new("site", membership.clone()).listen(([127, 0, 0, 1], 0));
//!     Silo::builder().cluster(cluster.plaintext()).grain(|(), _| Page::default()).start()
//! };
//! let (first, second) = (start_silo().await?, start_silo().await?);
//!
//! // Both calls reach the same grain.
//! assert_eq!(first.grain::<Page>("/about").view().await?, 1);
//! assert_eq!(second.grain::<Page>("/about").view().await?, 2);
//!
//! second.shutdown().await?;
//! first.shutdown().await?;
//! # Ok(()) }
//! ```
//!
//! Grains with stored state also need a store that all the silos share.
//!
//! # Words
//!
//! - A **grain** is an actor that is addressed by its type and key. Its **activation** is its instance in
//!   memory, which the first call starts.
//! - A **silo** hosts activations. There is usually one in each process. A [`Client`] only calls them.
//! - The **membership backend** is where the silos agree on who is a member: etcd, PostgreSQL, or your own
//!   [`Membership`]. The agreed list is the **view**.
//! - A **permit** is a silo's lease to serve, which each of its heartbeats renews. A silo that cannot renew
//!   its permit stops serving before the others may **evict** it from the view. See [`Timings`].
//! - The **directory** records which silo has each grain. It is spread over the silos' memory.
//!
//! The directory and the permit together ensure that at most one activation of a grain serves at a time,
//! even if silos crash, pause or lose the network.
//!
//! # Where to go next
//!
//! [`Identity`] sets up TLS, [`ClusterStatus`] is for health checks, and [`placement`] chooses silos for
//! grains. In [the manual](actors_core#the-manual), start with the page `cluster`.

// The layers, each of which uses only those before it: sys, membership, protocol, transport,
// placement, state, inbound, outbound, node. To follow a remote call, start at `outbound.rs`.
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

/// What most programs need, including the prelude of `actors_grains`: `use actors_cluster::prelude::*`.
pub mod prelude {
    pub use actors_grains::prelude::*;

    #[cfg(feature = "etcd-no-provider")]
    pub use crate::EtcdMembership;
    #[cfg(feature = "postgres-no-provider")]
    pub use crate::PostgresMembership;
    pub use crate::{Client, Cluster, ClusterStatus, Identity, MemoryMembership, Timings};
}

/// For `actors-sim`. It may change in any release.
#[cfg(feature = "_simulation")]
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        node::simulation::*,
        sys::net::simulated::{Network, Port, Stream, replace_network},
    };
}
