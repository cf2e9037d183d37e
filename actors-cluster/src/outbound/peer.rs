//! The connection that this node dials to one other silo, and the calls that are in flight on it.
//!
//! A remote call comes here from `queue.rs`. The other end of the socket is `inbound/connection.rs`.
//!
//! [`PeerConnection::send`] gives a call an id, encodes it into the outbox (the buffer of frames that
//! wait for the socket), and keeps it under that id. One task dials the peer, writes the outbox, and
//! ends each call when [`PeerConnection::receive`] gets the frame with its id.
//!
//! # States
//!
//! | State | `send` | Next |
//! |---|---|---|
//! | opening | buffers the call | up once the task has dialled and read a frame, or else down |
//! | up | buffers the call | down, if the socket fails, the peer says `Bye` or it stops replying to pings |
//! | down | gives the call back | up, once the task has redialled and read a frame |
//! | closed | gives the call back | none: the task ends within `LAST_READ` |
//!
//! The node closes a connection when either side leaves the view. Only the task makes the other changes.
//!
//! # Why no call is lost or run twice
//!
//! Nothing is resent from here. When a socket ends, [`PeerConnection::end_calls`] ends every call in
//! flight. A call goes back to its queue if its bytes never left the outbox, or if the peer said `Bye`.
//! Any other may have run, so it fails with `Unreachable`. The same happens if the task is dropped.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{__private::host::CallError, ErrorKind};
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    database_check::{DatabaseCheck, PeerError},
    queue::{NotStarted, SentCall},
};
use crate::{
    protocol::{Member, SiloId},
    state::NodeState,
    sys::{HashMap, Mutex, clock, log_limited},
    transport::{
        self, Connection, Hello, Outbox,
        frame::{self, ABANDONABLE, MAX_CALLS, ToCaller, ToHost},
    },
};

/// The pause before a redial doubles from the first of these to the second.
const MIN_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_millis(500);
/// How long a closed connection is still read, if it has calls in flight.
const LAST_READ: Duration = Duration::from_millis(100);
const SILENT: &str = "it has stopped answering";
const HUNG_UP: &str = "it closed the connection";
const NOT_A_MEMBER: &str = "it, or this silo, is no longer a member";

#[derive(Default)]
pub(crate) struct PeerConnection {
    pub(crate) id: SiloId,
    address: String,
    /// As the peer last said, plus the grains that have been placed there since.
    pub(super) activations: AtomicU64,
    /// The node's ticks since the last frame. A count, so that a pause of this process blames no peer.
    silent_ticks: AtomicU32,
    /// Whether the peer is known to understand `Abandon`.
    supports_abandon: AtomicBool,
    outbox: Outbox,
    state: Mutex<State>,
    /// Makes the task drop the socket and dial again.
    redial: Notify,
    closed: CancellationToken,
}

#[derive(Default)]
struct State {
    /// By id, each with its position in the outbox.
    in_flight: HashMap<u64, (u64, SentCall)>,
    next_id: u64,
    /// `Some` while the connection is down or closed.
    down_reason: Option<Arc<str>>,
    has_connected: bool,
    /// It is down because the peer failed the database check.
    uses_other_database: bool,
}

pub(crate) enum PeerStatus {
    Opening,
    Up,
    Down(PeerError),
}

impl PeerConnection {
    /// Starts the task, which dials the member again and again until the connection is closed.
    pub(super) fn open(node: &Arc<NodeState>, member: &Member, me: Option<SiloId>) -> Arc<Self> {
        let (address, closed) =
            (member.profile.address.clone(), node.shutdown.closed.child_token());
        let peer = Arc::new(Self { id: member.id, address, closed, ..Self::default() });
        let (node, guard) = (Arc::clone(node), CloseOnDrop(Arc::clone(&peer)));
        node.runtime.clone().spawn(async move {
            tokio::select! {
                biased;
                () = guard.0.closed_and_read() => {}
                () = guard.0.stay_connected(&node, me) => {}
            }
        });
        peer
    }

    /// Buffers a call. If it cannot go now, it is given back with the reason.
    #[allow(clippy::result_large_err, reason = "the call is only handed back")]
    pub(super) fn send(self: &Arc<Self>, sent: SentCall) -> Result<(), (SentCall, Arc<str>)> {
        let mut state = self.state.lock();
        if let Some(reason) = &state.down_reason {
            return Err((sent, Arc::clone(reason)));
        }
        if state.in_flight.len() >= MAX_CALLS || self.outbox.is_full() {
            return Err((sent, format!("the connection to {} is full", self.address).into()));
        }
        let is_abandonable = sent.call().sees_abandonment();
        let id = state.next_id | if is_abandonable { ABANDONABLE } else { 0 };
        state.next_id += 1;
        let position = self.outbox.push(&ToHost::Call(id, sent.frame()));
        if is_abandonable && self.supports_abandon.load(Relaxed) {
            self.report_abandonment(id, &sent);
        }
        state.in_flight.insert(id, (position, sent));
        Ok(())
    }

