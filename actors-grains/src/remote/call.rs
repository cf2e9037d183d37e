//! The caller's end of a remote call: one that leaves its silo as bytes.
//!
//! # Protocol
//!
//! `runtime/route.rs` finds no activation in this silo, and calls [`send_remote`]. That encodes the
//! arguments, and gives a [`RemoteCall`] to the cluster's [`RemoteRouter`]. The cluster sends it to
//! the silo where it expects the grain (`outbound/queue.rs` in `actors-cluster`). There `runtime/serve.rs`
//! runs it, and the reply comes back as bytes. A caller waits for an ask's reply, and for a tell's
//! arrival in the mailbox.
//!
//! The cluster owns the `RemoteCall`, and moves it between these states:
//!
//! | State | Entered by | The caller can withdraw it | If it is dropped, it |
//! |---|---|---|---|
//! | unsent | `send_remote`, or `mark_unsent` once a host has declined it | yes | did not run |
//! | sent | `mark_sent` | no | may have run |
//! | ended | `complete`, `fail`, `refuse` or `shed` | | |
//!
//! A caller that times out races with `mark_sent` for one `SendClaim`. If the caller wins, the call is
//! never sent, so an error that says "did not run" is true. Ending a call consumes it, and dropping one
//! fails it. So each caller hears exactly once, and a lost tell that nobody waits for is logged as a
//! dead letter.

