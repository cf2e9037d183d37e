//! One silo's or client's part in a cluster: what its tasks share.

mod backend;
mod certificate;
pub(crate) mod client;
pub(crate) mod cluster;
mod events;
mod join;
#[cfg(test)]
mod limits;
mod readiness;
pub(crate) mod status;

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use actors_core::__private::host::Mutex;
use actors_grains::__private::WeakSilo;
use tokio::{
    runtime::Handle,
    sync::{Notify, mpsc, watch},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{events::PermitEvent, join::JoinState};
use crate::{
    Cluster, Timings,
    inbound::{Inbound, MemberSession},
    outbound::{GrainTypeRouter, PeerConnection, Target, Traffic},
    protocol::{Profile, SiloId, View},
    state::driver::MembershipDriver,
    transport::{Security, frame::ToHost},
};

pub(crate) struct Node {
    pub(crate) name: Arc<str>,
    pub(crate) security: Security,
    pub(crate) timings: Timings,
    pub(crate) runtime: Handle,
    pub(crate) silo: WeakSilo,
    pub(crate) hosting: Inbound,
    pub(crate) traffic: Arc<Traffic>,
    /// Since the last tick. The silo's own count lags behind.
    pub(crate) placed_locally: AtomicU64,
    /// Its grains have gone, and it says goodbye to its callers.
    pub(crate) quitting: CancellationToken,
    pub(crate) closed: CancellationToken,
    /// A link has come up or gone down.
    pub(crate) peers_changed: Notify,
    settings: Cluster,
    /// The id under which it answers a dial back. Unlike a member's, it lasts.
    probe_id: SiloId,
    join_state: watch::Sender<JoinState>,
    store_error: Mutex<Option<String>>,
    /// What each of its controls is started with. A client has no profile.
    driver_inputs: OnceLock<(Option<Profile>, mpsc::UnboundedSender<PermitEvent>)>,
    /// These three say what the tokens do, without their locks.
    is_leaving: AtomicBool,
    is_quitting: AtomicBool,
    is_closed: AtomicBool,
    view: watch::Sender<Arc<View>>,
    driver: Mutex<Option<Arc<MembershipDriver>>>,
    session: Mutex<Option<Arc<MemberSession>>>,
    peers: Mutex<HashMap<SiloId, Arc<PeerConnection>>>,
    routes: Mutex<HashMap<String, Arc<GrainTypeRouter>>>,
    /// The connections that others have dialled.
    connections: TaskTracker,
}

impl Node {
    pub(crate) fn new(settings: Cluster, security: Security, silo: WeakSilo) -> Arc<Self> {
        let (hosting, traffic, placed_locally, quitting, closed, connections) = Default::default();
        let (is_leaving, is_quitting, is_closed, driver, session, peers, routes) =
            Default::default();
        let (peers_changed, join_state, store_error, driver_inputs) = Default::default();
        Arc::new(Self {
            name: Arc::clone(&settings.name),
            security,
            timings: settings.timings,
            runtime: Handle::current(),
            silo,
            hosting,
            traffic,
            placed_locally,
            quitting,
            closed,
            peers_changed,
            settings,
            probe_id: RandomState::new().hash_one(()),
            join_state,
            store_error,
            driver_inputs,
            is_leaving,
            is_quitting,
            is_closed,
            view: watch::Sender::new(Arc::new(View::empty())),
            driver,
            session,
            peers,
            routes,
            connections,
        })
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    fn spawn_until_closed(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.closed.clone().run_until_cancelled_owned(task));
    }

    pub(crate) fn view(&self) -> Arc<View> {
        Arc::clone(&self.view.borrow())
    }

    pub(crate) fn views(&self) -> watch::Receiver<Arc<View>> {
        self.view.subscribe()
    }

    pub(crate) fn session(&self) -> Option<Arc<MemberSession>> {
        self.session.lock().clone()
    }

    pub(crate) fn id(&self) -> Option<SiloId> {
        self.session.lock().as_ref().map(|session| session.id)
    }

    pub(crate) fn is_client(&self) -> bool {
        self.settings.is_client
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }

    pub(crate) fn is_quitting(&self) -> bool {
        self.is_quitting.load(SeqCst)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    pub(crate) fn driver(&self) -> Option<Arc<MembershipDriver>> {
        self.driver.lock().clone()
    }

    /// Has the view read again soon.
    pub(crate) fn refresh(&self) {
        self.driver().inspect(|driver| driver.refresh());
    }

    /// Catches up with a peer that has this epoch.
    pub(crate) fn observe_epoch(&self, epoch: u64) {
        if epoch > self.view().epoch() {
            self.refresh();
        }
    }

    /// The way to a member, if it is known to be one.
    pub(crate) fn target(&self, silo: SiloId) -> Option<Target> {
        if self.id() == Some(silo) {
            return Some(Target::Local);
        }
        let peer = self.peers.lock().get(&silo).cloned();
        if peer.is_none() {
            self.refresh();
        }
        peer.map(Target::Peer)
    }

    /// Sends a peer a frame that may be lost.
    pub(crate) fn send_best_effort(&self, to: SiloId, frame: &ToHost<'_>) {
        self.peers.lock().get(&to).inspect(|peer| peer.send_best_effort(frame));
    }
}
