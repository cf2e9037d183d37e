//! The calls from this silo to one grain: where they go, how many at once, and in what order.
//!
//! When a call comes back unstarted, the lane pauses until all others have ended or come back too, and
//! then sends them again in their first order.

mod sent_call;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use actors_core::{
    __private::host::{CallError, Mutex, Overloaded, QueueState, Shedder},
    ErrorKind,
};
use actors_grains::__private::RemoteCall;
use tokio::time::Instant;

pub(super) use self::sent_call::{NotStarted, SentCall};
use super::{GrainTypeRouter, PeerConnection, router::Counted};
use crate::protocol::SiloId;

/// The most calls, and bytes, that are out at once. A slow grain holds up only its own lane.
const WINDOW: usize = 1024;
const WINDOW_BYTES: usize = 16 << 20;
/// Calls from turns have a wider one, since the calls that are out may be waiting for them.
const TURN_WINDOW_FACTOR: usize = 4;
/// How often a call is tried while no silo is known to host its type. The view may be out of date.
const TRIES_WITHOUT_HOST: u32 = 8;
const RETRY: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(500)];

#[derive(Clone)]
pub(crate) enum Target {
    Local,
    Peer(Arc<PeerConnection>),
}

pub(super) struct GrainQueue {
    routes: Arc<GrainTypeRouter>,
    key: Box<[u8]>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    target: Option<Target>,
    /// By number.
    waiting: VecDeque<QueuedCall>,
    waiting_from_turns: usize,
    /// The length at which stale calls are next cleared out.
    purge_at: usize,
    last_number: u64,
    in_flight: usize,
    in_flight_bytes: usize,
    /// Why nothing is sent until the next try.
    pause: Option<Arc<str>>,
    /// Where the next try goes, once every call has come back.
    next: Option<Option<SiloId>>,
    is_retry_scheduled: bool,
    tries: u32,
    /// Calls that took their grain's time.
    served: u64,
    /// From when the window fills until the lane is empty. The host sheds what fits in the window.
    shedder: Option<Box<Shedder>>,
}

struct QueuedCall {
    number: u64,
    call: RemoteCall,
    _counted: Counted,
}

/// Calls to fail once the lane's lock is let go.
type Failed = Vec<(RemoteCall, CallError)>;

impl State {
    fn has_room(&self, call: &RemoteCall) -> bool {
        let width = if call.request().from_a_turn { TURN_WINDOW_FACTOR } else { 1 };
        self.in_flight < WINDOW * width && self.in_flight_bytes < WINDOW_BYTES * width
    }

    fn admit(&mut self, call: &RemoteCall) -> Result<(), Overloaded> {
        if self.in_flight == 0 {
            self.shedder = None;
        }
        let is_watched = !self.waiting.is_empty() || self.shedder.is_some();
        let Some(ask) = is_watched.then(|| call.incoming_ask()).flatten() else { return Ok(()) };
        let waiting = (self.in_flight + self.waiting.len()) as u64;
        let queue = QueueState { waiting, served: self.served, abandoned: 0 };
        self.shedder.get_or_insert_default().admit(Instant::now(), queue, ask)
    }

    fn wait(&mut self, call: QueuedCall) {
        self.waiting_from_turns += usize::from(call.call.request().from_a_turn);
        let place = self.waiting.partition_point(|it| it.number < call.number);
        self.waiting.insert(place, call);
    }

    fn take(&mut self, place: usize) -> Option<QueuedCall> {
        let call = self.waiting.remove(place)?;
        self.waiting_from_turns -= usize::from(call.call.request().from_a_turn);
        Some(call)
    }

    /// The oldest call that may go. One from a turn may pass others, which have other callers.
    fn next_to_send(&mut self) -> Option<QueuedCall> {
        if self.has_room(&self.waiting.front()?.call) {
            return self.take(0);
        }
        let has_turns = self.waiting_from_turns > 0;
        let place = has_turns
            .then(|| self.waiting.iter().position(|it| it.call.request().from_a_turn))??;
        self.has_room(&self.waiting[place].call).then(|| self.take(place))?
    }

    fn purge(&mut self, failed: &mut Failed) {
        let cause = self.pause.as_deref().unwrap_or("earlier calls to this grain were unanswered");
        let error = CallError::not_run(ErrorKind::Timeout).because(cause);
        let (stale, fresh) = self.waiting.drain(..).partition(|it| it.call.is_stale());
        self.waiting = fresh;
        failed.extend(VecDeque::into_iter(stale).map(|it: QueuedCall| (it.call, error.clone())));
        self.waiting_from_turns =
            self.waiting.iter().filter(|it| it.call.request().from_a_turn).count();
        self.purge_at = self.waiting.len() * 2;
    }
}

impl GrainQueue {
    pub(super) fn new(routes: Arc<GrainTypeRouter>, key: &[u8]) -> Arc<Self> {
        Arc::new(Self { routes, key: key.into(), state: Mutex::default() })
    }