use std::{
    borrow::Cow,
    fmt,
    future::poll_fn,
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use actors_core::{
    __private::host::{
        BoxError, CallChain, CallError, Envelope, IncomingAsk, Overloaded, PendingSend, ReplyTo,
        SendClaim, SendMode, SendResult, channel, current_host,
    },
    __private::telemetry::{IncidentKind, report},
    ErrorKind,
};

use super::{
    KEYED_CALL, Op, RemoteRequest, RemoteRouter,
    transaction::{CALL, LOCK},
};
use crate::{
    Grain,
    codec::{self, Arguments, KeyedCall},
    error::left_this_silo,
    grain::GrainInfo,
    persistence::KeyedAsk,
    shutdown::ChainHistory,
    sys,
    telemetry::{Count, count, log_grain},
};

/// A call on its way to another silo. Dropping it fails it.
pub struct RemoteCall {
    request: RemoteRequest<'static>,
    /// `None` if the caller cannot take it back.
    claim: Option<SendClaim>,
    /// Whether a silo may have started it.
    is_sent: bool,
    reply: ReplyTo,
    /// Decodes the reply's value into `reply`.
    put: fn(&ReplyTo, &[u8]) -> Result<(), BoxError>,
    /// `None` unless it carries a message.
    callee: Option<Callee>,
    /// A mailbox had accepted it, or it is a step under a lock, so no limit may refuse it.
    is_admitted: bool,
    is_under_lock: bool,
    sees_abandonment: bool,
}

/// What a call carries besides its arguments.
pub(crate) enum CallTag<'a> {
    IdempotencyKey(&'a [u8]),
    /// The attempt of a transaction that has locked the grain.
    Attempt(u64),
}

struct OnAbandon<F>(F);

impl<F: Fn()> Wake for OnAbandon<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

/// What logs and metrics say of a call.
struct Callee {
    grain: &'static GrainInfo,
    handler: &'static str,
    /// Kept only for a call that has no caller to hear of its loss.
    key: Box<[u8]>,
}

impl RemoteCall {
    fn new(op: Op, handler: Cow<'static, str>, timeout: Option<Duration>, reply: ReplyTo) -> Self {
        Self {
            request: RemoteRequest {
                deadline: timeout.map(|timeout| sys::real_now() + timeout),
                from_a_turn: current_host().is_some(),
                ..RemoteRequest::new(op, handler)
            },
            claim: None,
            is_sent: false,
            reply,
            put: |reply, _| {
                reply.put(());
                Ok(())
            },
            callee: None,
            is_admitted: false,
            is_under_lock: false,
            sees_abandonment: false,
        }
    }

    /// A call that carries a message. For a tell, `reply` hears of its arrival.
    fn carrying<G: Grain>(
        op: Op,
        key: &[u8],
        (index, arguments): (usize, Vec<u8>),
        timeout: Option<Duration>,
        reply: ReplyTo,
    ) -> Self {
        let (grain, handler) = (&const { GrainInfo::of::<G>() }, G::HANDLERS[index].name);
        let key = if reply.is_ask() { Box::default() } else { key.into() };
        let mut call = Self::new(op, handler.into(), timeout, reply);
        if op == Op::Ask {
            let reply_codec = G::__WIRE.and_then(|wire| (wire.reply_codec_of)(index));
            call.put = reply_codec.expect("its arguments could travel").put;
            call.sees_abandonment = G::HANDLERS[index].sees_abandonment();
        }
        call.callee = Some(Callee { grain, handler, key });
        call.request.arguments = arguments.into();
        call
    }

    fn add_tag(&mut self, tag: &CallTag<'_>) {
        let (key, reserved) = match tag {
            CallTag::IdempotencyKey(key) => (*key, KEYED_CALL),
            CallTag::Attempt(attempt) => {
                self.go_first();
                (&attempt.to_be_bytes()[..], CALL)
            }
        };
        let RemoteRequest { handler, arguments, .. } = &mut self.request;
        *arguments = KeyedCall { key, handler, arguments }.encode().into();
        *handler = reserved.into();
    }

    /// For a step under a lock. The grain's other calls wait for that lock, so it must not wait for them.
    fn go_first(&mut self) {
        (self.is_under_lock, self.is_admitted, self.request.from_a_turn) = (true, true, true);
    }

    /// The call as its host sees it.
    pub fn request(&self) -> &RemoteRequest<'static> {
        &self.request
    }

    /// The bytes of its arguments.
    pub fn size(&self) -> usize {
        self.request.arguments.len()
    }

    /// Whether its caller waits for the outcome.
    pub fn is_awaited(&self) -> bool {
        self.reply.is_ask()
    }

    /// Whether it is a step of the transaction that has locked its grain.
    pub fn is_under_lock(&self) -> bool {
        self.is_under_lock
    }

    /// Whether its host should be told when its caller has gone.
    pub fn sees_abandonment(&self) -> bool {
        self.sees_abandonment
    }

    /// Runs `then`, perhaps twice, once its caller has gone. That may be now.
    pub fn on_abandon(&self, then: impl Fn() + Send + Sync + 'static) {
        let waker = Waker::from(Arc::new(OnAbandon(then)));
        self.reply.wake_on_abandon(&waker);
        if self.reply.is_abandoned() {
            waker.wake();
        }
    }

    /// Whether it is refused if too many calls are on their way.
    pub fn is_refused_when_full(&self) -> bool {
        !self.is_awaited() && !self.is_admitted
    }

    /// `None` unless it is an ask that may be shed.
    pub fn incoming_ask(&self) -> Option<IncomingAsk> {
        self.request.incoming_ask().filter(|_| self.callee.is_some() && !self.is_admitted)
    }

    /// As [`Self::refuse`], for overload.
    pub fn shed(self, key: &[u8], overloaded: Overloaded) -> CallError {
        let Callee { grain, handler, .. } = self.callee.as_ref().expect("it is an ask");
        let (queue, key) = ("the calls on their way to it", (grain.name_of)(key));
        let error = overloaded.report(queue, grain.actor, key.as_deref(), handler);
        self.refuse(error)
    }

    /// Whether its caller has taken it back, or its deadline has passed.
    pub fn is_stale(&self) -> bool {
        self.claim.as_ref().is_some_and(SendClaim::is_withdrawn) || self.request.is_expired()
    }

    /// Notes that it is about to be sent. False if its caller has taken it back.
    pub fn mark_sent(&mut self) -> bool {
        self.is_sent = self.claim.as_ref().is_none_or(SendClaim::take);
        self.is_sent
    }

    /// Notes that it certainly did not start.
    pub fn mark_unsent(&mut self) {
        self.is_sent = false;
        if let Some(claim) = &self.claim {
            claim.give_back();
        }
    }

    /// Ends it with its host's reply.
    pub fn complete(mut self, value: &[u8]) {
        match (self.put)(&self.reply, value) {
            Ok(()) => {
                self.request.op = Op::Ask;
                std::mem::take(&mut self.reply).release();
            }
            Err(cause) => {
                let cause = format!("the reply cannot be decoded: {cause}");
                self.fail(CallError::maybe_run(ErrorKind::Codec).because(cause));
            }
        }
    }

    /// Ends it with an error.
    pub fn fail(mut self, error: CallError) {
        self.end_with_error(error);
    }

    /// Fails it, and gives the error back for its sender. It is not counted as a dead letter.
    pub fn refuse(mut self, error: CallError) -> CallError {
        self.request.op = Op::Ask;
        self.end_with_error(error.clone());
        error
    }

    /// A call that has ended has the `op` of an ask, so that `drop` does not report it again.
    fn end_with_error(&mut self, error: CallError) {
        if std::mem::replace(&mut self.request.op, Op::Ask) == Op::Tell
            && !self.is_awaited()
            && let Some(Callee { grain, handler, key }) = self.callee.take()
        {
            let key = || (grain.name_of)(&key);
            count(Count::DeadLetter, grain.actor, handler);
            report(IncidentKind::DeadLetter, grain.actor, handler, &|| (key(), error.to_string()));
            log_grain!(warn, grain.name, key(), handler, why = error.to_string(), "dead letter");
        }
        std::mem::take(&mut self.reply).fail(error);
    }
}

