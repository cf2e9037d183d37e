//! A connection that another silo or a client has dialled to this silo, and the calls that come on it.
//!
//! A remote call comes here from `outbound/peer.rs`.
//!
//! One task reads the frames. [`InboundConnection::receive`] hands each call to
//! [`Inbound::deliver`] before the next frame is read, so calls keep their order. If the grain is active
//! here, the silo decodes the call into its mailbox. If not, the call waits while the directory is asked,
//! which either lets this silo activate the grain or names the silo that has it.
//! [`InboundConnection::reply`] then writes one frame for the call:
//!
//! | Frame | Means | The caller |
//! |---|---|---|
//! | `Done` | An ask has its reply, or a tell is in the mailbox. | returns it |
//! | `Failed` | It failed. The frame says whether it may have run. | returns the error |
//! | `Elsewhere` | It did not start, and never will here. | sends it to another silo |
//!
//! # States
//!
//! | State | The task | Until |
//! |---|---|---|
//! | serving | reads a frame whenever the outbox has room, which is the backpressure | this silo quits |
//! | closing | takes no more calls, replies to those it has taken, and then says `Bye` | the caller hangs up |
//!
//! `Bye` promises that every call which started has had its reply, so the caller may send the rest
//! elsewhere. Every other end promises nothing, so the caller fails the calls that it has written instead
//! of running them twice. Those ends are a bad frame, a silent caller, an eviction, and calls that outlast
//! the closing.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::{__private::host::CallError, ErrorKind};
use futures::{StreamExt, future::Either, stream::FuturesUnordered};
use tokio_util::sync::CancellationToken;

use super::{DeliveryOutcome, Inbound, MemberSession, database_check};
use crate::{
    protocol::{Message, SiloId},
    sys::{HashMap, Mutex, clock, log_limited, repoll::repolling},
    transport::{
        self, Connection, Frames, Hello, Outbox,
        frame::{self, ABANDONABLE, MAX_CALLS, ToCaller, ToHost},
    },
};

/// How long a quitting silo waits for its last replies, and then for its caller to hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

struct InboundConnection {
    inbound: Arc<Inbound>,
    session: Arc<MemberSession>,
    /// `None` for a client.
    caller: Option<SiloId>,
    outbox: Outbox,
    /// How many calls have no reply yet.
    running: AtomicUsize,
    /// Those of them whose callers will send `Abandon` if they stop waiting.
    abandonable: Mutex<HashMap<u64, CancellationToken>>,
    is_checking: AtomicBool,
}

/// The task of a connection that has passed the handshake.
pub(crate) async fn serve(inbound: Arc<Inbound>, hello: Hello, connection: Connection) {
    let Some(session) = inbound.session().filter(|session| session.id == hello.to) else { return };
    if connection.speaks_protocol_1() {
        log_limited!(
            warn,
            silo = hello.from,
            "a caller of an older release cannot tell whether its database is a copy of this cluster's"
        );
    }
    let Connection { mut frames, writer, .. } = connection;
    let (caller, (outbox, running, abandonable, is_checking)) = (hello.from, Default::default());
    let this =
        InboundConnection { inbound, session, caller, outbox, running, abandonable, is_checking };
    let write = this.outbox.write_to(writer, || this.running.load(Relaxed) > 0);
    let exchange = async {
        tokio::select! {
            biased;
            ended = this.read(&mut frames) => ended,
            never = transport::write_ignoring_errors(write) => never,
            () = this.membership_ended(hello.epoch) => Ok(()),
        }
    };
    // Each call wakes this task from within: `FuturesUnordered` does when it has polled all its futures,
    // and so does a push to the outbox. With several calls, yielding then is what gathers their frames.
    if let Err(reason) = repolling(exchange, || this.running.load(Relaxed) <= 1).await {
        log_limited!(info, silo = hello.from, reason, "connection dropped");
    }
}

