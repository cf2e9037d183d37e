//! What asks and tells share: getting a message into a mailbox, before a deadline.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use super::deadline::{Deadline, Limit};
use crate::{
    Actor, ActorRef, ErrorKind,
    answer::ReplyTo,
    error::{FailedCall, Fault},
    mailbox::Patience,
    route::{Envelope, Ticket},
};

pub(crate) struct Delivery<A: Actor> {
    actor: ActorRef<A>,
    handler: usize,
    stage: Stage<A::Message>,
    pub(super) limit: Limit,
    deadline: Option<Deadline>,
}

enum Stage<M> {
    Unsent(M),
    InLine(Ticket),
    Accepted,
    Refused(Fault),
}

impl<A: Actor> Delivery<A> {
    #[inline]
    pub(super) fn new(actor: ActorRef<A>, message: A::Message) -> Self {
        let handler = A::handler_index(&message);
        let stage = Stage::Unsent(message);
        Self { actor, handler, stage, limit: Limit::OfTheActor, deadline: None }
    }

    #[inline]
    pub(super) fn is_unsent(&self) -> bool {
        matches!(self.stage, Stage::Unsent(_))
    }

    /// Takes a place in the mailbox or in its line. Does nothing the second time.
    #[inline]
    pub(super) fn send(&mut self, reply: ReplyTo, patience: Patience<'_>) {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Accepted) {
            Stage::Unsent(message) => {
                match self.actor.route().send(Envelope { message, reply }, patience) {
                    Ok(None) => return,
                    Ok(Some(ticket)) => Stage::InLine(ticket),
                    Err(fault) => Stage::Refused(fault),
                }
            }
            sent => sent,
        }
    }

    /// Whether the mailbox has accepted or refused the message.
    #[inline]
    pub(super) fn poll_accepted(&mut self, waker: &Waker) -> Poll<Result<(), Fault>> {
        if let Stage::InLine(ticket) = &mut self.stage {
            self.stage = match std::task::ready!(ticket.poll(waker)) {
                Ok(()) => Stage::Accepted,
                Err(fault) => Stage::Refused(fault),
            };
        }
        match &self.stage {
            Stage::Accepted => Poll::Ready(Ok(())),
            Stage::Refused(fault) => Poll::Ready(Err(fault.clone())),
            Stage::Unsent(_) | Stage::InLine(_) => Poll::Pending,
        }
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        self.limit.or(|| self.actor.route().timeout())
    }

    /// Starts the deadline at the first wait, so a call that never waits reads no clock.
    #[inline]
    pub(super) fn poll_deadline(&mut self, waker: &Waker) -> Poll<()> {
        if let Some(deadline) = &mut self.deadline {
            return deadline.poll(waker);
        }
        let route = self.actor.route();
        self.deadline =
            self.timeout().and_then(|it| Deadline::start(it, waker, || route.runtime()));
        Poll::Pending
    }

    /// Gives up after the deadline. The fault says whether the message got in first.
    #[cold]
    pub(super) fn time_out(&mut self) -> Fault {
        let timeout = self.timeout().unwrap_or(Duration::MAX);
        if self.withdraw() {
            Fault::not_run(ErrorKind::Timeout)
                .because(format!("the mailbox had no room for {timeout:?}"))
        } else {
            Fault::maybe_run(ErrorKind::Timeout).because(format!("no reply within {timeout:?}"))
        }
    }

    /// Makes sure that the message never runs, unless the mailbox has accepted it.
    pub(super) fn withdraw(&mut self) -> bool {
        match std::mem::replace(&mut self.stage, Stage::Accepted) {
            Stage::InLine(mut ticket) => ticket.withdraw(),
            Stage::Unsent(_) | Stage::Refused(_) => true,
            Stage::Accepted => false,
        }
    }

    pub(super) fn handler_name(&self) -> &'static str {
        A::HANDLERS[self.handler].name
    }

    pub(super) fn actor(&self) -> &ActorRef<A> {
        &self.actor
    }

    #[cold]
    pub(super) fn failed(&self, fault: Fault) -> Box<FailedCall> {
        let (label, handler) = (self.actor.label(), self.handler_name().into());
        Box::new(FailedCall { label, handler, fault })
    }
}