impl Drop for RemoteCall {
    fn drop(&mut self) {
        if self.is_awaited() || self.request.op == Op::Tell {
            let new = if self.is_sent { CallError::maybe_run } else { CallError::not_run };
            let error = new(ErrorKind::Stopped).because("the caller's silo has shut down");
            self.end_with_error(error);
        }
    }
}

impl fmt::Debug for RemoteCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteCall").field(&self.request.op).field(&self.request.handler).finish()
    }
}

/// Sends a handle's call to wherever its grain is. `Err` may also be a send that is still pending.
pub(crate) fn send_remote<G: Grain>(
    router: &Arc<dyn RemoteRouter>,
    key: &[u8],
    envelope: Envelope<G>,
    send_mode: SendMode<'_>,
    timeout: Option<Duration>,
    history: Option<Arc<ChainHistory>>,
    tag: Option<CallTag<'_>>,
) -> SendResult {
    let encoded = encode::<G>(&envelope.message, matches!(tag, Some(CallTag::IdempotencyKey(_))));
    let header = envelope.return_message();
    let encoded = encoded?;
    if !header.mark_remote() {
        // It has been failed to end a deadlock.
        return Ok(());
    }
    let (reply, trace) = header.into_reply_and_trace();

    let claim = SendClaim::default();
    let (op, reply, pending_send) = match send_mode {
        SendMode::Ask(_) => (Op::Ask, reply, Some(PendingSend::remote(claim.clone(), None))),
        SendMode::Tell(waker) => {
            let (reply, queued) = channel::<()>(waker);
            (Op::Tell, reply, Some(PendingSend::remote(claim.clone(), Some(queued))))
        }
        SendMode::Try => (Op::Tell, reply, None),
    };
    let mut call = RemoteCall::carrying::<G>(op, key, encoded, timeout, reply);
    (call.request.trace, call.claim) = (trace.into(), pending_send.is_some().then_some(claim));
    call.request.call_chain = history.map(|history| history as CallChain);
    if let Some(tag) = &tag {
        call.add_tag(tag);
    }
    Arc::clone(router).send(key, call)?;
    pending_send.map_or(Ok(()), Err)
}

/// Forwards a queued message after a handoff. Its asker, if any, keeps its own deadline.
pub(crate) fn forward<G: Grain>(
    router: &Arc<dyn RemoteRouter>,
    key: &[u8],
    envelope: Envelope<G>,
    from_a_turn: bool,
) -> Result<(), (Envelope<G>, CallError)> {
    if envelope.handler().is_reminder {
        // The tick stays due, for the silo that has the grain next.
        envelope.header.into_reply().fail(left_this_silo());
        return Ok(());
    }
    let encoded = match encode::<G>(&envelope.message, envelope.header.attachment().is_some()) {
        Ok(encoded) => encoded,
        Err(error) => return Err((envelope, error)),
    };
    let keyed =
        envelope.header.attachment().and_then(|(keyed, _)| keyed.downcast_ref::<KeyedAsk>());
    let slot = keyed.map(|keyed| Arc::clone(&keyed.slot));
    if !envelope.header.mark_remote() {
        return Err((envelope, CallError::not_run(ErrorKind::Dropped)));
    }
    let (reply, trace) = envelope.return_message().into_reply_and_trace();

    let op = if reply.is_ask() { Op::Ask } else { Op::Tell };
    let mut call = RemoteCall::carrying::<G>(op, key, encoded, None, reply);
    (call.request.trace, call.request.from_a_turn) = (trace.into(), from_a_turn);
    call.is_admitted = true;
    if let Some(slot) = slot {
        call.add_tag(&CallTag::IdempotencyKey(slot.key()));
    }
    let _never_refused = Arc::clone(router).send(key, call);
    Ok(())
}

