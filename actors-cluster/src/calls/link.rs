//! The connection that this silo dials to one peer, and the calls that are out on it.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{
    __private::{Fault, Mutex, log_limited},
    ErrorKind,
};
use futures::StreamExt;
use tokio::{
    io::AsyncWriteExt,
    sync::{Notify, oneshot},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::lane::{Flight, Return};
use crate::{
    frame::{self, ToCaller, ToHost},
    node::Node,
    outbox::Outbox,
    protocol::{Member, SiloId},
    transport::{self, Connection, Hello},
};

/// The most unanswered calls on one connection. More wait in their lanes.
pub(crate) const MOST_CALLS: usize = 131_072;
const REDIAL: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(500)];
/// How long a closed link is still read, if it has calls out.
const LAST_READ: Duration = Duration::from_millis(100);
const DEPARTED: &str = "it, or this silo, is no longer a member";

pub(crate) struct Link {
    pub(crate) peer: SiloId,
    pub(crate) address: String,
    /// As the peer last said, plus what has been placed there since.
    pub(crate) activations: AtomicU64,
    /// The node's ticks since the last frame. A count, so that our own pause blames no peer.
    silence: AtomicU32,
    outbox: Outbox,
    state: Mutex<State>,
    reset: Notify,
    closed: CancellationToken,
}

#[derive(Default)]
struct State {
    /// Each with its position in the outbox.
    flights: HashMap<u64, (u64, Flight)>,
    next_id: u64,
    /// Why the last connection ended, until the next is open.
    trouble: Option<Arc<str>>,
}

impl Link {
    /// Dials the peer, again and again, until the link is closed.
    pub(crate) fn open(node: &Arc<Node>, peer: &Member, me: Option<SiloId>) -> Arc<Self> {
        let (activations, silence, outbox, state, reset) = Default::default();
        let (address, closed) = (peer.profile.address.clone(), node.closed.child_token());
        let link =
            Self { peer: peer.id, address, activations, silence, outbox, state, reset, closed };
        let link = Arc::new(link);
        let (node, dialler) = (Arc::clone(node), Dialler(Arc::clone(&link)));
        node.runtime.clone().spawn(async move {
            tokio::select! {
                biased;
                () = dialler.0.given_up() => {}
                () = dialler.0.keep_up(&node, me) => {}
            }
        });
        link
    }

    pub(crate) fn close(&self) {
        self.state.lock().trouble = Some(self.describe(DEPARTED));
        self.closed.cancel();
    }

    /// A silo that was busy may learn that its peer has left before it has read the last answers.
    async fn given_up(&self) {
        self.closed.cancelled().await;
        if !self.state.lock().flights.is_empty() {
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
        self.state.lock().trouble.is_some()
    }

    /// Gives the call back, with the reason, if it cannot go now.
    #[allow(clippy::result_large_err, reason = "the call is only handed back")]
    pub(super) fn send(&self, flight: Flight) -> Result<(), (Flight, Arc<str>)> {
        let mut state = self.state.lock();
        if let Some(trouble) = &state.trouble {
            return Err((flight, Arc::clone(trouble)));
        }
        if state.flights.len() >= MOST_CALLS || self.outbox.is_full() {
            return Err((flight, format!("the connection to {} is full", self.address).into()));
        }
        let id = state.next_id;
        state.next_id += 1;
        let position = self.outbox.push(&ToHost::Call(id, flight.request().into()));
        state.flights.insert(id, (position, flight));
        Ok(())
    }

    /// Sends a frame that may be lost.
    pub(crate) fn mention(&self, frame: &ToHost<'_>) {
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

    async fn keep_up(&self, node: &Node, me: Option<SiloId>) {
        let mut pause = REDIAL[0];
        while !self.is_closed() {
            let hello = Hello { from: me, to: self.peer, epoch: node.view().epoch() };
            let ended =
                match transport::dial(&self.address, &node.security, &node.name, hello).await {
                    Ok(connection) => {
                        pause = REDIAL[0];
                        self.talk(node, connection).await
                    }
                    Err(reason) => Err(reason),
                };
            let reason = ended.as_ref().err().map_or("it is leaving", String::as_str);
            let earlier = self.recall(reason, ended.is_ok());
            if ended.is_err() && (earlier.is_none() || pause == REDIAL[1] / 2) {
                let address = &*self.address;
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

    /// `Ok` if the peer said that it has started no unanswered call.
    async fn talk(&self, node: &Node, connection: Connection) -> Result<(), String> {
        let Connection { mut frames, mut writer } = connection;
        let (mut ping, (heard, has_heard)) = (Vec::new(), oneshot::channel());
        frame::encode(&ToHost::Ping { epoch: node.view().epoch() }, &mut ping);
        let mut heard = Some(heard);
        let read = async {
            while let Some(bytes) = frames.next().await {
                let bytes = bytes.map_err(|error| error.to_string())?;
                self.silence.store(0, Relaxed);
                heard.take().map(|heard| heard.send(()));
                if !self.receive(node, frame::decode(&bytes)?) {
                    return Ok(());
                }
            }
            Err("it closed the connection".to_owned())
        };
        let write = async {
            let write = async {
                writer.write_all(&ping).await?;
                writer.flush().await?;
                // A silo that quits just after the handshake says no `Bye`, so calls wait for a frame.
                let _heard = has_heard.await;
                self.state.lock().trouble = None;
                self.outbox.write_to(writer, || self.state.lock().flights.len() > 1).await
            };
            // What the peer has sent is still worth reading, and the reader sees the end too.
            let _failed = write.await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            ended = read => ended,
            never = write => never,
            () = self.reset.notified() => Err("it has stopped answering".to_owned()),
        }
    }

    /// False for the last frame.
    fn receive(&self, node: &Node, frame: ToCaller<'_>) -> bool {
        let flight =
            |id| self.state.lock().flights.remove(&id).map(|(_, flight)| flight).into_iter();
        match frame {
            ToCaller::Done(id, value) => flight(id).for_each(|it| it.answer(value)),
            ToCaller::Failed { id, kind, may_have_run, cause } => {
                flight(id).for_each(|it| it.fail(frame::fault(kind, may_have_run, cause)));
            }
            ToCaller::Elsewhere(id, host) => {
                flight(id).for_each(|it| it.come_back(Return::Sent(host)))
            }
            ToCaller::Pong { epoch, activations } => {
                self.activations.store(activations, Relaxed);
                node.hear_of(epoch);
            }
            ToCaller::Bye => return false,
        }
        true
    }

    /// Ends the calls of a connection that has ended, and gives the trouble before this one.
    fn recall(&self, reason: &str, none_started: bool) -> Option<Arc<str>> {
        let trouble = self.describe(reason);
        let mut state = self.state.lock();
        let earlier = state.trouble.replace(Arc::clone(&trouble));
        let (flights, unsent) = (std::mem::take(&mut state.flights), self.outbox.clear());
        drop(state);
        let (returned, lost): (Vec<_>, Vec<_>) =
            flights.into_values().partition(|(position, _)| none_started || *position >= unsent);
        // These first, so that no lane sends a later call ahead of them.
        for (_, flight) in returned {
            flight.come_back(Return::Unsent(Arc::clone(&trouble)));
        }
        for (_, flight) in lost {
            flight.fail(Fault::maybe_run(ErrorKind::Unreachable).because(&*trouble));
        }
        earlier
    }
}

/// Ends the link's calls with its task, even if that is dropped with its runtime.
struct Dialler(Arc<Link>);

impl Drop for Dialler {
    fn drop(&mut self) {
        self.0.close();
        self.0.recall(DEPARTED, false);
    }
}
