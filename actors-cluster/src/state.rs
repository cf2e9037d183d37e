//! What every task of a node shares: its settings, its latest view, and how far it has shut down.
//!
//! A node is a silo or a client. It shuts down in three steps, which its silo asks for in
//! `node/backend.rs`.
//!
//! | Step | From then on |
//! |---|---|
//! | leaving | Grains are placed elsewhere if they can be. Its own stop, and it serves calls meanwhile. |
//! | quitting | Its grains have gone. It says `Bye` to its callers, and removes itself from the view. |
//! | closed | Its tasks and connections end, and calls that wait fail. |

mod driver;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use actors_grains::__private::WeakSilo;
use tokio::{runtime::Handle, sync::Notify};
use tokio_util::sync::CancellationToken;

pub(crate) use self::driver::MembershipDriver;
use crate::{
    protocol::{Agent, SiloId, Timings, View},
    sys::{Mutex, Watch},
    transport::{self, Connection, Hello, Security},
};

pub(crate) struct NodeState {
    /// The cluster's name.
    pub(crate) name: Arc<str>,
    pub(crate) security: Security,
    pub(crate) timings: Timings,
    pub(crate) is_client: bool,
    pub(crate) runtime: Handle,
    /// A client has one too, with no grain types.
    pub(crate) silo: WeakSilo,
    pub(crate) shutdown: Shutdown,
    /// Only `node/events.rs` replaces it.
    pub(crate) view: Watch<Arc<View>>,
    /// `None` before the node begins to join, while a silo has stepped down, and once it is closed.
    pub(crate) driver: Mutex<Option<Arc<MembershipDriver>>>,
    /// The members that have yet to show that they use this silo's databases. See `node/join.rs`.
    pub(crate) unchecked: Mutex<Vec<SiloId>>,
    /// Notified when the view changes, or a connection to a peer comes up or goes down.
    pub(crate) peers_changed: Notify,
}

/// The tokens are for waiting. The flags spare each call the tokens' locks.
#[derive(Default)]
pub(crate) struct Shutdown {
    pub(crate) quitting: CancellationToken,
    pub(crate) closed: CancellationToken,
    is_leaving: AtomicBool,
    is_quitting: AtomicBool,
    is_closed: AtomicBool,
}

impl Shutdown {
    pub(crate) fn leave(&self) {
        self.is_leaving.store(true, SeqCst);
    }

    pub(crate) fn quit(&self) {
        self.is_quitting.store(true, SeqCst);
        self.quitting.cancel();
    }

    pub(crate) fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.quitting.cancel();
        self.closed.cancel();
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
}

impl NodeState {
    pub(crate) fn view(&self) -> Arc<View> {
        Arc::clone(&self.view.borrow())
    }

    pub(crate) fn driver(&self) -> Option<Arc<MembershipDriver>> {
        self.driver.lock().clone()
    }

    /// Gives the membership state machine an input, if it is running.
    pub(crate) fn update_agent(&self, input: impl FnOnce(&mut Agent)) {
        if let Some(driver) = self.driver() {
            driver.update(input);
        }
    }

    /// Has the view read again soon.
    pub(crate) fn refresh_view(&self) {
        self.update_agent(Agent::refresh);
    }

    /// Refreshes the view if a peer has a later one.
    pub(crate) fn observe_epoch(&self, epoch: u64) {
        if epoch > self.view().epoch {
            self.refresh_view();
        }
    }

    /// Connects without naming an id of its own, as a client does.
    pub(crate) async fn dial(&self, address: &str, to: SiloId) -> Result<Connection, String> {
        let hello = Hello { from: None, to, epoch: 0 };
        transport::dial(address, &self.security, &self.name, hello).await
    }
}
