//! One silo's or client's part in a cluster: what its tasks share.

mod admission;
mod certificate;
mod events;
mod fabric;
#[cfg(test)]
mod limits;
mod readiness;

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

use self::{admission::JoinState, events::Notice};
use crate::{
    Cluster, Timings,
    calls::{KindRoutes, Link, Target, Traffic},
    control::Control,
    frame::ToHost,
    hosting::{Hosting, Tenure},
    protocol::{Profile, SiloId, View},
    transport::Security,
};

pub(crate) struct Node {
    pub(crate) name: Arc<str>,
    pub(crate) security: Security,
    pub(crate) timings: Timings,
    pub(crate) runtime: Handle,
    pub(crate) host: WeakSilo,
    pub(crate) hosting: Hosting,
    pub(crate) traffic: Arc<Traffic>,
    /// Since the last tick. The silo's own count lags behind.
    pub(crate) placed_here: AtomicU64,
    /// Its grains have gone, and it says goodbye to its callers.
    pub(crate) quitting: CancellationToken,
    pub(crate) closed: CancellationToken,
    /// A link has come up or gone down.
    pub(crate) links_changed: Notify,
    settings: Cluster,
    /// The id under which it answers a dial back. Unlike a member's, it lasts.
    probe_id: SiloId,
    join_state: watch::Sender<JoinState>,
    store_error: Mutex<Option<String>>,
    /// What each of its controls is started with. A client has no profile.
    control_inputs: OnceLock<(Option<Profile>, mpsc::UnboundedSender<Notice>)>,
    /// These three say what the tokens do, without their locks.
    is_leaving: AtomicBool,
    is_quitting: AtomicBool,
    is_closed: AtomicBool,
    view: watch::Sender<Arc<View>>,
    control: Mutex<Option<Arc<Control>>>,
    tenure: Mutex<Option<Arc<Tenure>>>,
    links: Mutex<HashMap<SiloId, Arc<Link>>>,
    routes: Mutex<HashMap<String, Arc<KindRoutes>>>,
    /// The connections that others have dialled.
    sessions: TaskTracker,
}

impl Node {
    pub(crate) fn new(settings: Cluster, security: Security, host: WeakSilo) -> Arc<Self> {
        let (hosting, traffic, placed_here, quitting, closed, sessions) = Default::default();
        let (is_leaving, is_quitting, is_closed, control, tenure, links, routes) =
            Default::default();
        let (links_changed, join_state, store_error, control_inputs) = Default::default();
        Arc::new(Self {
            name: Arc::clone(&settings.name),
            security,
            timings: settings.timings,
            runtime: Handle::current(),
            host,
            hosting,
            traffic,
            placed_here,
            quitting,
            closed,
            links_changed,
            settings,
            probe_id: RandomState::new().hash_one(()),
            join_state,
            store_error,
            control_inputs,
            is_leaving,
            is_quitting,
            is_closed,
            view: watch::Sender::new(Arc::new(View::empty())),
            control,
            tenure,
            links,
            routes,
            sessions,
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

    pub(crate) fn tenure(&self) -> Option<Arc<Tenure>> {
        self.tenure.lock().clone()
    }

    pub(crate) fn id(&self) -> Option<SiloId> {
        self.tenure.lock().as_ref().map(|tenure| tenure.id)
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

    pub(crate) fn control(&self) -> Option<Arc<Control>> {
        self.control.lock().clone()
    }

    /// Has the view read again soon.
    pub(crate) fn refresh(&self) {
        self.control().inspect(|control| control.refresh());
    }

    /// Catches up with a peer that has this epoch.
    pub(crate) fn hear_of(&self, epoch: u64) {
        if epoch > self.view().epoch() {
            self.refresh();
        }
    }

    /// The way to a member, if it is known to be one.
    pub(crate) fn target(&self, silo: SiloId) -> Option<Target> {
        if self.id() == Some(silo) {
            return Some(Target::Here);
        }
        let link = self.links.lock().get(&silo).cloned();
        if link.is_none() {
            self.refresh();
        }
        link.map(Target::Peer)
    }

    /// Sends a peer a frame that may be lost.
    pub(crate) fn mention(&self, to: SiloId, frame: &ToHost<'_>) {
        self.links.lock().get(&to).inspect(|link| link.mention(frame));
    }
}