    pub(super) fn is_drained(&self) -> bool {
        let state = self.state.lock();
        state.in_flight == 0 && state.waiting.is_empty()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State, &mut Failed) -> T) -> T {
        let mut failed = Vec::new();
        let outcome = change(&mut self.state.lock(), &mut failed);
        failed.into_iter().for_each(|(call, error)| call.fail(error));
        outcome
    }

    pub(super) fn submit(
        self: &Arc<Self>,
        call: RemoteCall,
        _counted: Counted,
    ) -> Result<(), CallError> {
        self.change(|state, failed| {
            if call.needs_room() && state.in_flight + state.waiting.len() >= WINDOW {
                let cause = format!("{WINDOW} calls to this grain are on their way");
                return Err(call.refuse(CallError::not_run(ErrorKind::Full).because(cause)));
            }
            if let Err(overloaded) = state.admit(&call) {
                return Err(call.shed(&self.key, overloaded));
            }
            state.last_number += 1;
            let call = QueuedCall { number: state.last_number, call, _counted };
            // The calls that a paused lane waits for may in turn be waiting for this one.
            let is_callback = call.call.request().from_a_turn && state.waiting_from_turns == 0;
            let may_send = match state.pause {
                None => is_callback || state.waiting.is_empty(),
                Some(_) => is_callback && state.in_flight > 0 && state.next == Some(None),
            };
            if may_send && state.has_room(&call.call) {
                self.dispatch(state, call, failed);
            } else {
                state.wait(call);
                if state.waiting.len() > state.purge_at.max(WINDOW) {
                    state.purge(failed);
                }
            }
            self.advance(state, failed);
            Ok(())
        })
    }

    /// Sends what may go, or arranges the next try.
    fn advance(self: &Arc<Self>, state: &mut State, failed: &mut Failed) {
        while state.pause.is_none()
            && let Some(call) = state.next_to_send()
        {
            self.dispatch(state, call, failed);
        }
        if state.waiting.is_empty() && state.waiting.capacity() > 0 {
            state.waiting = VecDeque::new();
        }
        if state.pause.is_none()
            || state.is_retry_scheduled
            || (state.in_flight > 0 && state.next.is_some())
        {
            return;
        }
        state.is_retry_scheduled = true;
        state.tries += 1;
        let pause = RETRY[0].saturating_mul(1 << state.tries.min(16)).min(RETRY[1]);
        let (queue, is_first) = (Arc::clone(self), state.tries == 1);
        self.routes.node.spawn(async move {
            if !is_first {
                tokio::time::sleep(pause).await;
            }
            queue.retry();
        });
    }

    fn retry(self: &Arc<Self>) {
        // A call may have come back just after the silo cleared its lanes.
        if self.routes.node.is_closed() {
            return self.clear();
        }
        self.change(|state, failed| {
            state.is_retry_scheduled = false;
            if state.in_flight > 0 && state.next.is_some() {
                return;
            }
            state.purge(failed);
            if let Some(host) = state.next.take() {
                state.target = host.and_then(|host| self.routes.node.target(host));
            }
            state.pause = None;
            self.advance(state, failed);
            if state.waiting.is_empty() && state.in_flight == 0 {
                state.tries = 0;
            }
        });
    }

    fn dispatch(self: &Arc<Self>, state: &mut State, mut call: QueuedCall, failed: &mut Failed) {
        let node = &self.routes.node;
        // Calls that are out on a closed link may yet come back, and must go first.
        if state.in_flight == 0 {
            state.target.take_if(|target| matches!(target, Target::Peer(peer) if peer.is_closed()));
        }
        let target = match state.target.clone().map_or_else(|| self.routes.place(&self.key), Ok) {
            Ok(target) => state.target.insert(target).clone(),
            Err(error)
                if error.kind() == ErrorKind::Unreachable || state.tries < TRIES_WITHOUT_HOST =>
            {
                node.refresh();
                state.pause = error.cause().map(|cause| cause.to_string().into());
                return state.wait(call);
            }
            Err(error) => return failed.push((call.call, error)),
        };
        if !call.call.mark_sent() {
            return;
        }
        let (size, sent) = (call.call.size(), SentCall { queue: Arc::clone(self), call });
        match target {
            Target::Local => sent.send_locally(),
            Target::Peer(peer) => {
                if let Err((SentCall { mut call, .. }, down_reason)) = peer.send(sent) {
                    call.call.mark_unsent();
                    state.pause = Some(down_reason);
                    return state.wait(call);
                }
            }
        }
        state.in_flight += 1;
        state.in_flight_bytes += size;
    }

    /// Fails what waits, because the silo has gone.
    pub(super) fn clear(&self) {
        let _waiting = std::mem::take(&mut self.state.lock().waiting);
    }
}
