//! A message as it lies in a mailbox.

use std::fmt;

use super::{handlers::Handlers, header::Header, pending_send::SendResult};
use crate::{
    cell::{ActorCell, reply_channel::ReplyTo},
    config::Handler,
    error::{CallError, discard},
    sys::sync::Mutex,
};

/// Where a message goes that did not run, if its caller wants it back. See `call/refused.rs`.
pub(crate) type ReturnSlot<A> = Mutex<Option<<A as Handlers>::Message>>;

/// A message and where its reply goes.
pub struct Envelope<A: Handlers> {
    /// The handler's arguments.
    pub message: A::Message,
    /// Where the reply goes, and any metadata.
    pub header: Header,
}

impl<A: Handlers> Envelope<A> {
    /// One without metadata.
    #[inline]
    pub fn new(message: A::Message, reply: ReplyTo) -> Self {
        Self { message, header: reply.into() }
    }

    /// The handler that it is for.
    #[inline]
    pub fn handler(&self) -> &'static Handler {
        &A::HANDLERS[A::handler_index(&self.message)]
    }

    /// Gives the message back to a caller that wants it, or else drops it. Call this before the caller
    /// can hear that it did not run.
    pub fn return_message(self) -> Header {
        let slot = self.header.return_slot().and_then(|slot| slot.downcast::<ReturnSlot<A>>().ok());
        match slot {
            Some(slot) => {
                *slot.lock() = Some(self.message);
                discard(slot);
            }
            None => discard(self.message),
        }
        self.header
    }

    /// Ends a message that is not accepted.
    #[cold]
    pub fn refuse(self, error: CallError) -> SendResult {
        self.return_message();
        Err(error.into())
    }

    /// Ends an accepted message that will not be handled.
    #[cold]
    pub(crate) fn into_dead_letter(self, cell: &ActorCell, error: CallError) {
        let (handler, reply) = (self.handler().name, self.return_message().into_reply());
        cell.count_dead_letter(handler, &reply, error.kind());
        reply.fail(error);
    }
}

impl<A: Handlers> fmt::Debug for Envelope<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Envelope").field(&self.handler().name).field(&self.header).finish()
    }
}
