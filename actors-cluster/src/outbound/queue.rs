//! The calls from this node to one grain: where they go, how many at once, and in what order.
//!
//! A remote call goes from here to `peer.rs`, and then to `inbound/connection.rs`.
//!
//! A grain's handle encodes a call as a [`RemoteCall`] unless it can use a local mailbox. The router
//! of the grain's type then passes it to [`GrainQueue::submit`]. The queue sends it to its *target*:
//! the silo that the last call went to, or else one that the placement rule picks. The caller never
//! asks the directory. If the grain is on another silo, the target says so, and the queue sends the
//! call there. The reply comes back through [`SentCall::complete`], which wakes the caller.
//!
//! # States
//!
//! A call is *waiting* in the queue, or *in flight* as a [`SentCall`]. A window limits the calls in
//! flight, so a slow grain holds up only its own queue. Every change is made under the queue's lock.
//!
//! | The queue is | It | Until |
//! |---|---|---|
//! | running | sends waiting calls, oldest first, while the window has room | a call cannot be sent, or is requeued |
//! | paused | holds its calls | a retry task resumes it: at once the first time, and then with backoff |
//!
//! # Why no call is lost, reordered or run twice
//!
//! - A call has one owner at a time: the queue, a peer connection, or the task that delivers it
//!   locally. A `RemoteCall` that is dropped fails, so its caller always hears.
//! - A call is requeued only if it certainly did not start. Any other failure goes to its caller.
//! - Calls are numbered as they are submitted, and a requeued call goes back in its place. The queue
//!   then stays paused until every other call in flight has ended or been requeued too.
//!
//! A call that a grain's turn makes may overtake calls from outside any grain. Those may be waiting for
//! that turn to end, so keeping the call behind them could deadlock. Each caller's own calls still keep
//! their order. For the same reason, a transaction's step under a lock may overtake any call.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use actors_core::{
    __private::host::{CallError, Overloaded, QueueState, Shedder},
    ErrorKind,
};
use actors_grains::__private::{RemoteCall, RemoteRequest};
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use super::{Outbound, peer::PeerConnection, router::GrainTypeRouter};
use crate::{
    inbound::DeliveryOutcome,
    protocol::SiloId,
    sys::{Mutex, clock},
    transport::frame::CallFrame,
};

/// The most calls, and bytes of arguments, that are in flight at once.
const WINDOW: usize = 1024;
const WINDOW_BYTES: usize = 16 << 20;
/// Calls from turns have a window this many times as large.
const TURN_WINDOW_FACTOR: usize = 4;
/// How often a call is tried while no silo is known to host its type. The view may be out of date.
const TRIES_WITHOUT_HOST: u32 = 8;
/// The pause before a retry doubles from the first of these to the second.
const MIN_BACKOFF: Duration = Duration::from_millis(1);
const MAX_BACKOFF: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) enum Target {
    Local,
    Peer(Arc<PeerConnection>),
}

pub(super) struct GrainQueue {
    router: Arc<GrainTypeRouter>,
    key: Box<[u8]>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    target: Option<Target>,
    /// In the order of their numbers.
    waiting: VecDeque<QueuedCall>,
    waiting_from_turns: usize,
    /// The length of `waiting` at which stale calls are next purged.
    purge_at: usize,
    last_number: u64,
    in_flight: usize,
    in_flight_bytes: usize,
    /// `Some` while the queue is paused.
    pause_reason: Option<Arc<str>>,
    /// `Some` from when a call is requeued until the retry.
    next_target: Option<NextTarget>,
    is_retry_scheduled: bool,
    /// The retries since a call last ended.
    tries: u32,
    /// How many calls the grain has run. The shedder estimates its speed from that.
    served: u64,
    /// Sheds calls that would wait too long here, so it exists only once the window has filled. Calls that
    /// fit in the window are left to the host to shed.
    shedder: Option<Box<Shedder>>,
}

#[derive(Clone, Copy, PartialEq)]
enum NextTarget {
    Silo(SiloId),
    AskPlacement,
}

struct QueuedCall {
    number: u64,
    call: RemoteCall,
    /// Counts it among the node's calls, which a shutdown waits for.
    token: TaskTrackerToken,
}