    /// Acts on one frame from the peer. Returns false for the last.
    fn receive(&self, node: &NodeState, frame: ToCaller<'_>) -> bool {
        let take = |id| self.state.lock().in_flight.remove(&id);
        match frame {
            ToCaller::Done(id, value) => {
                if let Some((_, sent)) = take(id) {
                    sent.complete(value);
                }
            }
            ToCaller::Failed { id, kind, may_have_run, cause } => {
                if let Some((_, sent)) = take(id) {
                    sent.fail(frame::call_error(kind, may_have_run, cause));
                }
            }
            ToCaller::Elsewhere(id, host) => {
                if let Some((_, sent)) = take(id) {
                    sent.requeue(NotStarted::Redirected(host));
                }
            }
            ToCaller::Pong { epoch, activations } => {
                self.activations.store(activations, Relaxed);
                node.observe_epoch(epoch);
            }
            ToCaller::Bye => return false,
            ToCaller::Checked(_) => {}
        }
        true
    }

    /// Marks the connection as down, and ends its calls. Returns whether it was down already.
    fn end_calls(&self, reason: &str, none_started: bool) -> bool {
        let reason = self.describe(reason);
        let mut state = self.state.lock();
        let was_down = state.down_reason.replace(Arc::clone(&reason)).is_some();
        let (calls, first_unsent) = (std::mem::take(&mut state.in_flight), self.outbox.clear());
        drop(state);
        let (not_started, lost): (Vec<_>, Vec<_>) = calls
            .into_values()
            .partition(|(position, _)| none_started || *position >= first_unsent);
        // These first, so that no queue sends a later call ahead of them.
        for (_, sent) in not_started {
            sent.requeue(NotStarted::Unsent(Arc::clone(&reason)));
        }
        for (_, sent) in lost {
            sent.fail(CallError::maybe_run(ErrorKind::Unreachable).because(&*reason));
        }
        was_down
    }

    async fn stay_connected(self: &Arc<Self>, node: &NodeState, me: Option<SiloId>) {
        let (mut backoff, mut is_checked, address) = (MIN_BACKOFF, false, &*self.address);
        while !self.is_closed() {
            let ended = match self.connect(node, me, &mut is_checked).await {
                Ok(connection) => {
                    backoff = MIN_BACKOFF;
                    self.exchange_frames(node, connection).await.map_err(PeerError::Inconclusive)
                }
                Err(error) => Err(error),
            };
            let uses_other_database = matches!(ended, Err(PeerError::OtherDatabase(_)));
            let reason = ended.as_ref().err().map_or("it is leaving".into(), PeerError::to_string);
            self.state.lock().uses_other_database = uses_other_database;
            let was_down = self.end_calls(&reason, ended.is_ok());
            node.peers_changed.notify_waiters();
            if uses_other_database {
                log_limited!(error, reason, "refused to call a silo");
                // The peer is of another cluster, and each check costs that a write. So wait as long as an
                // eviction takes before the next try.
                clock::sleep(node.timings.eviction).await;
            } else if ended.is_err() && (!was_down || is_last_short_backoff(backoff)) {
                log_limited!(info, address, reason, "no connection to a silo");
            }
            node.refresh_view();
            clock::sleep(backoff).await;
            backoff = next_backoff(backoff);
        }
    }

    /// A silo's id names one process, so each peer has to pass the database check only once.
    async fn connect(
        self: &Arc<Self>,
        node: &NodeState,
        me: Option<SiloId>,
        is_checked: &mut bool,
    ) -> Result<Connection, PeerError> {
        let (peer, address) = (self.id, &*self.address);
        let hello = Hello { from: me, to: peer, epoch: node.view().epoch };
        let connection = transport::dial(address, &node.security, &node.name, hello).await;
        let mut connection = connection.map_err(PeerError::Inconclusive)?;
        // A silo checks the members that it could not when it joined. A client always checks, since it
        // never joins, and its database may be a copy of another cluster's that lists that cluster's silos.
        let must_check = node.is_client || !node.unchecked.lock().is_empty();
        if must_check && !*is_checked {
            DatabaseCheck { node, peer, address, dial_back: None }.run(&mut connection).await?;
            node.unchecked.lock().retain(|id| *id != peer);
        }
        *is_checked = true;
        if !connection.speaks_protocol_1() {
            self.start_reporting_abandonment();
        }
        Ok(connection)
    }

