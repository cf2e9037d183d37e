//! The connection that this silo dials to one peer, and the calls that are out on it.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{
    __private::{
        host::{CallError, Mutex},
        telemetry::log_limited,
    },
    ErrorKind,
};
use futures::StreamExt;
use tokio::{
    io::AsyncWriteExt,
    sync::{Notify, oneshot},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::queue::{NotStarted, SentCall};
use crate::{
    node::Node,
    outbound::database_check::{DatabaseCheck, PeerError},
    protocol::{Member, SiloId},
    transport::{
        self, Connection, Hello, Outbox,
        frame::{self, ABANDONABLE, ToCaller, ToHost},
        is_hang_up,
    },
};

/// The most unanswered calls on one connection. More wait in their lanes.
pub(crate) const MAX_CALLS: usize = 131_072;
const REDIAL: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(500)];
/// How long a closed link is still read, if it has calls out.
const LAST_READ: Duration = Duration::from_millis(100);
const SILENT: &str = "it has stopped answering";
const CLOSED: &str = "it closed the connection";
const NOT_A_MEMBER: &str = "it, or this silo, is no longer a member";

pub(crate) struct PeerConnection {
    pub(crate) id: SiloId,
    pub(crate) address: String,
    /// As the peer last said, plus what has been placed there since.
    pub(crate) activations: AtomicU64,
    /// The node's ticks since the last frame. A count, so that our own pause blames no peer.
    silence: AtomicU32,
    /// Whether the peer is known to understand `Abandon`.
    supports_abandon: AtomicBool,
    outbox: Outbox,
    state: Mutex<State>,
    reset: Notify,
    closed: CancellationToken,
}

#[derive(Default)]
struct State {
    /// Each with its position in the outbox.
    sent_calls: HashMap<u64, (u64, SentCall)>,
    next_id: u64,
    /// Why the last connection ended, until the next is open.
    down_reason: Option<Arc<str>>,
    has_connected: bool,
    /// The trouble is that the peer uses other databases.
    uses_other_database: bool,
}

pub(crate) enum PeerStatus {
    /// Its first attempt is under way.
    Opening,
    Up,
    Down(PeerError),
}

