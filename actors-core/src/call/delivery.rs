//! What asks and tells share: getting a message into a mailbox, before a deadline.

use std::{
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use super::deadline::{Deadline, Limit};
use crate::{
    Actor, ActorRef, ErrorKind, StopReason,
    answer::{AnyChannel, ReplyTo},
    deadlock::{Awaited, Waiting},
    dispatch::Mode,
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
    waiting: Waiting,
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
        Self {
            actor,
            handler,
            stage,
            limit: Limit::OfTheActor,
            deadline: None,
            waiting: Waiting::default(),
        }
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

    /// Shows the deadlock detector that the polling turn, if any, waits for this ask. If that closes
    /// a cycle, the ask fails through its channel.
    #[inline]
    pub(super) fn watch_ask(&mut self, channel: impl FnOnce() -> Option<Arc<dyn AnyChannel>>) {
        let unsent = self.is_unsent();
        let fault = self.waiting.watch(|| {
            // A closed mailbox is about to refuse the call, so there is no wait.
            let target =
                self.actor.route().vitals().filter(|it| !(unsent && it.door().is_closed()));
            let interleaved = A::HANDLERS[self.handler].mode == Mode::Interleaved;
            Some((target?, Awaited::Answer { channel: channel()?, interleaved }))
        });
        if let Some(fault) = fault {
            self.withdraw();
            self.stage = Stage::Refused(fault);
        }
    }

    /// Repeats a call to go first that may have come before the message was there to be found.
    #[inline]
    pub(super) fn pass_on_urgency(&self) {
        self.waiting.pass_on_urgency();
    }

    /// As [`Self::watch_ask`], for a tell that waits for room. Ready if it has closed a cycle.
    pub(super) fn watch_tell(&mut self) -> Poll<Result<(), Fault>> {
        let Stage::InLine(ticket) = &self.stage else { return Poll::Pending };
        match self.waiting.watch(|| ticket.awaited()) {
            Some(fault) => Poll::Ready(if self.withdraw() { Err(fault) } else { Ok(()) }),
            None => Poll::Pending,
        }
    }

    /// Keeps an outcome for the next poll, which a spent budget may call for.
    pub(super) fn settle(&mut self, outcome: Result<(), Fault>) -> Result<(), Fault> {
        outcome.inspect_err(|fault| self.stage = Stage::Refused(fault.clone()))
    }

    /// The message, if the call is unsent and meant for `me`.
    pub(super) fn take_message_for(&mut self, me: &ActorRef<A>) -> Option<A::Message> {
        match (self.actor == *me).then(|| std::mem::replace(&mut self.stage, Stage::Accepted))? {
            Stage::Unsent(message) => Some(message),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        self.limit.or(|| self.actor.route().timeout())
    }

    /// Starts the deadline at the first wait, so a call that never waits reads no clock.
    #[inline]
    pub(super) fn poll_deadline(&mut self, waker: &Waker) -> Poll<Fault> {
        let route = self.actor.route();
        if let Some(deadline) = &mut self.deadline {
            return deadline.poll(waker, route.runtime()).map(|kind| self.give_up(kind));
        }
        self.deadline =
            self.timeout().and_then(|it| Deadline::start(it, waker, || route.runtime()));
        Poll::Pending
    }

    /// Stops waiting. The fault says whether the message got in first.
    #[cold]
    pub(super) fn give_up(&mut self, kind: ErrorKind) -> Fault {
        let timeout = self.timeout().unwrap_or(Duration::MAX);
        let (fault, cause) = match self.withdraw() {
            true => (Fault::not_run(kind), format!("the mailbox had no room for {timeout:?}")),
            false => (Fault::maybe_run(kind), format!("no reply within {timeout:?}")),
        };
        match kind {
            ErrorKind::Timeout => fault.because(cause),
            _ => fault.because(StopReason::RuntimeShutdown.to_string()),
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