/// A message's handler, by index, and its arguments as bytes. `is_hashed` if it has an idempotency key.
pub(crate) fn encode<G: Grain>(
    message: &G::Message,
    is_hashed: bool,
) -> Result<(usize, Vec<u8>), CallError> {
    let wire = G::__WIRE.expect("a local grain has no router");
    let mut arguments = Arguments { bytes: Vec::new(), is_hashed };
    let failed = |cause: BoxError| CallError::not_run(ErrorKind::Codec).because(cause);
    (wire.write_arguments)(message, &mut arguments).map_err(failed)?;
    if arguments.bytes.len() > codec::LARGEST {
        return Err(failed("the arguments are larger than the limit of 16 MiB".into()));
    }
    Ok((G::handler_index(message), arguments.bytes))
}

/// Tells one of the silo's own handlers, and waits for nothing. It may be lost.
pub(crate) fn signal(
    router: Arc<dyn RemoteRouter>,
    key: &[u8],
    handler: &'static str,
    timeout: Duration,
) {
    let call = RemoteCall::new(Op::Tell, handler.into(), Some(timeout), ReplyTo::default());
    let _may_be_lost = router.send(key, call);
}

/// Sends something other than a message, at once, and gives the future of its outcome.
pub(crate) fn command(
    router: &Arc<dyn RemoteRouter>,
    key: &[u8],
    op: Op,
    name: String,
    timeout: Option<Duration>,
) -> impl Future<Output = Result<(), CallError>> + Send + use<> {
    let (reply, mut done) = channel::<()>(Waker::noop());
    let _also_in_the_reply =
        Arc::clone(router).send(key, RemoteCall::new(op, name.into(), timeout, reply));
    poll_fn(move |task| done.poll(task.waker()))
}

/// A call of one of the silo's own handlers: a step of a transaction, or an operator's request.
pub(crate) struct ReservedCall {
    pub(crate) handler: &'static str,
    pub(crate) arguments: Vec<u8>,
    /// It is not sent after this long. Its answer has no deadline.
    pub(crate) timeout: Duration,
}

impl ReservedCall {
    fn into_call(self, op: Op, reply: ReplyTo) -> RemoteCall {
        let mut call = RemoteCall::new(op, self.handler.into(), Some(self.timeout), reply);
        call.request.arguments = self.arguments.into();
        if self.handler != LOCK {
            call.go_first();
        }
        call
    }

    /// Sends it at once. Dropping the future withdraws it, if it has not left yet.
    pub(crate) fn ask(
        self,
        router: &Arc<dyn RemoteRouter>,
        key: &[u8],
    ) -> impl Future<Output = Result<Vec<u8>, CallError>> + Send + use<> {
        let ((reply, mut answer), claim) = (channel(Waker::noop()), SendClaim::default());
        let (mut call, pending) =
            (self.into_call(Op::Ask, reply), PendingSend::remote(claim.clone(), None));
        call.claim = Some(claim);
        call.put = |reply, bytes| {
            reply.put(bytes.to_vec());
            Ok(())
        };
        let _also_in_the_reply = Arc::clone(router).send(key, call);
        async move {
            let _withdraws = pending;
            poll_fn(|task| answer.poll(task.waker())).await
        }
    }

    pub(super) fn tell(self, router: &Arc<dyn RemoteRouter>, key: &[u8]) {
        let _may_be_lost =
            Arc::clone(router).send(key, self.into_call(Op::Tell, ReplyTo::default()));
    }
}
