//! A message as it lies in a mailbox.

use std::fmt;

use crate::{
    Actor,
    cell::{ActorCell, reply_channel::ReplyTo},
    config::Handler,
    error::{CallError, discard},
};

/// A message and where its answer goes.
pub struct Envelope<A: Actor> {
    /// The handler's arguments.
    pub message: A::Message,
    /// The asker, if there is one.
    pub reply: ReplyTo,
}

impl<A: Actor> Envelope<A> {
    /// The handler that it is for.
    #[inline]
    pub fn handler(&self) -> &'static Handler {
        &A::HANDLERS[A::handler_index(&self.message)]
    }

    /// Ends an accepted message that will not be handled.
    #[cold]
    pub(crate) fn into_dead_letter(self, cell: &ActorCell, error: CallError) {
        cell.count_dead_letter(self.handler().name, &self.reply, error.kind());
        discard(self.message);
        self.reply.fail(error);
    }
}

impl<A: Actor> fmt::Debug for Envelope<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Envelope").field(&self.handler().name).field(&self.reply).finish()
    }
}