impl PeerConnection {
    /// Dials the peer, again and again, until the link is closed.
    pub(crate) fn open(node: &Arc<Node>, member: &Member, me: Option<SiloId>) -> Arc<Self> {
        let (activations, silence, supports_abandon, outbox, state, reset) = Default::default();
        let (address, closed) = (member.profile.address.clone(), node.closed.child_token());
        let peer = Arc::new(Self {
            id: member.id,
            address,
            activations,
            silence,
            supports_abandon,
            outbox,
            state,
            reset,
            closed,
        });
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

    pub(crate) fn close(&self) {
        self.state.lock().down_reason = Some(self.describe(NOT_A_MEMBER));
        self.closed.cancel();
    }

    /// A silo that was busy may learn that its peer has left before it has read the last answers.
    async fn closed_and_read(&self) {
        self.closed.cancelled().await;
        if !self.state.lock().sent_calls.is_empty() {
            sleep(LAST_READ).await;
        }
    }

    fn describe(&self, reason: &str) -> Arc<str> {
        format!("the silo at {}: {reason}", self.address).into()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub(crate) fn is_down(&self) -> bool {
        self.state.lock().down_reason.is_some()
    }

    /// A peer that has been silent for `limit` ticks counts as down.
    pub(crate) fn status(&self, limit: u32) -> PeerStatus {
        let state = self.state.lock();
        match &state.down_reason {
            Some(down_reason) if state.uses_other_database => {
                PeerStatus::Down(PeerError::OtherDatabase(down_reason.to_string()))
            }
            Some(down_reason) => PeerStatus::Down(PeerError::Inconclusive(down_reason.to_string())),
            None if !state.has_connected => PeerStatus::Opening,
            None if self.silence.load(Relaxed) < limit => PeerStatus::Up,
            None => PeerStatus::Down(PeerError::Inconclusive(self.describe(SILENT).to_string())),
        }
    }

    /// Gives the call back, with the reason, if it cannot go now.
    #[allow(clippy::result_large_err, reason = "the call is only handed back")]
    pub(super) fn send(self: &Arc<Self>, sent: SentCall) -> Result<(), (SentCall, Arc<str>)> {
        let mut state = self.state.lock();
        if let Some(down_reason) = &state.down_reason {
            return Err((sent, Arc::clone(down_reason)));
        }
        if state.sent_calls.len() >= MAX_CALLS || self.outbox.is_full() {
            return Err((sent, format!("the connection to {} is full", self.address).into()));
        }
        let is_abandonable = sent.call().sees_abandonment();
        let id = state.next_id | if is_abandonable { ABANDONABLE } else { 0 };
        state.next_id += 1;
        let position = self.outbox.push(&ToHost::Call(id, sent.frame()));
        if is_abandonable && self.supports_abandon.load(Relaxed) {
            self.report_abandonment(id, &sent);
        }
        state.sent_calls.insert(id, (position, sent));
        Ok(())
    }

    fn report_abandonment(self: &Arc<Self>, id: u64, sent: &SentCall) {
        let peer = Arc::downgrade(self);
        sent.call().on_abandon(move || {
            peer.upgrade().inspect(|peer| _ = peer.outbox.push(&ToHost::Abandon(id)));
        });
    }

    /// Also for the calls that were sent while the peer's version was unknown.
    fn start_reporting_abandonment(self: &Arc<Self>) {
        let state = self.state.lock();
        self.supports_abandon.store(true, Relaxed);
        for (id, (_, sent)) in state.sent_calls.iter().filter(|(id, _)| *id & ABANDONABLE != 0) {
            self.report_abandonment(*id, sent);
        }
    }

    /// Sends a frame that may be lost.
    pub(crate) fn send_best_effort(&self, frame: &ToHost<'_>) {
        if !self.outbox.is_full() {
            self.outbox.push(frame);
        }
    }

    /// Says whether the peer has been silent for `limit` ticks, and then gives up the connection.
    pub(crate) fn tick(&self, limit: u32) -> bool {
        let silence = self.silence.fetch_add(1, Relaxed) + 1;
        if silence.is_multiple_of(limit) {
            self.reset.notify_waiters();
        }
        silence >= limit
    }

    async fn stay_connected(self: &Arc<Self>, node: &Node, me: Option<SiloId>) {
        let (mut pause, mut is_checked, address) = (REDIAL[0], false, &*self.address);
        while !self.is_closed() {
            let ended = match self.connect(node, me, &mut is_checked).await {
                Ok(connection) => {
                    pause = REDIAL[0];
                    self.exchange_frames(node, connection).await.map_err(PeerError::Inconclusive)
                }
                Err(refusal) => Err(refusal),
            };
            let uses_other_database = matches!(ended, Err(PeerError::OtherDatabase(_)));
            let reason = ended.as_ref().err().map_or("it is leaving".into(), PeerError::to_string);
            self.state.lock().uses_other_database = uses_other_database;
            let earlier = self.end_calls(&reason, ended.is_ok());
            node.peers_changed.notify_waiters();
            if uses_other_database {
                log_limited!(error, "actors_cluster", "", reason, "refused to call a silo");
                // Each check costs the other cluster a write.
                sleep(node.timings.eviction).await;
            } else if ended.is_err() && (earlier.is_none() || pause == REDIAL[1] / 2) {
                log_limited!(
                    info,
                    "actors_cluster",
                    "",
                    address,
                    reason,
                    "no connection to a silo"
                );
            }
            node.refresh();
            sleep(pause).await;
            pause = (pause * 2).min(REDIAL[1]);
        }
    }

    /// An id belongs to one process, so a peer is checked at most once.
    async fn connect(
        self: &Arc<Self>,
        node: &Node,
        me: Option<SiloId>,
        is_checked: &mut bool,
    ) -> Result<Connection, PeerError> {
        let (peer, address) = (self.id, &*self.address);
        let hello = Hello { from: me, to: peer, epoch: node.view().epoch() };
        let connection = transport::dial(address, &node.security, &node.name, hello).await;
        let mut connection = connection.map_err(PeerError::Inconclusive)?;
        if !*is_checked && node.must_check_peers() {
            DatabaseCheck { node, peer, address, dial_back: None }.run(&mut connection).await?;
            node.note_checked(peer);
        }
        *is_checked = true;
        if !connection.is_version_1() {
            self.start_reporting_abandonment();
        }
        Ok(connection)
    }

    /// `Ok` if the peer said that it has started no unanswered call.
    async fn exchange_frames(&self, node: &Node, connection: Connection) -> Result<(), String> {
        let Connection { mut frames, mut writer, .. } = connection;
        let (mut ping, (heard, has_heard)) = (Vec::new(), oneshot::channel());
        frame::encode(&ToHost::Ping { epoch: node.view().epoch() }, &mut ping);
        let mut heard = Some(heard);
        let read = async {
            while let Some(bytes) = frames.next().await {
                let bytes = match bytes {
                    Err(error) if is_hang_up(&error) => break,
                    bytes => bytes.map_err(|error| error.to_string())?,
                };
                self.silence.store(0, Relaxed);
                heard.take().map(|heard| heard.send(()));
                if !self.receive(node, frame::decode(&bytes)?) {
                    return Ok(());
                }
            }
            Err(CLOSED.to_owned())
        };
        let write = async {
            let write = async {
                writer.write_all(&ping).await?;
                writer.flush().await?;
                // A silo that quits just after the handshake says no `Bye`, so calls wait for a frame.
                let _heard = has_heard.await;
                self.note_connection();
                node.peers_changed.notify_waiters();
                self.outbox.write_to(writer, || self.state.lock().sent_calls.len() > 1).await
            };
            // What the peer has sent is still worth reading, and the reader sees the end too.
            let _failed = write.await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            ended = read => ended,
            never = write => never,
            () = self.reset.notified() => Err(SILENT.to_owned()),
        }
    }

    fn note_connection(&self) {
        let mut state = self.state.lock();
        (state.down_reason, state.has_connected) = (None, true);
    }

    /// False for the last frame.
    fn receive(&self, node: &Node, frame: ToCaller<'_>) -> bool {
        let sent = |id| self.state.lock().sent_calls.remove(&id).map(|(_, sent)| sent).into_iter();
        match frame {
            ToCaller::Done(id, value) => sent(id).for_each(|it| it.reply(value)),
            ToCaller::Failed { id, kind, may_have_run, cause } => {
                sent(id).for_each(|it| it.fail(frame::call_error(kind, may_have_run, cause)));
            }
            ToCaller::Elsewhere(id, host) => {
                sent(id).for_each(|it| it.requeue(NotStarted::Redirected(host)))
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

    /// Ends the calls of a connection that has ended, and gives the trouble before this one.
    fn end_calls(&self, reason: &str, none_started: bool) -> Option<Arc<str>> {
        let down_reason = self.describe(reason);
        let mut state = self.state.lock();
        let earlier = state.down_reason.replace(Arc::clone(&down_reason));
        let (sent_calls, unsent) = (std::mem::take(&mut state.sent_calls), self.outbox.clear());
        drop(state);
        let (returned, lost): (Vec<_>, Vec<_>) =
            sent_calls.into_values().partition(|(position, _)| none_started || *position >= unsent);
        // These first, so that no lane sends a later call ahead of them.
        for (_, sent) in returned {
            sent.requeue(NotStarted::Unsent(Arc::clone(&down_reason)));
        }
        for (_, sent) in lost {
            sent.fail(CallError::maybe_run(ErrorKind::Unreachable).because(&*down_reason));
        }
        earlier
    }
}

/// Ends the link's calls with its task, even if that is dropped with its runtime.
struct CloseOnDrop(Arc<PeerConnection>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
        self.0.end_calls(NOT_A_MEMBER, false);
    }
}