/// A call in flight. It must end in [`Self::complete`], [`Self::fail`] or [`Self::requeue`].
pub(super) struct SentCall {
    queue: Arc<GrainQueue>,
    queued: QueuedCall,
}

/// Why a call certainly did not start.
pub(super) enum NotStarted {
    /// Its target sent it back, perhaps with the id of the grain's host.
    Redirected(Option<SiloId>),
    /// Its connection ended first, for this reason.
    Unsent(Arc<str>),
}

/// Calls to fail once the queue's lock is released, since that may run their callers' code.
type Failed = Vec<(RemoteCall, CallError)>;

impl GrainQueue {
    pub(super) fn new(router: Arc<GrainTypeRouter>, key: &[u8]) -> Arc<Self> {
        Arc::new(Self { router, key: key.into(), state: Mutex::default() })
    }

    /// Sends a call or makes it wait. It fails if the call is refused for backpressure or overload.
    pub(super) fn submit(
        self: &Arc<Self>,
        call: RemoteCall,
        token: TaskTrackerToken,
    ) -> Result<(), CallError> {
        self.update(|state, failed| {
            if call.is_refused_when_full() && state.len() >= WINDOW {
                let cause = format!("{WINDOW} calls to this grain are on their way");
                return Err(call.refuse(CallError::not_run(ErrorKind::Full).because(cause)));
            }
            if let Err(overloaded) = state.admit(&call) {
                return Err(call.shed(&self.key, overloaded));
            }
            state.last_number += 1;
            let queued = QueuedCall { number: state.last_number, call, token };
            if state.may_skip_waiting(&queued) {
                self.dispatch(state, queued, failed);
            } else {
                state.insert(queued);
                if state.waiting.len() > state.purge_at.max(WINDOW) {
                    state.purge(failed);
                }
            }
            self.advance(state, failed);
            Ok(())
        })
    }

    /// Sends one call to the target. If it cannot, the call waits and the queue pauses.
    fn dispatch(self: &Arc<Self>, state: &mut State, mut queued: QueuedCall, failed: &mut Failed) {
        // Calls in flight on a closed connection may yet be requeued, and must go first.
        if state.in_flight == 0 {
            state.target.take_if(|target| matches!(target, Target::Peer(peer) if peer.is_closed()));
        }
        let target = match state.target.take().map_or_else(|| self.router.place(&self.key), Ok) {
            Ok(target) => state.target.insert(target).clone(),
            Err(error)
                if error.kind() == ErrorKind::Unreachable || state.tries < TRIES_WITHOUT_HOST =>
            {
                self.router.outbound.node.refresh_view();
                state.pause_reason = error.cause().map(|cause| cause.to_string().into());
                return state.insert(queued);
            }
            Err(error) => return failed.push((queued.call, error)),
        };
        if !queued.call.mark_sent() {
            // Its caller has withdrawn it.
            return;
        }
        let (size, sent) = (queued.call.size(), SentCall { queue: Arc::clone(self), queued });
        match target {
            Target::Local => sent.deliver_locally(),
            Target::Peer(peer) => {
                if let Err((SentCall { mut queued, .. }, reason)) = peer.send(sent) {
                    queued.call.mark_unsent();
                    state.pause_reason = Some(reason);
                    return state.insert(queued);
                }
            }
        }
        state.in_flight += 1;
        state.in_flight_bytes += size;
    }

    /// Sends the calls that may go, or schedules a retry. Every change of state ends with it.
    fn advance(self: &Arc<Self>, state: &mut State, failed: &mut Failed) {
        while state.pause_reason.is_none()
            && let Some(queued) = state.next_to_send()
        {
            self.dispatch(state, queued, failed);
        }
        if state.waiting.is_empty() && state.waiting.capacity() > 0 {
            state.waiting = VecDeque::new();
        }
        if state.pause_reason.is_none() || state.is_retry_scheduled || state.awaits_in_flight() {
            return;
        }
        state.is_retry_scheduled = true;
        state.tries += 1;
        let backoff = MIN_BACKOFF.saturating_mul(1 << state.tries.min(16)).min(MAX_BACKOFF);
        let (queue, is_first) = (Arc::clone(self), state.tries == 1);
        self.router.outbound.node.runtime.spawn(async move {
            if !is_first {
                clock::sleep(backoff).await;
            }
            queue.retry();
        });
    }

