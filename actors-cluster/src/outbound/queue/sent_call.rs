//! A call between its lane and its answer, and the ways in which that can end.

use std::sync::Arc;

use actors_core::{__private::host::CallError, ErrorKind};
use actors_grains::__private::{RemoteCall, RemoteRequest};
use tokio_util::sync::CancellationToken;

use super::{GrainQueue, QueuedCall, Target};
use crate::{inbound::Delivery, protocol::SiloId, transport::frame};

/// A call that has left its lane.
pub(in crate::outbound) struct SentCall {
    pub(super) queue: Arc<GrainQueue>,
    pub(super) call: QueuedCall,
}

/// Why a call did not start.
pub(in crate::outbound) enum NotStarted {
    /// Its host sent it back, perhaps with the name of another.
    Redirected(Option<SiloId>),
    Unsent(Arc<str>),
}

impl SentCall {
    pub(in crate::outbound) fn call(&self) -> &RemoteCall {
        &self.call.call
    }

    pub(in crate::outbound) fn frame(&self) -> frame::CallFrame<'_> {
        frame::CallFrame::new(&self.queue.routes.grain_type, &self.queue.key, self.call().request())
    }

    /// Lets the lane go on, and ends the call with its host's answer.
    pub(in crate::outbound) fn reply(self, value: &[u8]) {
        self.finish(true).call.complete(value);
    }

    /// Lets the lane go on, and fails the call.
    pub(in crate::outbound) fn fail(self, error: CallError) {
        let was_served = error.may_have_run() && error.kind() != ErrorKind::Timeout;
        self.finish(was_served).call.fail(error);
    }

    fn finish(self, was_served: bool) -> QueuedCall {
        let Self { queue, call } = self;
        queue.change(|state, failed| {
            state.in_flight -= 1;
            state.in_flight_bytes -= call.call.size();
            state.tries = 0;
            state.served += u64::from(was_served);
            queue.advance(state, failed);
        });
        call
    }

    pub(in crate::outbound) fn requeue(self, why: NotStarted) {
        let Self { queue, mut call } = self;
        call.call.mark_unsent();
        if queue.routes.node.closed.is_cancelled() {
            return;
        }
        queue.change(|state, failed| {
            state.in_flight -= 1;
            state.in_flight_bytes -= call.call.size();
            state.wait(call);
            let (pause, next) = match (why, &state.target) {
                (NotStarted::Redirected(host), _) => {
                    ("the grain is moving to another silo".into(), host)
                }
                (NotStarted::Unsent(down_reason), Some(Target::Peer(peer))) => {
                    (down_reason, Some(peer.id))
                }
                (NotStarted::Unsent(down_reason), _) => (down_reason, None),
            };
            (state.pause, state.next) = (Some(pause), Some(next));
            queue.advance(state, failed);
        });
    }

    /// Gives the call to this silo. It leaves the lane as soon as it is in the mailbox, so that later
    /// calls can go there directly.
    pub(super) fn send_locally(self) {
        let node = Arc::clone(&self.queue.routes.node);
        let abandoned = self.call().sees_abandonment().then(CancellationToken::new);
        if let Some(abandoned) = abandoned.clone() {
            self.call().on_abandon(move || abandoned.cancel());
        }
        let request = RemoteRequest { is_own: true, abandoned, ..self.call().request().clone() };
        let delivery =
            node.hosting.enqueue(&node, &self.queue.routes.grain_type, &self.queue.key, request);
        node.spawn(async move {
            match delivery.await {
                Ok(Delivery::Accepted(reply)) => {
                    let QueuedCall { call, _counted, .. } = self.finish(true);
                    match reply.await {
                        Ok(value) => call.complete(&value),
                        Err(error) => call.fail(error),
                    }
                }
                Ok(Delivery::Redirected(host)) => self.requeue(NotStarted::Redirected(host)),
                Err(_) => self.requeue(NotStarted::Redirected(None)),
            }
        });
    }
}