impl InboundConnection {
    async fn read(&self, frames: &mut Frames) -> Result<(), String> {
        let node = &self.inbound.node;
        let mut running = FuturesUnordered::new();
        let mut quitting = pin!(node.shutdown.quitting.cancelled());
        // A caller pings at each heartbeat, so one that is silent for as long as an eviction takes has gone.
        let (mut ticks, mut silent_ticks) = (clock::ticker(node.timings.eviction), 0);
        loop {
            let next = async {
                self.outbox.room().await;
                transport::read_frame(frames).await
            };
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                bytes = next => {
                    let Some(bytes) = bytes? else { return Ok(()) };
                    running.extend(self.receive(frame::decode(&bytes)?, running.len())?);
                    silent_ticks = 0;
                    if node.shutdown.is_quitting() {
                        break;
                    }
                }
                () = &mut quitting => break,
                _ = ticks.tick() => {
                    silent_ticks += 1;
                    if silent_ticks > 2 {
                        return Err("it has been silent for too long".to_owned());
                    }
                }
            }
            self.running.store(running.len(), Relaxed);
        }
        clock::timeout(CLOSE_TIMEOUT, running.count())
            .await
            .map_err(|_| "calls were still running")?;
        self.outbox.push(&ToCaller::Bye);
        self.outbox.finish();
        // Closing with unread bytes would reset the connection, and might lose the last frames.
        let hung_up = async { while let Some(Ok(_)) = frames.next().await {} };
        let _still_open = clock::timeout(CLOSE_TIMEOUT, hung_up).await;
        Ok(())
    }

    /// Acts on one frame. For a call or a database check, it returns the future that replies.
    fn receive<'a>(
        &'a self,
        frame: ToHost<'_>,
        running: usize,
    ) -> Result<Option<impl Future<Output = ()> + use<'a>>, String> {
        let node = &self.inbound.node;
        match frame {
            ToHost::Call(id, _) if running >= MAX_CALLS => {
                let cause = format!("{MAX_CALLS} calls on this connection are unanswered");
                self.fail(id, &CallError::not_run(ErrorKind::Full).because(cause));
            }
            ToHost::Call(id, call) => {
                let (grain_type, key, mut request) = call.into_parts();
                if id & ABANDONABLE != 0 {
                    request.abandoned =
                        Some(self.abandonable.lock().entry(id).or_default().clone());
                }
                let delivery = self.inbound.deliver(grain_type, key, request);
                return Ok(Some(Either::Left(self.reply(id, delivery))));
            }
            ToHost::Abandon(id) => {
                let abandoned = self.abandonable.lock().remove(&id);
                if let Some(abandoned) = abandoned {
                    abandoned.cancel();
                }
            }
            ToHost::Check { marker, dial_back } => {
                if self.is_checking.swap(true, Relaxed) {
                    return Err("it asked for two checks at once".to_owned());
                }
                let dial_back = dial_back.map(|(address, id)| (address.to_owned(), id));
                return Ok(Some(Either::Right(Box::pin(async move {
                    let reply = database_check::reply(node, marker, dial_back, &self.outbox);
                    node.shutdown.quitting.run_until_cancelled(reply).await;
                    self.is_checking.store(false, Relaxed);
                }))));
            }
            ToHost::Directory(bytes) => {
                let from = self.caller.ok_or("a client has no part in the directory")?;
                let message = Message::decode(bytes)?;
                self.session.step(|directory, out| directory.on_message(from, message, out));
            }
            // Only a hint that one may be due: the reminder itself is in the store.
            ToHost::Reminder => node.silo.poll_reminders(),
            ToHost::Ping { epoch } => {
                node.observe_epoch(epoch);
                let (epoch, activations) = (node.view().epoch, node.silo.activations() as u64);
                self.outbox.push(&ToCaller::Pong { epoch, activations });
            }
        }
        Ok(None)
    }

    async fn reply(&self, id: u64, delivery: impl Future<Output = DeliveryOutcome>) {
        match delivery.await {
            DeliveryOutcome::Accepted(reply) => match reply.await {
                Ok(value) => _ = self.outbox.push(&ToCaller::Done(id, &value)),
                Err(error) => self.fail(id, &error),
            },
            DeliveryOutcome::Redirected(host) => {
                _ = self.outbox.push(&ToCaller::Elsewhere(id, host))
            }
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

    /// Resolves once either end is no longer a member.
    async fn membership_ended(&self, callers_epoch: u64) {
        let caller_has_gone =
            self.inbound.node.view.wait_for(|view| view.has_removed(self.caller, callers_epoch));
        self.session.ended.run_until_cancelled(caller_has_gone).await;
    }
}
