//! What keeps a call from being over as soon as it is sent.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use futures::future::BoxFuture;

use crate::{
    answer::Answer,
    deadlock::Awaited,
    error::Fault,
    mailbox::{Number, Standing},
    sync::Mutex,
    ticket::Ticket,
    vitals::Vitals,
};

/// Why a message did not go straight into a mailbox. Dropping it takes a waiting message back.
pub struct Setback(Hindrance);

enum Hindrance {
    Refused(Fault),
    InLine(Arc<Vitals>, Number),
    /// The message is in, but its sender is to slow down.
    Paced(Mutex<BoxFuture<'static, ()>>),
    /// It is on its way to another process. A tell learns here that it was queued.
    Away(Ticket, Option<Answer<()>>),
    Admitted,
}

impl From<Fault> for Box<Setback> {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self::new(Setback(Hindrance::Refused(fault)))
    }
}

impl Setback {
    /// Makes the sender of an accepted message wait for `pace`, at most until its deadline.
    pub fn paced(pace: BoxFuture<'static, ()>) -> Box<Self> {
        Box::new(Self(Hindrance::Paced(Mutex::new(pace))))
    }

    /// For a message that is handed on, under `ticket`. An ask learns its fate from its answer.
    pub fn away(ticket: Ticket, queued: Option<Answer<()>>) -> Box<Self> {
        Box::new(Self(Hindrance::Away(ticket, queued)))
    }

    pub(crate) fn in_line(actor: Arc<Vitals>, number: Number) -> Box<Self> {
        Box::new(Self(Hindrance::InLine(actor, number)))
    }

    pub(crate) fn is_away(&self) -> bool {
        matches!(self.0, Hindrance::Away(..))
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.0, Hindrance::Refused(_))
    }

    /// Whether the mailbox has accepted or refused the message.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<(), Fault>> {
        match &mut self.0 {
            Hindrance::Away(_, None) => return Poll::Pending,
            Hindrance::Away(_, Some(queued)) => {
                let queued = ready!(queued.poll(waker));
                self.0 = queued.clone().map_or_else(Hindrance::Refused, |()| Hindrance::Admitted);
                return Poll::Ready(queued);
            }
            Hindrance::Refused(fault) => return Poll::Ready(Err(fault.clone())),
            Hindrance::InLine(actor, number) => match actor.door().standing(*number, Some(waker)) {
                Standing::Waiting => return Poll::Pending,
                Standing::Closed => return Poll::Ready(Err(actor.refusal())),
                Standing::Admitted => self.0 = Hindrance::Admitted,
            },
            Hindrance::Paced(pace) => {
                ready!(pace.lock().as_mut().poll(&mut Context::from_waker(waker)));
                self.0 = Hindrance::Admitted;
            }
            Hindrance::Admitted => {}
        }
        Poll::Ready(Ok(()))
    }

    pub(crate) fn number(&self) -> Option<Number> {
        let Hindrance::InLine(_, number) = &self.0 else { return None };
        Some(*number)
    }

    /// Hands out the room that the actor is saving up for a batch.
    pub(crate) fn claim_free_room(&self) {
        if let Hindrance::InLine(actor, _) = &self.0 {
            actor.door().admit();
        }
    }

    pub(crate) fn awaited(&self) -> Option<(Arc<Vitals>, Awaited)> {
        let Hindrance::InLine(actor, number) = &self.0 else { return None };
        Some((Arc::clone(actor), Awaited::Room(*number)))
    }

    /// False if the message was admitted first.
    pub fn withdraw(&mut self) -> bool {
        match std::mem::replace(&mut self.0, Hindrance::Admitted) {
            Hindrance::Refused(_) => true,
            Hindrance::InLine(actor, number) => actor.door().leave_line(number),
            Hindrance::Away(ticket, _) => ticket.withdraw(),
            Hindrance::Paced(_) | Hindrance::Admitted => false,
        }
    }
}

impl fmt::Debug for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setback").finish_non_exhaustive()
    }
}

impl Drop for Setback {
    fn drop(&mut self) {
        self.withdraw();
    }
}
