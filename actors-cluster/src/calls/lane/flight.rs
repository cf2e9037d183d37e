//! A call between its lane and its answer, and the ways in which that can end.

use std::sync::Arc;

use actors_core::{__private::host::CallError, ErrorKind};
use actors_grains::__private::{RemoteCall, RemoteRequest};
use tokio_util::sync::CancellationToken;

use super::{Lane, Numbered, Target};
use crate::{frame, hosting::Verdict, protocol::SiloId};

/// A call that has left its lane.
pub(in crate::calls) struct Flight {
    pub(super) lane: Arc<Lane>,
    pub(super) call: Numbered,
}

/// Why a call did not start.
pub(in crate::calls) enum Return {
    /// Its host sent it back, perhaps with the name of another.
    Sent(Option<SiloId>),
    Unsent(Arc<str>),
}

impl Flight {
    pub(in crate::calls) fn call(&self) -> &RemoteCall {
        &self.call.call
    }

    pub(in crate::calls) fn frame(&self) -> frame::Call<'_> {
        frame::Call::new(&self.lane.routes.kind, &self.lane.key, self.call().request())
    }

    /// Lets the lane go on, and ends the call with its host's answer.
    pub(in crate::calls) fn answer(self, value: &[u8]) {
        self.let_go(true).call.complete(value);
    }

    /// Lets the lane go on, and fails the call.
    pub(in crate::calls) fn fail(self, fault: CallError) {
        let was_served = fault.may_have_run() && fault.kind() != ErrorKind::Timeout;
        self.let_go(was_served).call.fail(fault);
    }

    fn let_go(self, was_served: bool) -> Numbered {
        let Self { lane, call } = self;
        lane.change(|state, failed| {
            state.out -= 1;
            state.out_bytes -= call.call.size();
            state.tries = 0;
            state.served += u64::from(was_served);
            lane.go_on(state, failed);
        });
        call
    }

    pub(in crate::calls) fn come_back(self, why: Return) {
        let Self { lane, mut call } = self;
        call.call.mark_unsent();
        if lane.routes.node.closed.is_cancelled() {
            return;
        }
        lane.change(|state, failed| {
            state.out -= 1;
            state.out_bytes -= call.call.size();
            state.wait(call);
            let (pause, next) = match (why, &state.target) {
                (Return::Sent(host), _) => ("the grain is moving to another silo".into(), host),
                (Return::Unsent(trouble), Some(Target::Peer(link))) => (trouble, Some(link.peer)),
                (Return::Unsent(trouble), _) => (trouble, None),
            };
            (state.pause, state.next) = (Some(pause), Some(next));
            lane.go_on(state, failed);
        });
    }

    /// Gives the call to this silo. It leaves the lane as soon as it is in the mailbox, so that later
    /// calls can go there directly.
    pub(super) fn stay(self) {
        let node = Arc::clone(&self.lane.routes.node);
        let abandoned = self.call().sees_abandonment().then(CancellationToken::new);
        if let Some(abandoned) = abandoned.clone() {
            self.call().on_abandon(move || abandoned.cancel());
        }
        let request = RemoteRequest { is_own: true, abandoned, ..self.call().request().clone() };
        let verdict = node.hosting.queue(&node, &self.lane.routes.kind, &self.lane.key, request);
        node.spawn(async move {
            match verdict.await {
                Ok(Verdict::Taken(answer)) => {
                    let Numbered { call, _counted, .. } = self.let_go(true);
                    match answer.await {
                        Ok(value) => call.complete(&value),
                        Err(fault) => call.fail(fault),
                    }
                }
                Ok(Verdict::Elsewhere(host)) => self.come_back(Return::Sent(host)),
                Err(_) => self.come_back(Return::Sent(None)),
            }
        });
    }
}
