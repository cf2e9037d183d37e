//! A silo's time as a member under one id, and its part of the directory meanwhile.

use std::{collections::HashMap, sync::Arc};

use actors_core::__private::host::Mutex;
use actors_grains::{
    __private::{Lease, Permit},
    store::GrainId,
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    node::Node,
    protocol::{Directory, Output, SiloId, View},
    transport::frame::ToHost,
};

/// A lease, or the silo that has the grain if that is known.
type Grant = Result<Arc<Lease>, Option<SiloId>>;

pub(crate) struct MemberSession {
    pub(crate) id: SiloId,
    pub(crate) permit: Arc<Permit>,
    pub(crate) ended: CancellationToken,
    state: Mutex<State>,
}

struct State {
    directory: Directory,
    registering: HashMap<GrainId, oneshot::Sender<Grant>>,
    outputs: Vec<Output>,
}

impl MemberSession {
    pub(crate) fn new(node: &Node, id: SiloId, view: Arc<View>, permit: Arc<Permit>) -> Arc<Self> {
        // These go out with the next step, once there are links.
        let mut outputs = Vec::new();
        let directory = Directory::new(id, view, &mut outputs);
        let state = Mutex::new(State { directory, registering: HashMap::new(), outputs });
        Arc::new(Self { id, permit, ended: node.closed.child_token(), state })
    }

    /// Moves the directory on, and does what it asks.
    pub(crate) fn step(
        self: &Arc<Self>,
        node: &Arc<Node>,
        step: impl FnOnce(&mut Directory, &mut Vec<Output>),
    ) {
        if self.permit.is_revoked() {
            return;
        }
        let (mut state, mut replies) = (self.state.lock(), Vec::new());
        let State { directory, registering, outputs } = &mut *state;
        step(directory, outputs);
        for output in outputs.drain(..) {
            match output {
                Output::Send { to, message } => {
                    node.send_best_effort(to, &ToHost::Directory(&message.encode()))
                }
                Output::NeedView => node.refresh(),
                Output::Refused { grain, winner } => {
                    replies.push((registering.remove(&grain), Err(Some(winner))));
                }
                Output::Granted { grain, serial } => {
                    replies.push((registering.remove(&grain), Ok(self.lease(node, grain, serial))));
                }
            }
        }
        // A lease that nobody takes steps the directory as it is dropped.
        drop(state);
        for (waiting, grant) in replies {
            let _unwanted = waiting.map(|waiting| waiting.send(grant));
        }
    }

    fn lease(self: &Arc<Self>, node: &Arc<Node>, grain: GrainId, serial: u64) -> Arc<Lease> {
        let (this, node) = (Arc::clone(self), Arc::clone(node));
        Lease::new(Arc::clone(&self.permit), move || {
            this.step(&node, |directory, out| directory.unregister(&grain, serial, out));
        })
    }

    /// Asks the directory for a grain. At most one such request for each grain may be under way.
    pub(super) async fn register(node: &Arc<Node>, grain: GrainId) -> Grant {
        let this = node.session().ok_or(None)?;
        let (waiting, grant) = oneshot::channel();
        this.state.lock().registering.insert(grain.clone(), waiting);
        this.step(node, |directory, out| directory.register(grain, out));
        // A silo that is quitting reads no more answers.
        let grant = node.quitting.run_until_cancelled(this.ended.run_until_cancelled(grant)).await;
        grant.flatten().and_then(Result::ok).ok_or(None)?
    }
}