    fn retry(self: &Arc<Self>) {
        // A call may have been requeued just after the node cleared its queues.
        if self.router.outbound.node.shutdown.is_closed() {
            return self.clear();
        }
        self.update(|state, failed| {
            state.is_retry_scheduled = false;
            if state.awaits_in_flight() {
                return;
            }
            state.purge(failed);
            match state.next_target.take() {
                Some(NextTarget::Silo(id)) => state.target = self.router.outbound.target(id),
                Some(NextTarget::AskPlacement) => state.target = None,
                None => {}
            }
            state.pause_reason = None;
            self.advance(state, failed);
            if state.len() == 0 {
                state.tries = 0;
            }
        });
    }

    /// Runs `change` under the lock, and afterwards fails the calls that it has set aside.
    fn update<T>(&self, change: impl FnOnce(&mut State, &mut Failed) -> T) -> T {
        let mut failed = Vec::new();
        let outcome = change(&mut self.state.lock(), &mut failed);
        for (call, error) in failed {
            call.fail(error);
        }
        outcome
    }

    pub(super) fn is_drained(&self) -> bool {
        self.state.lock().len() == 0
    }

    /// Fails the waiting calls by dropping them, because the node has closed.
    pub(super) fn clear(&self) {
        let _waiting = std::mem::take(&mut self.state.lock().waiting);
    }
}

impl SentCall {
    pub(super) fn call(&self) -> &RemoteCall {
        &self.queued.call
    }

    pub(super) fn frame(&self) -> CallFrame<'_> {
        CallFrame::new(&self.queue.router.grain_type, &self.queue.key, self.call().request())
    }

    /// Gives the caller its reply.
    pub(super) fn complete(self, value: &[u8]) {
        self.leave_window(true).call.complete(value);
    }

    pub(super) fn fail(self, error: CallError) {
        let was_served = error.may_have_run() && error.kind() != ErrorKind::Timeout;
        self.leave_window(was_served).call.fail(error);
    }

    /// Puts the call back in its place, and pauses the queue.
    pub(super) fn requeue(self, why: NotStarted) {
        let Self { queue, mut queued } = self;
        queued.call.mark_unsent();
        if queue.router.outbound.node.shutdown.closed.is_cancelled() {
            return;
        }
        queue.update(|state, failed| {
            state.remove_in_flight(&queued);
            state.insert(queued);
            let (reason, host) = match (why, &state.target) {
                (NotStarted::Redirected(host), _) => {
                    ("the grain is moving to another silo".into(), host)
                }
                (NotStarted::Unsent(reason), Some(Target::Peer(peer))) => (reason, Some(peer.id)),
                (NotStarted::Unsent(reason), _) => (reason, None),
            };
            state.pause_reason = Some(reason);
            state.next_target = Some(host.map_or(NextTarget::AskPlacement, NextTarget::Silo));
            queue.advance(state, failed);
        });
    }

    fn leave_window(self, was_served: bool) -> QueuedCall {
        let Self { queue, queued } = self;
        queue.update(|state, failed| {
            state.remove_in_flight(&queued);
            state.tries = 0;
            state.served += u64::from(was_served);
            queue.advance(state, failed);
        });
        queued
    }

    /// Gives the call to this silo. It leaves the queue as soon as it is in the mailbox, so that later
    /// calls can go there directly.
    fn deliver_locally(self) {
        let abandoned = self.call().sees_abandonment().then(CancellationToken::new);
        if let Some(abandoned) = abandoned.clone() {
            self.call().on_abandon(move || abandoned.cancel());
        }
        let request =
            RemoteRequest { is_from_this_silo: true, abandoned, ..self.call().request().clone() };
        let Outbound { node, inbound, .. } = &*self.queue.router.outbound;
        let delivery = inbound.enqueue(&self.queue.router.grain_type, &self.queue.key, request);
        node.runtime.clone().spawn(async move {
            match delivery.await.unwrap_or(DeliveryOutcome::Redirected(None)) {
                DeliveryOutcome::Accepted(reply) => {
                    let QueuedCall { call, token: _token, .. } = self.leave_window(true);
                    match reply.await {
                        Ok(value) => call.complete(&value),
                        Err(error) => call.fail(error),
                    }
                }
                DeliveryOutcome::Redirected(host) => self.requeue(NotStarted::Redirected(host)),
            }
        });
    }
}

