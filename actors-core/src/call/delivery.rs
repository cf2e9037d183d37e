//! What asks and tells share: getting a message into a mailbox, and giving up at the deadline.
//!
//! A message that still waits for room can be withdrawn, and then its handler certainly never runs. One that
//! the mailbox has accepted cannot. That decides what a timeout's `may_have_run()` says.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use super::deadline::Deadline;
use crate::{
    Actor, ActorRef, ErrorKind, StopReason,
    actor::{Sender, send_through_route},
    cell::reply_channel::ReplyTo,
    config::{CallTimeout, Handler},
    diagnostics::WaitGuard,
    dispatch::{Header, PendingSend},
    error::{CallError, FailedCall},
    mailbox::SendMode,
    sys::simulation::{self, Record},
    telemetry::{self, Count},
};

pub(crate) struct Delivery<A, S: Sender<A>> {
    pub(super) actor: ActorRef<A>,
    handler: &'static Handler,
    /// A pointer to the function that sends, for a generic actor. For any other it is `()`.
    function: S::Function,
    /// `None` once it is sent.
    pub(super) message: Option<S::Message>,
    /// `None` unless the message was refused or is still outside the mailbox.
    pub(super) pending_send: Option<Box<PendingSend>>,
    pub(super) limit: CallTimeout,
}

/// What a call needs only once it has to wait.
#[derive(Default)]
pub(super) struct WaitState {
    deadline: Deadline,
    pub(super) deadlock_guard: WaitGuard,
}

impl<A: Actor> Delivery<A, A::__Sender> {
    #[inline]
    pub(super) fn new(actor: ActorRef<A>, message: A::Message) -> Self {
        let handler = &A::HANDLERS[A::handler_index(&message)];
        // `keep` stores the pointer, if this type needs one, and `restore` gives it back.
        let function = A::__Sender::keep(send_through_route);
        Self {
            actor,
            handler,
            function,
            message: Some(message),
            pending_send: None,
            limit: CallTimeout::Default,
        }
    }
}

impl<A, S: Sender<A>> Delivery<A, S> {
    /// Takes a place in the mailbox or in its wait list, with a header that captures the caller's tracing
    /// context. Does nothing the second time.
    #[inline(always)]
    pub(super) fn send(&mut self, reply: ReplyTo, send_mode: SendMode<'_>) {
        self.send_with(send_mode, || Header::capture(reply, None));
    }

    #[inline(always)]
    pub(super) fn send_with(&mut self, send_mode: SendMode<'_>, header: impl FnOnce() -> Header) {
        let Some(message) = self.message.take() else { return };
        let (send, header) = (S::restore(self.function), header());
        if let Err(pending_send) = send(&self.actor, message, header, send_mode, &self.limit) {
            self.pending_send = Some(pending_send);
        }
    }

    /// Whether the mailbox has accepted or refused the message that was sent.
    #[inline]
    pub(super) fn poll_accepted(&mut self, waker: &Waker) -> Poll<Result<(), CallError>> {
        match &mut self.pending_send {
            None => Poll::Ready(Ok(())),
            Some(pending_send) => pending_send.poll(waker),
        }
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        self.limit.or(|| self.actor.route().timeout())
    }

    /// Starts the deadline at the first wait, so a call that never waits reads no clock.
    #[inline]
    pub(super) fn poll_deadline(&mut self, wait: &mut WaitState, waker: &Waker) -> Poll<CallError> {
        let route = self.actor.route();
        if wait.deadline.is_running() {
            return wait.deadline.poll(waker, route.runtime()).map(|kind| self.stop_waiting(kind));
        }
        if let Some(timeout) = self.timeout() {
            wait.deadline.start(timeout, waker, || route.runtime());
        }
        Poll::Pending
    }

    /// Whether the message is on its way to another process, where its fate cannot be seen.
    pub(super) fn is_remote(&self) -> bool {
        self.pending_send.as_ref().is_some_and(|pending_send| pending_send.is_remote())
    }

    /// Stops waiting. The error says whether the message got in first.
    #[cold]
    pub(super) fn stop_waiting(&mut self, kind: ErrorKind) -> CallError {
        let timeout = self.timeout().unwrap_or(Duration::MAX);
        if let Some(pending_send) = &self.pending_send {
            // A mailbox admits senders in batches, so there may be room that this one has yet to get.
            pending_send.admit_waiters();
        }
        let is_remote = self.is_remote();
        let (error, cause) = if self.withdraw() {
            let why = if is_remote { "it could not be sent" } else { "the mailbox had no room" };
            (CallError::not_run(kind), format!("{why} for {timeout:?}"))
        } else {
            (CallError::maybe_run(kind), format!("no reply within {timeout:?}"))
        };
        match kind {
            ErrorKind::Timeout => error.because(cause),
            _ => error.because(StopReason::RuntimeShutdown.to_string()),
        }
    }

    /// Makes sure that the message never runs, unless the mailbox has accepted it.
    #[inline]
    pub(super) fn withdraw(&mut self) -> bool {
        self.message.take().is_some()
            || self.pending_send.take().is_some_and(|mut send| send.withdraw())
    }

    /// Withdraws the message and fails the call, unless the mailbox has accepted it.
    #[cold]
    pub(super) fn refuse(&mut self, error: CallError) {
        if self.withdraw() {
            self.pending_send = Some(error.into());
        }
    }

    pub(super) fn handler(&self) -> &'static Handler {
        self.handler
    }

    #[cold]
    pub(super) fn failed(&self, error: CallError) -> Box<FailedCall> {
        if error.kind() == ErrorKind::Timeout {
            telemetry::count(Count::Timeout, self.actor.route().type_name(), self.handler().name);
        }
        let (label, handler) = (self.actor.label(), self.handler().name.into());
        let failed = FailedCall::new(label, handler, error);
        simulation::record(Record::Other, || failed.to_string());
        failed
    }
}
