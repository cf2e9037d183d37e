//! The host's end of a call that came as bytes.

use std::{
    fmt,
    future::poll_fn,
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use actors_core::{
    __private::host::{
        CallError, CallTimeout, Envelope, Header, IncomingAsk, PendingSend, ReplyTo, Route,
        SendMode,
    },
    ErrorKind,
};
use futures::future::{FutureExt, join_all, ready};
use tokio_util::sync::CancellationToken;

use super::{
    activation::Activation,
    grain_type::GrainType,
    silo_shared::{Phase, SiloShared},
};
use crate::{
    Grain,
    codec::EncodedReply,
    drain::ChainHistory,
    error::{silo_stopped, unsupported},
    grain::decode_key,
    permit::Lease,
    remote::{Op, RemoteRequest},
};

const CAPACITY_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What a silo did with a request.
pub enum Served {
    /// It has its place in the mailbox, or has failed.
    Accepted(EncodedReply),
    /// Nothing, because the grain is not active here.
    NeedsLease,
    /// Nothing, because the silo is leaving or has been evicted.
    Declined,
}

impl From<CallError> for Served {
    fn from(error: CallError) -> Self {
        Self::Accepted(ready(Err(error)).boxed())
    }
}

fn done(work: impl Future<Output = Result<(), CallError>> + Send + 'static) -> EncodedReply {
    work.map(|outcome| outcome.map(|()| Vec::new())).boxed()
}

impl<G: Grain> GrainType<G> {
    pub(crate) fn serve_request(
        self: Arc<Self>,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served {
        let found = self.find(key);
        if self.silo.has_reached(Phase::Draining) && !self.admits_late(request, found.is_some()) {
            return Served::Declined;
        }
        if found.is_none() && self.needs_lease() && !may_activate(&self.silo, request) {
            return Served::Declined;
        }
        if found.is_none() && self.needs_lease() && lease.is_none() {
            // A key of any length would otherwise be sent on to the directory.
            return decode_key::<G>(key).map_or_else(Served::from, |_| Served::NeedsLease);
        }
        let activation = || match &found {
            Some(found) => Ok(Arc::clone(found)),
            None => self.activate(key, lease, request.is_own),
        };
        let taken = match request.op {
            Op::Ask | Op::Tell => self.deliver(key, request, found.as_deref(), activation),
            Op::Start => activation().map(|activation| activation.started()).map(|started| {
                let failed = |error| CallError::not_run(ErrorKind::StartFailed).because(error);
                done(async move { started.await.map_err(|_| silo_stopped())?.map_err(failed) })
            }),
            Op::Stop => {
                Ok(done(join_all(self.each(key, |activation| activation.stop())).map(|_| Ok(()))))
            }
            Op::Kill => {
                Ok(done(join_all(self.each(key, |activation| activation.kill())).map(|_| Ok(()))))
            }
            Op::Remind => activation().and_then(|_| {
                let reminders = self.silo.reminders.clone().ok_or_else(silo_stopped)?;
                let (grain_type, name) = (Arc::clone(&self), request.handler.to_string());
                let grain = self.id_of(key);
                Ok(done(async move { reminders.fire(grain_type, grain, name).await.map(drop) }))
            }),
        };
        match taken {
            Ok(reply_bytes) => Served::Accepted(reply_bytes),
            // The silo began to leave, or was evicted, since the first look.
            Err(error) if matches!(error.kind(), ErrorKind::Stopped | ErrorKind::Unreachable) => {
                Served::Declined
            }
            Err(error) => error.into(),
        }
    }

    /// A leaving silo still takes its own calls, unless their grain can go elsewhere, and for a while
    /// those that a turn which overlaps others may be waiting for.
    fn admits_late(&self, request: &RemoteRequest<'_>, is_active: bool) -> bool {
        let may_be_awaited = || {
            let overlaps = G::HANDLERS.iter().any(|handler| handler.may_overlap());
            overlaps && is_active && request.from_a_turn && !self.silo.has_reached(Phase::Forcing)
        };
        !self.silo.has_reached(Phase::Stopped)
            && ((request.is_own && (is_active || !self.hands_off())) || may_be_awaited())
    }

    fn deliver(
        &self,
        key: &[u8],
        request: &RemoteRequest<'_>,
        found: Option<&Activation<G>>,
        activation: impl FnOnce() -> Result<Arc<Activation<G>>, CallError>,
    ) -> Result<EncodedReply, CallError> {
        let wire = G::__WIRE.expect("only a type that can travel is served");
        let index = G::HANDLERS.iter().position(|handler| handler.name() == request.handler);
        let (index, codec) = index
            .and_then(|index| Some((index, (wire.answer_of)(index)?)))
            .ok_or_else(|| unsupported("its silo knows no such handler".to_owned()))?;
        let message = (wire.read_message)(index, &mut &*request.arguments)
            .map_err(|cause| CallError::not_run(ErrorKind::Codec).because(cause))?;
        let timeout =
            request.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let (reply, reply_bytes, send_mode) = match request.op {
            Op::Ask => {
                let ask =
                    || Some(IncomingAsk { timeout: timeout?, is_follow_up: request.from_a_turn });
                self.admit_ask(key, found, &G::HANDLERS[index], ask)?;
                let (reply, reply_bytes) = (codec.open)();
                let reply_bytes = match &request.abandoned {
                    Some(abandoned) => until_abandoned(reply_bytes, abandoned),
                    None => reply_bytes,
                };
                (reply, Some(reply_bytes), SendMode::Ask(Waker::noop()))
            }
            _ => (ReplyTo::default(), None, SendMode::Tell(Waker::noop())),
        };
        let activation = activation()?;
        if request.op == Op::Ask && request.from_a_turn {
            activation.note_ask_from_remote_turn();
        }
        let history = request.call_chain.clone().and_then(ChainHistory::of);
        let header =
            activation.attach_history(Header::capture(reply, Some(&request.trace)), history);
        let envelope = Envelope { message, header };
        let sent = activation.address.send(
            envelope,
            send_mode,
            &timeout.map_or(CallTimeout::Never, CallTimeout::After),
        );
        let pending_send = sent.and_then(|()| self.silo.backlog.throttle(send_mode)).err();
        Ok(match (pending_send, reply_bytes, request.deadline) {
            (None, Some(reply_bytes), None) => reply_bytes,
            (None, None, _) => done(ready(Ok(()))),
            (pending_send, reply_bytes, deadline) => {
                outcome(pending_send, reply_bytes, deadline, request.abandoned.clone()).boxed()
            }
        })
    }
}

fn caller_has_gone() -> CallError {
    CallError::maybe_run(ErrorKind::Timeout).because("its caller has gone")
}

/// Drops `answer` when its caller goes, which is how the handler learns of that.
fn until_abandoned(reply_bytes: EncodedReply, abandoned: &CancellationToken) -> EncodedReply {
    if abandoned.is_cancelled() {
        return ready(Err(caller_has_gone())).boxed();
    }
    let reply_bytes = abandoned.clone().run_until_cancelled_owned(reply_bytes);
    reply_bytes.map(|reply_bytes| reply_bytes.unwrap_or_else(|| Err(caller_has_gone()))).boxed()
}

/// Waits for room and, for an ask, the answer. The deadline abandons both. A call whose caller has
/// gone goes on waiting for room, since a call that has been sent runs.
async fn outcome(
    mut pending_send: Option<Box<PendingSend>>,
    mut reply_bytes: Option<EncodedReply>,
    deadline: Option<Instant>,
    abandoned: Option<CancellationToken>,
) -> Result<Vec<u8>, CallError> {
    let is_tell = reply_bytes.is_none();
    let ended = async {
        let outcome = poll_fn(|task| {
            let accepted =
                pending_send.as_mut().map_or(Ok(()).into(), |send| send.poll(task.waker()))?;
            match &mut reply_bytes {
                Some(reply_bytes) => reply_bytes.as_mut().poll(task),
                None => accepted.map(|()| Ok(Vec::new())),
            }
        })
        .await;
        if abandoned.is_some_and(|abandoned| abandoned.is_cancelled()) {
            // A mailbox wakes no asker when it admits the message.
            while pending_send.as_mut().is_some_and(|send| send.poll(Waker::noop()).is_pending()) {
                Box::pin(tokio::time::sleep(CAPACITY_POLL_INTERVAL)).await;
            }
        }
        outcome
    };
    let Some(deadline) = deadline else { return ended.await };
    tokio::time::timeout_at(deadline.into(), ended).await.unwrap_or_else(|_| {
        match pending_send.is_some_and(|mut pending_send| pending_send.withdraw()) {
            true => {
                Err(CallError::not_run(ErrorKind::Timeout)
                    .because("the mailbox had no room in time"))
            }
            false if is_tell => Ok(Vec::new()),
            false => Err(CallError::maybe_run(ErrorKind::Timeout).because("no reply in time")),
        }
    })
}

impl fmt::Debug for Served {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Accepted(_) => "Accepted",
            Self::NeedsLease => "NeedsLease",
            Self::Declined => "Declined",
        })
    }
}

/// A turn or a stop hook here may be waiting for a grain that no other silo can take.
fn may_activate(silo: &SiloShared, request: &RemoteRequest<'_>) -> bool {
    !silo.step_down_has_reached(Phase::Passivating)
        || (request.is_own && request.from_a_turn && !silo.step_down_has_reached(Phase::Forcing))
}