    /// Reads and writes until the socket ends. `Ok` if the peer said `Bye`.
    async fn exchange_frames(&self, node: &NodeState, socket: Connection) -> Result<(), String> {
        let Connection { mut frames, mut writer, .. } = socket;
        let (first_frame, first_frame_read) = oneshot::channel();
        let read = async {
            let mut first_frame = Some(first_frame);
            while let Some(bytes) = transport::read_frame(&mut frames).await? {
                self.silent_ticks.store(0, Relaxed);
                if let Some(first_frame) = first_frame.take() {
                    let _writer_failed = first_frame.send(());
                }
                if !self.receive(node, frame::decode(&bytes)?) {
                    return Ok(());
                }
            }
            Err(HUNG_UP.to_owned())
        };
        let ping = ToHost::Ping { epoch: node.view().epoch };
        let write = async {
            transport::write_frame(&mut writer, &ping).await?;
            // A silo that quits just after the handshake says no `Bye`, and calls written to it would fail
            // as "may have run". Its first frame shows that it will say `Bye`, so wait for that.
            let _reader_ended = first_frame_read.await;
            self.mark_up();
            node.peers_changed.notify_waiters();
            self.outbox.write_to(writer, || self.state.lock().in_flight.len() > 1).await
        };
        tokio::select! {
            biased;
            ended = read => ended,
            never = transport::write_ignoring_errors(write) => never,
            () = self.redial.notified() => Err(SILENT.to_owned()),
        }
    }

    fn mark_up(&self) {
        let mut state = self.state.lock();
        (state.down_reason, state.has_connected) = (None, true);
    }

    /// Arranges to send `Abandon` if the caller stops waiting.
    fn report_abandonment(self: &Arc<Self>, id: u64, sent: &SentCall) {
        let peer = Arc::downgrade(self);
        sent.call().on_abandon(move || {
            if let Some(peer) = peer.upgrade() {
                peer.outbox.push(&ToHost::Abandon(id));
            }
        });
    }

    /// Also covers the calls that were sent while the peer's version was unknown.
    fn start_reporting_abandonment(self: &Arc<Self>) {
        let state = self.state.lock();
        self.supports_abandon.store(true, Relaxed);
        for (id, (_, sent)) in state.in_flight.iter().filter(|(id, _)| *id & ABANDONABLE != 0) {
            self.report_abandonment(*id, sent);
        }
    }

    /// Sends a frame that may be lost.
    pub(crate) fn send_best_effort(&self, frame: &ToHost<'_>) {
        if !self.outbox.is_full() {
            self.outbox.push(frame);
        }
    }

    /// Returns whether the peer has been silent for `limit` ticks. After each `limit`, it redials.
    pub(crate) fn tick(&self, limit: u32) -> bool {
        let silent_ticks = self.silent_ticks.fetch_add(1, Relaxed) + 1;
        if silent_ticks.is_multiple_of(limit) {
            self.redial.notify_waiters();
        }
        silent_ticks >= limit
    }

    pub(super) fn close(&self) {
        self.state.lock().down_reason = Some(self.describe(NOT_A_MEMBER));
        self.closed.cancel();
    }

    /// A node that was busy may learn that its peer has left before it has read the last replies.
    async fn closed_and_read(&self) {
        self.closed.cancelled().await;
        if !self.state.lock().in_flight.is_empty() {
            clock::sleep(LAST_READ).await;
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub(super) fn is_down(&self) -> bool {
        self.state.lock().down_reason.is_some()
    }

    /// A peer that has been silent for `limit` ticks counts as down.
    pub(crate) fn status(&self, limit: u32) -> PeerStatus {
        let state = self.state.lock();
        PeerStatus::Down(match &state.down_reason {
            Some(why) if state.uses_other_database => PeerError::OtherDatabase(why.to_string()),
            Some(why) => PeerError::Inconclusive(why.to_string()),
            None if !state.has_connected => return PeerStatus::Opening,
            None if self.silent_ticks.load(Relaxed) < limit => return PeerStatus::Up,
            None => PeerError::Inconclusive(self.describe(SILENT).to_string()),
        })
    }

    fn describe(&self, reason: &str) -> Arc<str> {
        format!("the silo at {}: {reason}", self.address).into()
    }
}

fn next_backoff(backoff: Duration) -> Duration {
    (backoff * 2).min(MAX_BACKOFF)
}

/// True once in an outage that lasts. It is logged again then, with the reason why dialling fails, which
/// says more than the reason why the socket ended.
fn is_last_short_backoff(backoff: Duration) -> bool {
    backoff < MAX_BACKOFF && next_backoff(backoff) == MAX_BACKOFF
}

/// Ends the connection's calls with its task, even if that is dropped with its runtime.
struct CloseOnDrop(Arc<PeerConnection>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
        self.0.end_calls(NOT_A_MEMBER, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_backoff_of_an_outage_is_the_last_short_one() {
        let backoffs = std::iter::successors(Some(MIN_BACKOFF), |last| Some(next_backoff(*last)));
        assert_eq!(backoffs.take(100).filter(|backoff| is_last_short_backoff(*backoff)).count(), 1);
    }
}
