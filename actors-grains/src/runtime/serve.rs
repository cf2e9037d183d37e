//! The host's end of a remote call: from a request's bytes to the mailbox, and the reply back to bytes.
//!
//! The cluster calls [`Serve::serve`] for each request, in the order in which they came. It acts before
//! it returns, so a caller's messages keep their order. The outcome is one of [`Served`]:
//!
//! - `NeedsLease`: the cluster asks its directory for the key, and calls again with the lease.
//! - `Declined`: nothing has run, so the cluster may send the call to another silo.
//! - `Accepted`: the cluster awaits the reply, and sends it back. The grain holds that reply until its
//!   commit, as it would a local one.
//!
//! The caller's end, with the whole protocol, is in `remote/call.rs`.

mod transaction;

use std::{
    fmt,
    future::poll_fn,
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use actors_core::{
    __private::host::{
        CallError, CallTimeout, Envelope, Header, PendingSend, ReplyTo, Route, SendMode,
    },
    ErrorKind,
};
use futures::future::{FutureExt, join_all, ready};
use tokio_util::sync::CancellationToken;

use self::transaction::Step;
use super::{
    GrainType,
    activation::{Activation, CallKey},
};
use crate::{
    Grain,
    codec::{EncodedReply, KeyedCall, ReplyCodec, decode_bounded},
    error::{codec_error, silo_stopped, unsupported},
    grain::decode_key,
    permit::Lease,
    remote::{HINT, KEYED_CALL, Op, REPAIR, RESUME, RemoteRequest},
    shutdown::{ChainHistory, Phase},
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

/// A grain type as the target of remote calls.
pub(crate) trait Serve {
    fn serve(
        self: Arc<Self>,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served;
}

/// The reply to a request that has no value to give.
fn done(work: impl Future<Output = Result<(), CallError>> + Send + 'static) -> EncodedReply {
    work.map(|outcome| outcome.map(|()| Vec::new())).boxed()
}

impl<G: Grain> Serve for GrainType<G> {
    fn serve(
        self: Arc<Self>,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served {
        let found = self.find(key);
        let step = Step::of(request);
        if self.declines(request, found.is_some(), step) {
            return Served::Declined;
        }
        let needs_grain = step.is_none_or(Step::needs_grain);
        if found.is_none() && needs_grain && self.needs_lease() && lease.is_none() {
            // A key of any length would otherwise be sent on to the directory.
            return decode_key::<G>(key).map_or_else(Served::from, |_| Served::NeedsLease);
        }
        let activation = || {
            found.clone().map_or_else(|| self.activate(key, lease, request.is_from_this_silo), Ok)
        };
        let accepted = match request.op {
            Op::Tell if [HINT, RESUME].contains(&&*request.handler) => {
                // The sweep that sent it waits while this silo's store is behind.
                let caught_up = Arc::clone(&self.silo.backlog).shortened().map(Ok);
                self.take_hint(key, request.handler == RESUME, activation).map(|()| done(caught_up))
            }
            Op::Ask if request.handler == REPAIR => decode_bounded(&request.arguments, 2)
                .map_err(codec_error)
                .and_then(|repair| self.repair(key, repair, lease))
                .map(done),
            Op::Ask | Op::Tell => match step {
                None => self.deliver(key, request, found.as_deref(), activation),
                Some(step) => self.serve_step(step, key, request, found.clone(), activation),
            },
            Op::Start => activation().map(|activation| activation.started()).map(|started| {
                let failed = |error| CallError::not_run(ErrorKind::StartFailed).because(error);
                done(async move { started.await.map_err(|_| silo_stopped())?.map_err(failed) })
            }),
            Op::Stop => Ok(done(join_all(self.each(key, Activation::stop)).map(|_| Ok(())))),
            Op::Kill => Ok(done(join_all(self.each(key, Activation::kill)).map(|_| Ok(())))),
            Op::Remind => activation().and_then(|activation| {
                let reminders = self.silo.reminders.clone().ok_or_else(silo_stopped)?;
                let (target, id) =
                    (Arc::clone(&self), (self.id_of(key), request.handler.to_string()));
                let expected = activation.expect_tick();
                Ok(done(async move {
                    let _expected = expected;
                    reminders.fire(target, id).await.map(drop)
                }))
            }),
        };
        accepted.map(Served::Accepted).unwrap_or_else(|error| match error.kind() {
            // The silo has begun to leave, or was evicted, since the check above.
            ErrorKind::Stopped | ErrorKind::Unreachable => Served::Declined,
            _ => error.into(),
        })
    }
}

impl<G: Grain> GrainType<G> {
    /// Whether a silo that is leaving its cluster sends this request elsewhere.
    fn declines(&self, request: &RemoteRequest<'_>, is_active: bool, step: Option<Step>) -> bool {
        let (shutdown, &RemoteRequest { is_from_this_silo, from_a_turn, .. }) =
            (&self.silo.shutdown, request);
        if shutdown.has_reached(Phase::Draining) {
            // It still takes its own calls, unless their grain can go elsewhere. For a while it also
            // takes those that an overlapping turn here may be waiting for. A locked grain needs its steps.
            let overlaps = G::HANDLERS.iter().any(|handler| handler.may_overlap());
            let may_be_awaited =
                overlaps && is_active && from_a_turn && !shutdown.has_reached(Phase::Forcing);
            let stays_here = (is_from_this_silo && (is_active || !self.is_handing_off()))
                || (is_active && step.is_some_and(Step::is_under_lock));
            return shutdown.has_reached(Phase::Stopped) || !(stays_here || may_be_awaited);
        }
        // A turn or a stop hook here may be waiting for a grain that no other silo can take.
        let may_be_awaited =
            is_from_this_silo && from_a_turn && !shutdown.step_down_has_reached(Phase::Forcing);
        !is_active && self.steps_down() && !may_be_awaited
    }

    /// Has a grain read its inbox, unless that is paused. If `resumes`, the pause ends.
    pub(super) fn take_hint(
        &self,
        key: &[u8],
        resumes: bool,
        activation: impl FnOnce() -> Result<Arc<Activation<G>>, CallError>,
    ) -> Result<(), CallError> {
        self.silo.group_storage()?;
        if resumes {
            self.pauses.remove(key);
        }
        if self.may_hint(key) {
            activation()?.hint();
        }
        Ok(())
    }

    /// Decodes an ask or a tell, and puts it in the mailbox.
    fn deliver(
        &self,
        key: &[u8],
        request: &RemoteRequest<'_>,
        found: Option<&Activation<G>>,
        activation: impl FnOnce() -> Result<Arc<Activation<G>>, CallError>,
    ) -> Result<EncodedReply, CallError> {
        let &RemoteRequest { deadline, from_a_turn, ref abandoned, .. } = request;
        let is_keyed = request.op == Op::Ask && request.handler == KEYED_CALL;
        let keyed = is_keyed.then(|| KeyedCall::decode(&request.arguments));
        let keyed = keyed.transpose().map_err(codec_error)?;
        let (name, arguments) = match &keyed {
            Some(keyed) => (keyed.handler, keyed.arguments),
            None => (&*request.handler, &*request.arguments),
        };
        let (index, message, reply_codec) = decode_call::<G>(name, arguments)?;
        let call_key = keyed.map(|keyed| CallKey::of::<G>(index, &keyed)).transpose()?;
        let timeout = request.time_left();
        let (reply_to, reply, send_mode) = if request.op == Op::Ask {
            self.admit_ask(key, found, &G::HANDLERS[index], || request.incoming_ask())?;
            let (reply_to, reply) = (reply_codec.open)();
            (reply_to, Some(until_abandoned(reply, abandoned)), SendMode::Ask(Waker::noop()))
        } else {
            (ReplyTo::default(), None, SendMode::Tell(Waker::noop()))
        };
        let activation = activation()?;
        if request.op == Op::Ask && from_a_turn {
            activation.note_ask_from_remote_turn();
        }
        let history = request.call_chain.clone().and_then(ChainHistory::of);
        let mut header = Header::capture(reply_to, Some(&request.trace));
        if let Some(call_key) = &call_key {
            header = activation.shared.attach_key(header, call_key)?;
        }
        let envelope = Envelope { message, header: activation.attach_history(header, history) };
        let limit = timeout.map_or(CallTimeout::Never, CallTimeout::After);
        let sent = activation.route.send(envelope, send_mode, &limit);
        let pending_send = sent.and_then(|()| self.silo.backlog.throttle(send_mode)).err();
        Ok(match (pending_send, reply, deadline) {
            (None, Some(reply), None) => reply,
            (None, None, _) => done(ready(Ok(()))),
            (send, reply, _) => outcome(send, reply, deadline, abandoned.clone()).boxed(),
        })
    }
}

/// Gives the handler's index, the message, and the codec of its reply.
#[inline]
fn decode_call<G: Grain>(
    handler: &str,
    mut arguments: &[u8],
) -> Result<(usize, G::Message, ReplyCodec), CallError> {
    let wire = G::__WIRE.expect("only a type that can travel is served");
    let index = G::HANDLERS.iter().position(|known| known.name == handler);
    let (index, reply_codec) = index
        .and_then(|index| Some((index, (wire.reply_codec_of)(index)?)))
        .ok_or_else(|| unsupported("its silo knows no such handler"))?;
    Ok((index, (wire.read_message)(index, &mut arguments).map_err(codec_error)?, reply_codec))
}

/// Drops `reply` when its caller goes, which is how the handler learns of that.
fn until_abandoned(reply: EncodedReply, abandoned: &Option<CancellationToken>) -> EncodedReply {
    let Some(abandoned) = abandoned else { return reply };
    let gone = || Err(CallError::maybe_run(ErrorKind::Timeout).because("its caller has gone"));
    if abandoned.is_cancelled() {
        return ready(gone()).boxed();
    }
    let reply = abandoned.clone().run_until_cancelled_owned(reply);
    reply.map(move |reply| reply.unwrap_or_else(gone)).boxed()
}

/// Waits for room in the mailbox and, for an ask, the reply. The deadline ends both waits. A call whose
/// caller has gone goes on waiting for room, since a call that has been sent runs.
async fn outcome(
    mut pending_send: Option<Box<PendingSend>>,
    mut reply: Option<EncodedReply>,
    deadline: Option<Instant>,
    abandoned: Option<CancellationToken>,
) -> Result<Vec<u8>, CallError> {
    let is_tell = reply.is_none();
    let mut poll_send =
        |waker: &Waker| pending_send.as_mut().map_or(Ok(()).into(), |send| send.poll(waker));
    let ended = async {
        let outcome = poll_fn(|task| {
            let accepted = poll_send(task.waker())?;
            match &mut reply {
                Some(reply) => reply.as_mut().poll(task),
                None => accepted.map(|()| Ok(Vec::new())),
            }
        })
        .await;
        if abandoned.is_some_and(|abandoned| abandoned.is_cancelled()) {
            // A mailbox wakes no asker when it admits the message.
            while poll_send(Waker::noop()).is_pending() {
                Box::pin(tokio::time::sleep(CAPACITY_POLL_INTERVAL)).await;
            }
        }
        outcome
    };
    let Some(deadline) = deadline else { return ended.await };
    tokio::time::timeout_at(deadline.into(), ended).await.unwrap_or_else(|_| {
        if pending_send.is_some_and(|mut send| send.withdraw()) {
            Err(CallError::not_run(ErrorKind::Timeout).because("the mailbox had no room in time"))
        } else if is_tell {
            Ok(Vec::new())
        } else {
            Err(CallError::maybe_run(ErrorKind::Timeout).because("no reply in time"))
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
