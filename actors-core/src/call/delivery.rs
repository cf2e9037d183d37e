//! What asks and tells share: getting a message into a mailbox.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use super::{
    deadline::{Deadline, Limit},
    sender::{self, Sender},
};
use crate::{
    Actor, ActorRef, ErrorKind, StopReason,
    answer::ReplyTo,
    deadlock::Waiting,
    dispatch::Handler,
    error::{FailedCall, Fault},
    mailbox::Patience,
    observe::{self, Count},
    setback::Setback,
};

pub(crate) struct Delivery<A, S: Sender<A>> {
    pub(super) actor: ActorRef<A>,
    handler: &'static Handler,
    function: S::Function,
    /// `None` once it is sent.
    pub(super) message: Option<S::Message>,
    /// `None` unless the message was refused or is still outside the mailbox.
    pub(super) setback: Option<Box<Setback>>,
    pub(super) limit: Limit,
}

/// What a call needs only once it has to wait.
#[derive(Default)]
pub(super) struct Vigil {
    deadline: Deadline,
    pub(super) waiting: Waiting,
}

impl<A: Actor> Delivery<A, A::__Sender> {
    #[inline]
    pub(super) fn new(actor: ActorRef<A>, message: A::Message) -> Self {
        let handler = &A::HANDLERS[A::handler_index(&message)];
        let function = A::__Sender::keep(sender::send);
        Self {
            actor,
            handler,
            function,
            message: Some(message),
            setback: None,
            limit: Limit::OfTheActor,
        }
    }
}

impl<A, S: Sender<A>> Delivery<A, S> {
    /// Takes a place in the mailbox or in its line. Does nothing the second time.
    #[inline(always)]
    pub(super) fn send(&mut self, reply: ReplyTo, patience: Patience<'_>) {
        if let Some(message) = self.message.take()
            && let Err(setback) = S::send(
                self.function,
                &self.actor,
                message,
                reply.observed(None),
                patience,
                &self.limit,
            )
        {
            self.setback = Some(setback);
        }
    }

    /// Whether the mailbox has accepted or refused the message that was sent.
    #[inline]
    pub(super) fn poll_accepted(&mut self, waker: &Waker) -> Poll<Result<(), Fault>> {
        match &mut self.setback {
            None => Poll::Ready(Ok(())),
            Some(setback) => setback.poll(waker),
        }
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        self.limit.or(|| self.actor.route().timeout())
    }

    /// Starts the deadline at the first wait, so a call that never waits reads no clock.
    #[inline]
    pub(super) fn poll_deadline(&mut self, vigil: &mut Vigil, waker: &Waker) -> Poll<Fault> {
        let route = self.actor.route();
        if vigil.deadline.is_running() {
            return vigil.deadline.poll(waker, route.runtime()).map(|kind| self.give_up(kind));
        }
        if let Some(timeout) = self.timeout() {
            vigil.deadline.start(timeout, waker, || route.runtime());
        }
        Poll::Pending
    }

    /// Whether the message is on its way to another process, where its fate cannot be seen.
    pub(super) fn is_away(&self) -> bool {
        self.setback.as_ref().is_some_and(|setback| setback.is_away())
    }

    /// Stops waiting. The fault says whether the message got in first.
    #[cold]
    pub(super) fn give_up(&mut self, kind: ErrorKind) -> Fault {
        let timeout = self.timeout().unwrap_or(Duration::MAX);
        self.setback.iter().for_each(|setback| setback.claim_free_room());
        let is_away = self.is_away();
        let (fault, cause) = match self.withdraw() {
            true if is_away => {
                (Fault::not_run(kind), format!("it could not be sent for {timeout:?}"))
            }
            true => (Fault::not_run(kind), format!("the mailbox had no room for {timeout:?}")),
            false => (Fault::maybe_run(kind), format!("no reply within {timeout:?}")),
        };
        match kind {
            ErrorKind::Timeout => fault.because(cause),
            _ => fault.because(StopReason::RuntimeShutdown.to_string()),
        }
    }

    /// Makes sure that the message never runs, unless the mailbox has accepted it.
    #[inline]
    pub(super) fn withdraw(&mut self) -> bool {
        self.message.take().is_some() || self.setback.take().is_some_and(|mut it| it.withdraw())
    }

    /// Withdraws the message and fails the call, unless the mailbox has accepted it.
    #[cold]
    pub(super) fn refuse(&mut self, fault: Fault) {
        if self.withdraw() {
            self.setback = Some(fault.into());
        }
    }

    pub(super) fn handler(&self) -> &'static Handler {
        self.handler
    }

    #[cold]
    pub(super) fn failed(&self, fault: Fault) -> Box<FailedCall> {
        if fault.kind() == ErrorKind::Timeout {
            observe::count(Count::Timeout, self.actor.route().type_name(), self.handler().name);
        }
        let (label, handler) = (self.actor.label(), self.handler().name.into());
        FailedCall::new(label, handler, fault)
    }
}
