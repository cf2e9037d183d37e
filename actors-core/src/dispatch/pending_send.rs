//! A send that was refused or is not over yet: it waits for room, is throttled, or is remote.

use std::{
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use futures::future::BoxFuture;

use super::send_claim::SendClaim;
use crate::{
    cell::{ActorCell, reply_channel::ReplyReceiver, waits::Awaited},
    error::CallError,
    mailbox::{WaitStatus, WaiterId},
    sys::sync::Mutex,
};

/// A message that did not go straight into a mailbox. Dropping it takes a waiting message back.
pub struct PendingSend(SendState);

enum SendState {
    Refused(CallError),
    WaitingForRoom(Arc<ActorCell>, WaiterId),
    /// The message is in, but its sender is to slow down.
    Throttled(Mutex<BoxFuture<'static, ()>>),
    /// It is on its way to another process. A tell learns here that it was queued.
    Remote(SendClaim, Option<ReplyReceiver<()>>),
    Admitted,
}

/// `Ok` if a mailbox has accepted the message.
pub type SendResult = Result<(), Box<PendingSend>>;

impl From<CallError> for Box<PendingSend> {
    #[cold]
    fn from(error: CallError) -> Self {
        Self::new(PendingSend(SendState::Refused(error)))
    }
}

impl PendingSend {
    /// Makes the sender of an accepted message wait for `throttle`, at most until its deadline.
    pub fn throttled(throttle: BoxFuture<'static, ()>) -> Box<Self> {
        Box::new(Self(SendState::Throttled(Mutex::new(throttle))))
    }

    /// For a message that is handed on, under `claim`. An ask learns the outcome from its reply.
    pub fn remote(claim: SendClaim, queued: Option<ReplyReceiver<()>>) -> Box<Self> {
        Box::new(Self(SendState::Remote(claim, queued)))
    }

    pub(crate) fn waiting_for_room(actor: Arc<ActorCell>, waiter_id: WaiterId) -> Box<Self> {
        Box::new(Self(SendState::WaitingForRoom(actor, waiter_id)))
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.0, SendState::Remote(..))
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.0, SendState::Refused(_))
    }

    /// Whether the mailbox has accepted or refused the message.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<(), CallError>> {
        match &mut self.0 {
            SendState::Remote(_, None) => return Poll::Pending,
            SendState::Remote(_, Some(queued)) => {
                let queued = ready!(queued.poll(waker));
                self.0 = queued.clone().map_or_else(SendState::Refused, |()| SendState::Admitted);
                return Poll::Ready(queued);
            }
            SendState::Refused(error) => return Poll::Ready(Err(error.clone())),
            SendState::WaitingForRoom(actor, waiter_id) => {
                match actor.mailbox().wait_status(*waiter_id, Some(waker)) {
                    WaitStatus::Waiting => return Poll::Pending,
                    WaitStatus::Closed => return Poll::Ready(Err(actor.closed_error())),
                    WaitStatus::Admitted => self.0 = SendState::Admitted,
                }
            }
            SendState::Throttled(throttle) => {
                ready!(throttle.lock().as_mut().poll(&mut Context::from_waker(waker)));
                self.0 = SendState::Admitted;
            }
            SendState::Admitted => {}
        }
        Poll::Ready(Ok(()))
    }

    pub(crate) fn waiter_id(&self) -> Option<WaiterId> {
        let SendState::WaitingForRoom(_, waiter_id) = &self.0 else { return None };
        Some(*waiter_id)
    }

    /// Hands out the room that the actor is saving up for a batch.
    pub(crate) fn admit_waiters(&self) {
        if let SendState::WaitingForRoom(actor, _) = &self.0 {
            actor.mailbox().admit();
        }
    }

    pub(crate) fn awaited(&self) -> Option<(Arc<ActorCell>, Awaited)> {
        let SendState::WaitingForRoom(actor, waiter_id) = &self.0 else { return None };
        Some((Arc::clone(actor), Awaited::Room(*waiter_id)))
    }

    /// False if the message was admitted first.
    pub fn withdraw(&mut self) -> bool {
        match std::mem::replace(&mut self.0, SendState::Admitted) {
            SendState::Refused(_) => true,
            SendState::WaitingForRoom(actor, waiter_id) => actor.mailbox.withdraw(waiter_id),
            SendState::Remote(claim, _) => claim.withdraw(),
            SendState::Throttled(_) | SendState::Admitted => false,
        }
    }
}

crate::__opaque_debug!(PendingSend);

impl Drop for PendingSend {
    fn drop(&mut self) {
        self.withdraw();
    }
}
