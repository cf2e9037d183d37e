//! The host's end of a call that came as bytes.

use std::{
    fmt,
    future::poll_fn,
    sync::{Arc, Weak},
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

use super::{Lease, Op, Permit, RemoteRequest, step_down::may_activate};
use crate::{
    Grain,
    activation::Activation,
    drain::Trail,
    identity::decode_key,
    kind::Kind,
    kinds::Kinds,
    site::{Phase, Site, gone},
    wire::EncodedReply,
};

const CAPACITY_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A silo, as its cluster sees it. It keeps nothing alive.
#[derive(Clone)]
pub struct WeakSilo {
    pub(crate) site: Weak<Site>,
    pub(crate) kinds: Weak<Kinds>,
    /// The builder's.
    pub shutdown_timeout: Duration,
}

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
    fn from(fault: CallError) -> Self {
        Self::Accepted(ready(Err(fault)).boxed())
    }
}

impl WeakSilo {
    /// The grain types that other silos can call here.
    pub fn grain_types(&self) -> Vec<String> {
        let of = |kinds: Arc<Kinds>| {
            kinds.iter().filter(|it| it.can_travel()).map(|it| it.name().to_owned()).collect()
        };
        self.kinds.upgrade().map(of).unwrap_or_default()
    }

    /// Whether it can schedule reminders.
    pub fn has_store(&self) -> bool {
        self.site.upgrade().is_some_and(|site| site.storage.is_some())
    }

    /// How many grains are in its memory.
    pub fn activations(&self) -> usize {
        self.site.upgrade().map_or(0, |site| site.live())
    }

    /// Has it look for reminders that are due.
    pub fn poll_reminders(&self) {
        self.site.upgrade().and_then(|site| site.reminders.clone()).inspect(|it| it.look_now());
    }

    /// Drops every activation that was under a permit which is now revoked, without hooks or writes.
    pub fn evict(&self, permit: &Arc<Permit>) {
        permit.resume();
        self.kinds.upgrade().inspect(|kinds| kinds.iter().for_each(|kind| kind.evict()));
    }

    /// Whether it has been asked to shut down.
    pub fn is_shutting_down(&self) -> bool {
        self.site.upgrade().is_none_or(|site| site.has_reached(Phase::Draining))
    }

