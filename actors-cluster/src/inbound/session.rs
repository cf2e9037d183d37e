//! A silo's time as a member under one id, and its part of the directory meanwhile.
//!
//! A session begins when the silo joins, and ends when it is evicted or closes. It drives the state
//! machine in `protocol/directory.rs`, and turns each grant into a [`Lease`]. Dropping the lease
//! releases the grain. All leases depend on the session's permit, and so end with the session.

use std::sync::Arc;

use actors_grains::{
    __private::{Lease, Permit},
    store::GrainId,
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Grant;
use crate::{
    protocol::{Directory, Message, Output, SiloId, View},
    state::NodeState,
    sys::{HashMap, Mutex},
};

pub(crate) struct MemberSession {
    pub(crate) id: SiloId,
    pub(crate) permit: Arc<Permit>,
    pub(crate) ended: CancellationToken,
    node: Arc<NodeState>,
    /// Sends a directory message to another member. It may lose it.
    send: Box<dyn Fn(SiloId, Message) + Send + Sync>,
    state: Mutex<State>,
}

struct State {
    directory: Directory,
    registering: HashMap<GrainId, oneshot::Sender<Grant>>,
    outputs: Vec<Output>,
}

impl MemberSession {
    pub(crate) fn new(
        node: Arc<NodeState>,
        id: SiloId,
        view: Arc<View>,
        permit: Arc<Permit>,
        send: impl Fn(SiloId, Message) + Send + Sync + 'static,
    ) -> Arc<Self> {
        // These go out with the next step, once there are connections.
        let mut outputs = Vec::new();
        let directory = Directory::new(id, view, &mut outputs);
        let state = Mutex::new(State { directory, registering: HashMap::default(), outputs });
        let ended = node.shutdown.closed.child_token();
        Arc::new(Self { id, permit, ended, node, send: Box::new(send), state })
    }

    /// Gives the directory an input, and carries out what it asks for.
    pub(crate) fn step(self: &Arc<Self>, input: impl FnOnce(&mut Directory, &mut Vec<Output>)) {
        if self.permit.is_revoked() {
            return;
        }
        let (mut state, mut grants) = (self.state.lock(), Vec::new());
        let State { directory, registering, outputs } = &mut *state;
        input(directory, outputs);
        for output in outputs.drain(..) {
            match output {
                Output::Send { to, message } => (self.send)(to, message),
                Output::NeedView => self.node.refresh_view(),
                Output::Refused { grain, winner } => {
                    grants.push((registering.remove(&grain), Err(Some(winner))));
                }
                Output::Granted { grain, serial } => {
                    grants.push((registering.remove(&grain), Ok(self.lease(grain, serial))));
                }
            }
        }
        // A lease that nobody takes steps the directory as it is dropped.
        drop(state);
        for (waiter, grant) in grants {
            if let Some(waiter) = waiter {
                let _unwanted = waiter.send(grant);
            }
        }
    }

    fn lease(self: &Arc<Self>, grain: GrainId, serial: u64) -> Arc<Lease> {
        let session = Arc::clone(self);
        Lease::new(Arc::clone(&self.permit), move || {
            session.step(|directory, out| directory.unregister(&grain, serial, out));
        })
    }

    /// Asks the directory for a grain. At most one such request for each grain may be under way.
    pub(super) async fn register(self: Arc<Self>, grain: GrainId) -> Grant {
        let (waiter, grant) = oneshot::channel();
        self.state.lock().registering.insert(grain.clone(), waiter);
        self.step(|directory, out| directory.register(grain, out));
        // A silo that is quitting reads no more directory messages.
        let grant = self.ended.run_until_cancelled(grant);
        let grant = self.node.shutdown.quitting.run_until_cancelled(grant).await;
        grant.flatten().and_then(Result::ok).ok_or(None)?
    }
}
