//! A connection that a peer or a client has dialled to this silo.

use std::{
    collections::HashMap,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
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
use actors_grains::__private::RemoteRequest;
use bytes::BytesMut;
use futures::{Stream, StreamExt, future::Either, stream::FuturesUnordered};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

use super::{Delivery, MemberSession, database_check};
use crate::{
    node::Node,
    outbound::MAX_CALLS,
    protocol::{Message, SiloId},
    transport::{
        Connection, Hello, Outbox,
        frame::{self, ABANDONABLE, ToCaller, ToHost},
        is_hang_up,
    },
};

/// How long a leaving silo waits for its last answers, and then for its caller to hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

struct InboundConnection {
    node: Arc<Node>,
    session: Arc<MemberSession>,
    caller: Option<SiloId>,
    outbox: Outbox,
    /// The calls that are unanswered.
    running: AtomicUsize,
    /// Those of them whose callers will say when they go.
    abandonable: Mutex<HashMap<u64, CancellationToken>>,
    is_checking: AtomicBool,
}

pub(crate) async fn serve(node: Arc<Node>, hello: Hello, connection: Connection) {
    let Some(session) = node.session().filter(|session| session.id == hello.to) else { return };
    if connection.is_version_1() {
        log_limited!(
            warn,
            "actors_cluster",
            "",
            silo = hello.from,
            "a caller of an older release cannot tell whether its database is a copy of this cluster's"
        );
    }
    let (caller, (outbox, running, abandonable, is_checking)) = (hello.from, Default::default());
    let inbound =
        InboundConnection { node, session, caller, outbox, running, abandonable, is_checking };
    let Connection { mut frames, writer, .. } = connection;
    let write = async {
        // A peer that cannot be written to is found out by the reader.
        let _failed = inbound.outbox.write_to(writer, || inbound.running.load(Relaxed) > 0).await;
        std::future::pending().await
    };
    let ended = tokio::select! {
        biased;
        ended = inbound.read(&mut frames) => ended,
        never = write => never,
        () = inbound.membership_ended(hello.epoch) => Ok(()),
    };
    if let Err(reason) = ended {
        log_limited!(info, "actors_cluster", "", silo = hello.from, reason, "connection dropped");
    }
}

impl InboundConnection {
    /// Resolves once either end is no longer a member.
    async fn membership_ended(&self, callers_epoch: u64) {
        let mut views = self.node.views();
        let is_gone = views.wait_for(|view| view.has_lost(self.caller, callers_epoch));
        self.session.ended.run_until_cancelled(async { is_gone.await.map(drop) }).await;
    }

    async fn read(
        &self,
        frames: &mut (impl Stream<Item = io::Result<BytesMut>> + Unpin),
    ) -> Result<(), String> {
        let mut running = FuturesUnordered::new();
        let mut quitting = pin!(self.node.quitting.cancelled());
        // A caller pings at each heartbeat.
        let mut idle_checks = interval(self.node.timings.eviction);
        idle_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut idle_count = 0;
        loop {
            let next = async {
                self.outbox.room().await;
                frames.next().await
            };
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                bytes = next => {
                    let bytes = bytes.filter(|bytes| !bytes.as_ref().is_err_and(is_hang_up));
                    let Some(bytes) = bytes else { return Ok(()) };
                    let bytes = bytes.map_err(|error| error.to_string())?;
                    running.extend(self.receive(frame::decode(&bytes)?, running.len())?);
                    idle_count = 0;
                    if self.node.is_quitting() {
                        break;
                    }
                }
                () = &mut quitting => break,
                _ = idle_checks.tick() => {
                    idle_count += 1;
                    if idle_count > 2 {
                        return Err("it has been silent for too long".to_owned());
                    }
                }
            }
            self.running.store(running.len(), Relaxed);
        }
        timeout(CLOSE_TIMEOUT, running.count()).await.map_err(|_| "calls were still running")?;
        self.outbox.push(&ToCaller::Bye);
        self.outbox.finish();
        // Closing with unread bytes would reset the connection, and might lose the last frames.
        let _still_open =
            timeout(CLOSE_TIMEOUT, async { while let Some(Ok(_)) = frames.next().await {} }).await;
        Ok(())
    }

    /// Gives the future that answers, if the frame is a call or a check.
    fn receive<'a>(
        &'a self,
        frame: ToHost<'_>,
        running: usize,
    ) -> Result<Option<impl Future<Output = ()> + use<'a>>, String> {
        let node = &self.node;
        match frame {
            ToHost::Call(id, _) if running >= MAX_CALLS => {
                let cause = format!("{MAX_CALLS} calls on this connection are unanswered");
                self.fail(id, &CallError::not_run(ErrorKind::Full).because(cause));
            }
            ToHost::Call(id, call) => {
                let abandoned = (id & ABANDONABLE != 0)
                    .then(|| self.abandonable.lock().entry(id).or_default().clone());
                let (grain_type, key, request) = call.into_parts();
                let delivery = node.hosting.take(
                    node,
                    grain_type,
                    key,
                    RemoteRequest { abandoned, ..request },
                );
                return Ok(Some(Either::Left(self.reply(id, delivery))));
            }
            ToHost::Abandon(id) => {
                let abandoned = self.abandonable.lock().remove(&id);
                abandoned.inspect(|abandoned| abandoned.cancel());
            }
            ToHost::Check { marker, dial_back } => {
                if self.is_checking.swap(true, Relaxed) {
                    return Err("it asked for two checks at once".to_owned());
                }
                let dial_back = dial_back.map(|(address, id)| (address.to_owned(), id));
                return Ok(Some(Either::Right(Box::pin(async move {
                    let reply = database_check::reply(&self.node, marker, dial_back, &self.outbox);
                    self.node.quitting.run_until_cancelled(reply).await;
                    self.is_checking.store(false, Relaxed);
                }))));
            }
            ToHost::Directory(bytes) => {
                let from = self.caller.ok_or("a client has no part in the directory")?;
                let message = Message::decode(bytes)?;
                self.session.step(node, |directory, out| directory.on_message(from, message, out));
            }
            ToHost::Reminder => node.silo.poll_reminders(),
            ToHost::Ping { epoch } => {
                node.observe_epoch(epoch);
                let (epoch, activations) = (node.view().epoch(), node.silo.activations() as u64);
                self.outbox.push(&ToCaller::Pong { epoch, activations });
            }
        }
        Ok(None)
    }

    async fn reply(&self, id: u64, delivery: impl Future<Output = Delivery>) {
        match delivery.await {
            Delivery::Accepted(reply) => match reply.await {
                Ok(value) => _ = self.outbox.push(&ToCaller::Done(id, &value)),
                Err(error) => self.fail(id, &error),
            },
            Delivery::Redirected(host) => _ = self.outbox.push(&ToCaller::Elsewhere(id, host)),
        }
        if id & ABANDONABLE != 0 {
            self.abandonable.lock().remove(&id);
        }
    }

    fn fail(&self, id: u64, error: &CallError) {
        let (kind, may_have_run, cause) =
            (error.kind(), error.may_have_run(), frame::cause_of(error));
        self.outbox.push(&ToCaller::Failed { id, kind, may_have_run, cause: cause.as_deref() });
    }
}