    /// Acts on a request before it returns, so that requests keep their order.
    pub fn serve(
        &self,
        grain_type: &str,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served {
        let Some(kinds) = self.kinds.upgrade() else { return Served::Declined };
        match kinds.named(grain_type).filter(|kind| kind.can_travel()) {
            Some(kind) => Arc::clone(kind).serve(key, request, lease),
            None => unsupported(format!("its silo hosts no type named {grain_type:?}")).into(),
        }
    }
}

fn unsupported(cause: String) -> CallError {
    CallError::not_run(ErrorKind::Unsupported).because(cause)
}

fn done(work: impl Future<Output = Result<(), CallError>> + Send + 'static) -> EncodedReply {
    work.map(|outcome| outcome.map(|()| Vec::new())).boxed()
}

impl<G: Grain> Kind<G> {
    pub(crate) fn serve_request(
        self: Arc<Self>,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Served {
        let found = self.find(key);
        if self.site.has_reached(Phase::Draining) && !self.admits_late(request, found.is_some()) {
            return Served::Declined;
        }
        if found.is_none() && self.needs_lease() && !may_activate(&self.site, request) {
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
            Op::Start => activation().map(|it| it.started()).map(|started| {
                let failed = |error| CallError::not_run(ErrorKind::StartFailed).because(error);
                done(async move { started.await.map_err(|_| gone())?.map_err(failed) })
            }),
            Op::Stop => Ok(done(join_all(self.each(key, |it| it.stop())).map(|_| Ok(())))),
            Op::Kill => Ok(done(join_all(self.each(key, |it| it.kill())).map(|_| Ok(())))),
            Op::Remind => activation().and_then(|_| {
                let reminders = self.site.reminders.clone().ok_or_else(gone)?;
                let (kind, name) = (Arc::clone(&self), request.handler.to_string());
                let grain = self.id_of(key);
                Ok(done(async move { reminders.fire(kind, grain, name).await.map(drop) }))
            }),
        };
        match taken {
            Ok(answer) => Served::Accepted(answer),
            // The silo began to leave, or was evicted, since the first look.
            Err(fault) if matches!(fault.kind(), ErrorKind::Stopped | ErrorKind::Unreachable) => {
                Served::Declined
            }
            Err(fault) => fault.into(),
        }
    }

    /// A leaving silo still takes its own calls, unless their grain can go elsewhere, and for a while
    /// those that a turn which overlaps others may be waiting for.
    fn admits_late(&self, request: &RemoteRequest<'_>, is_active: bool) -> bool {
        let may_be_awaited = || {
            let overlaps = G::HANDLERS.iter().any(|handler| handler.may_overlap());
            overlaps && is_active && request.from_a_turn && !self.site.has_reached(Phase::Hurrying)
        };
        !self.site.has_reached(Phase::Gone)
            && ((request.is_own && (is_active || !self.hands_over())) || may_be_awaited())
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
        let timeout = request.deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let (reply, answer, send_mode) = match request.op {
            Op::Ask => {
                let ask =
                    || Some(IncomingAsk { timeout: timeout?, is_follow_up: request.from_a_turn });
                self.admit_ask(key, found, &G::HANDLERS[index], ask)?;
                let (reply, answer) = (codec.open)();
                let answer = match &request.abandoned {
                    Some(abandoned) => until_abandoned(answer, abandoned),
                    None => answer,
                };
                (reply, Some(answer), SendMode::Ask(Waker::noop()))
            }
            _ => (ReplyTo::default(), None, SendMode::Tell(Waker::noop())),
        };
        let activation = activation()?;
        if request.op == Op::Ask && request.from_a_turn {
            activation.note_ask_of_far_turn();
        }
        let trail = request.call_chain.clone().and_then(Trail::of);
        let header = activation.trace(Header::capture(reply, Some(&request.trace)), trail);
        let envelope = Envelope { message, header };
        let sent = activation.address.send(
            envelope,
            send_mode,
            &timeout.map_or(CallTimeout::Never, CallTimeout::After),
        );
        let pending_send = sent.and_then(|()| self.site.backlog.pace(send_mode)).err();
        Ok(match (pending_send, answer, request.deadline) {
            (None, Some(answer), None) => answer,
            (None, None, _) => done(ready(Ok(()))),
            (pending_send, answer, deadline) => {
                outcome(pending_send, answer, deadline, request.abandoned.clone()).boxed()
            }
        })
    }
}

fn caller_has_gone() -> CallError {
    CallError::maybe_run(ErrorKind::Timeout).because("its caller has gone")
}

/// Drops `answer` when its caller goes, which is how the handler learns of that.
fn until_abandoned(answer: EncodedReply, abandoned: &CancellationToken) -> EncodedReply {
    if abandoned.is_cancelled() {
        return ready(Err(caller_has_gone())).boxed();
    }
    let answer = abandoned.clone().run_until_cancelled_owned(answer);
    answer.map(|answer| answer.unwrap_or_else(|| Err(caller_has_gone()))).boxed()
}

/// Waits for room and, for an ask, the answer. The deadline abandons both. A call whose caller has
/// gone goes on waiting for room, since a call that has been sent runs.
async fn outcome(
    mut pending_send: Option<Box<PendingSend>>,
    mut answer: Option<EncodedReply>,
    deadline: Option<Instant>,
    abandoned: Option<CancellationToken>,
) -> Result<Vec<u8>, CallError> {
    let is_tell = answer.is_none();
    let ended = async {
        let outcome = poll_fn(|task| {
            let accepted =
                pending_send.as_mut().map_or(Ok(()).into(), |it| it.poll(task.waker()))?;
            match &mut answer {
                Some(answer) => answer.as_mut().poll(task),
                None => accepted.map(|()| Ok(Vec::new())),
            }
        })
        .await;
        if abandoned.is_some_and(|abandoned| abandoned.is_cancelled()) {
            // A mailbox wakes no asker when it admits the message.
            while pending_send.as_mut().is_some_and(|it| it.poll(Waker::noop()).is_pending()) {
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

impl fmt::Debug for WeakSilo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakSilo").finish_non_exhaustive()
    }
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
