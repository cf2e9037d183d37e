//! A node, which is one silo's or client's part in a cluster: the layers below, put together.
//!
//! | File | Holds |
//! |---|---|
//! | `cluster.rs`, `client.rs`, `status.rs` | the public types |
//! | `backend.rs` | what the silo asks of its node, from starting to closing |
//! | `join.rs` | what a silo checks before it joins |
//! | `events.rs` | what follows from a new view, a permit or an eviction |
//! | `readiness.rs` | whether calls through this node will get replies |
//! | `certificate.rs` | renewal, and stepping down while a certificate has expired |

mod backend;
mod certificate;
pub(crate) mod client;
pub(crate) mod cluster;
mod events;
mod join;
#[cfg(test)]
mod limits;
mod readiness;
#[cfg(feature = "_simulation")]
pub(crate) mod simulation;
pub(crate) mod status;

use std::sync::{Arc, OnceLock};

use actors_grains::__private::WeakSilo;
use tokio::{
    runtime::Handle,
    sync::{Notify, mpsc},
};
use tokio_util::task::TaskTracker;

use self::{cluster::Cluster, events::PermitEvent, join::JoinState};
use crate::{
    inbound::Inbound,
    outbound::Outbound,
    protocol::{Profile, SiloId},
    state::{NodeState, Shutdown},
    sys::{Mutex, Watch, random},
    transport::Security,
};

struct Node {
    state: Arc<NodeState>,
    inbound: Arc<Inbound>,
    outbound: Arc<Outbound>,
    settings: Cluster,
    /// The id under which a member dials it back. Unlike a member's id, it never changes.
    probe_id: SiloId,
    join_state: Watch<JoinState>,
    /// Why the last probe of the store failed.
    store_error: Mutex<Option<String>>,
    /// What each of its membership drivers is started with. A client has no profile.
    driver_inputs: OnceLock<(Option<Profile>, mpsc::UnboundedSender<PermitEvent>)>,
    /// The task that accepts connections, and those that serve them.
    connections: TaskTracker,
}

impl Node {
    fn new(settings: Cluster, security: Security, silo: WeakSilo) -> Arc<Self> {
        let state = Arc::new(NodeState {
            name: Arc::clone(&settings.name),
            security,
            timings: settings.timings,
            is_client: settings.is_client,
            runtime: Handle::current(),
            silo,
            shutdown: Shutdown::default(),
            view: Watch::default(),
            driver: Mutex::default(),
            unchecked: Mutex::default(),
            peers_changed: Notify::new(),
        });
        let inbound = Inbound::new(Arc::clone(&state));
        Arc::new(Self {
            outbound: Outbound::new(Arc::clone(&state), Arc::clone(&inbound)),
            inbound,
            state,
            settings,
            probe_id: random::seed(),
            join_state: Watch::default(),
            store_error: Mutex::default(),
            driver_inputs: OnceLock::new(),
            connections: TaskTracker::new(),
        })
    }
}