impl QueuedCall {
    fn is_from_a_turn(&self) -> bool {
        self.call.request().from_a_turn
    }
}

impl State {
    fn len(&self) -> usize {
        self.in_flight + self.waiting.len()
    }

    /// Whether a call was requeued, and others that are in flight may yet follow it.
    fn awaits_in_flight(&self) -> bool {
        self.in_flight > 0 && self.next_target.is_some()
    }

    fn has_room(&self, queued: &QueuedCall) -> bool {
        let factor = if queued.is_from_a_turn() { TURN_WINDOW_FACTOR } else { 1 };
        self.in_flight < WINDOW * factor && self.in_flight_bytes < WINDOW_BYTES * factor
    }

    /// Whether a new call may be sent at once.
    fn may_skip_waiting(&self, queued: &QueuedCall) -> bool {
        let is_first_from_a_turn = queued.is_from_a_turn() && self.waiting_from_turns == 0;
        let is_next = if self.pause_reason.is_none() {
            is_first_from_a_turn || self.waiting.is_empty()
        } else {
            // A target that sends a call back without naming another silo is leaving. The paused queue
            // waits for its other calls there, but those may be waiting for this one, so it goes now.
            let is_leaving = self.next_target == Some(NextTarget::AskPlacement);
            // Even a target that has named another silo may have got the grain since, and granted its lock.
            self.awaits_in_flight()
                && ((is_first_from_a_turn && is_leaving) || queued.call.is_under_lock())
        };
        is_next && self.has_room(queued)
    }

    /// Sheds an ask that would time out behind the calls ahead of it.
    fn admit(&mut self, call: &RemoteCall) -> Result<(), Overloaded> {
        if self.in_flight == 0 {
            self.shedder = None;
        }
        if self.waiting.is_empty() && self.shedder.is_none() {
            return Ok(());
        }
        let Some(ask) = call.incoming_ask() else { return Ok(()) };
        let queue = QueueState { waiting: self.len() as u64, served: self.served, abandoned: 0 };
        self.shedder.get_or_insert_default().admit(clock::now(), queue, ask)
    }

    fn insert(&mut self, queued: QueuedCall) {
        self.waiting_from_turns += usize::from(queued.is_from_a_turn());
        let index = self.waiting.partition_point(|other| other.number < queued.number);
        self.waiting.insert(index, queued);
    }

    /// Takes the oldest call if it has room, and otherwise the oldest from a turn if that has.
    fn next_to_send(&mut self) -> Option<QueuedCall> {
        let mut index = 0;
        if !self.has_room(self.waiting.front()?) && self.waiting_from_turns > 0 {
            index = self.waiting.iter().position(QueuedCall::is_from_a_turn)?;
        }
        if !self.has_room(&self.waiting[index]) {
            return None;
        }
        self.waiting_from_turns -= usize::from(self.waiting[index].is_from_a_turn());
        self.waiting.remove(index)
    }

    fn remove_in_flight(&mut self, queued: &QueuedCall) {
        self.in_flight -= 1;
        self.in_flight_bytes -= queued.call.size();
    }

    /// Fails the waiting calls that were withdrawn or are past their deadline.
    fn purge(&mut self, failed: &mut Failed) {
        let cause = self.pause_reason.as_deref();
        let error = CallError::not_run(ErrorKind::Timeout)
            .because(cause.unwrap_or("earlier calls to this grain were unanswered"));
        let stale;
        (stale, self.waiting) = self.waiting.drain(..).partition(|queued| queued.call.is_stale());
        failed.extend(stale.into_iter().map(|queued| (queued.call, error.clone())));
        self.waiting_from_turns = self.waiting.iter().filter(|call| call.is_from_a_turn()).count();
        self.purge_at = self.waiting.len() * 2;
    }
}
