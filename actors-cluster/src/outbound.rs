//! The caller's side of remote calls: finding a grain's silo, and getting calls there in order.
//!
//! To follow a remote call, read three files:
//!
//! 1. `outbound/queue.rs` keeps the calls to one grain in order, and chooses their silo.
//! 2. `outbound/peer.rs` sends them over the connection to that silo, and matches up the replies.
//! 3. `inbound/connection.rs`, on that silo, hands them to the grain and writes the replies.
//!
//! This file holds what all of a node's outgoing calls share.

mod database_check;
mod peer;
mod queue;
mod router;

use std::sync::{Arc, atomic::AtomicU64};

use tokio_util::task::TaskTracker;

pub(crate) use self::{
    database_check::{CheckOutcome, CheckResult, DatabaseCheck, PeerError},
    peer::PeerStatus,
};
use self::{peer::PeerConnection, queue::Target, router::GrainTypeRouter};
use crate::{
    inbound::Inbound,
    placement::Placement,
    protocol::{SiloId, View},
    state::NodeState,
    sys::{HashMap, Mutex},
    transport::frame::ToHost,
};

pub(crate) struct Outbound {
    node: Arc<NodeState>,
    /// Takes the calls whose grain is placed on this silo.
    inbound: Arc<Inbound>,
    /// One for each other member of the view.
    peers: Mutex<HashMap<SiloId, Arc<PeerConnection>>>,
    /// By grain type.
    routers: Mutex<HashMap<String, Arc<GrainTypeRouter>>>,
    /// Each call holds a token until it ends. It is closed from the start, so that it can be awaited.
    calls: TaskTracker,
    /// The grains placed on this silo since the last tick, which its own count does not yet include.
    pub(crate) placed_locally: AtomicU64,
}

impl Outbound {
    pub(crate) fn new(node: Arc<NodeState>, inbound: Arc<Inbound>) -> Arc<Self> {
        let (peers, routers, placed_locally) = Default::default();
        let calls = TaskTracker::new();
        calls.close();
        Arc::new(Self { node, inbound, peers, routers, calls, placed_locally })
    }

    pub(crate) fn router(
        self: &Arc<Self>,
        grain_type: &str,
        placement: &Arc<dyn Placement>,
    ) -> Arc<GrainTypeRouter> {
        let mut routers = self.routers.lock();
        if let Some(known) = routers.get(grain_type) {
            return Arc::clone(known);
        }
        let router = GrainTypeRouter::new(Arc::clone(self), grain_type, Arc::clone(placement));
        if !self.node.shutdown.is_closed() {
            routers.insert(grain_type.to_owned(), Arc::clone(&router));
        }
        router
    }

    /// Resolves once no call from this node is under way.
    pub(crate) async fn calls_ended(&self) {
        while !self.calls.is_empty() {
            self.calls.wait().await;
        }
    }

    /// Fails every call that waits in a queue.
    pub(crate) fn clear_queues(&self) {
        let routers = std::mem::take(&mut *self.routers.lock());
        for router in routers.values() {
            router.clear();
        }
    }

    pub(crate) fn peer(&self, id: SiloId) -> Option<Arc<PeerConnection>> {
        self.peers.lock().get(&id).cloned()
    }

    pub(crate) fn peers(&self) -> Vec<Arc<PeerConnection>> {
        self.peers.lock().values().cloned().collect()
    }

    /// Opens a connection to each new member, and closes those to former ones.
    pub(crate) fn connect_to_members(&self, view: &View, me: Option<SiloId>) {
        let mut peers = self.peers.lock();
        for (_, former) in peers.extract_if(|id, _| !view.contains(*id)) {
            former.close();
        }
        for member in view.members.iter().filter(|member| Some(member.id) != me) {
            peers.entry(member.id).or_insert_with(|| PeerConnection::open(&self.node, member, me));
        }
    }

    pub(crate) fn disconnect(&self) {
        let peers = std::mem::take(&mut *self.peers.lock());
        for peer in peers.values() {
            peer.close();
        }
    }

    /// Sends a peer a frame that may be lost.
    pub(crate) fn send_best_effort(&self, to: SiloId, frame: &ToHost<'_>) {
        if let Some(peer) = self.peer(to) {
            peer.send_best_effort(frame);
        }
    }

    /// How to reach a member. For a silo that is not known as one, it refreshes the view.
    fn target(&self, silo: SiloId) -> Option<Target> {
        if self.inbound.id() == Some(silo) {
            return Some(Target::Local);
        }
        let peer = self.peer(silo);
        if peer.is_none() {
            self.node.refresh_view();
        }
        peer.map(Target::Peer)
    }
}
