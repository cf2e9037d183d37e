//! A message as it lies in a mailbox.

use std::fmt;

use super::{handlers::Handlers, header::Header};
use crate::{
    cell::{ActorCell, reply_channel::ReplyTo},
    config::Handler,
    error::{CallError, discard},
};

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

    /// Ends an accepted message that will not be handled.
    #[cold]
    pub(crate) fn into_dead_letter(self, cell: &ActorCell, error: CallError) {
        let (handler, reply) = (self.handler().name, self.header.into_reply());
        cell.count_dead_letter(handler, &reply, error.kind());
        discard(self.message);
        reply.fail(error);
    }
}

impl<A: Handlers> fmt::Debug for Envelope<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Envelope").field(&self.handler().name).field(&self.header).finish()
    }
}
