//! An actor's cell as seen by those who send and read its messages.

use std::sync::Weak;

use super::{envelope::Envelope, handlers::Handlers, local::LocalRoute};
use crate::{
    cell::{ActorCell, CellMailbox},
    mailbox::{Inbox, Mailbox, MailboxControl, MailboxOwner, WaiterId},
};

/// It coerces to `ActorCell`.
pub(crate) type TypedCell<A> = ActorCell<OwnMailbox<A>>;
pub(crate) type ActorInbox<A> = Inbox<TypedCell<A>>;

/// The last field of the cell of an actor or a pool.
#[repr(C)]
pub(crate) struct OwnMailbox<A: Handlers> {
    /// What `cx.handle()` gives, if the context has nothing of its own.
    pub(crate) route: Weak<LocalRoute<A>>,
    pub(crate) mailbox: Mailbox<Envelope<A>>,
}

impl<A: Handlers> From<Mailbox<Envelope<A>>> for OwnMailbox<A> {
    #[inline]
    fn from(mailbox: Mailbox<Envelope<A>>) -> Self {
        Self { route: Weak::new(), mailbox }
    }
}

impl<A: Handlers> CellMailbox for OwnMailbox<A> {
    #[inline]
    fn control(&self) -> &dyn MailboxControl {
        &self.mailbox
    }

    fn withdraw(&self, waiter_id: WaiterId) -> bool {
        self.mailbox.cancel_wait(waiter_id).map(Envelope::return_message).is_some()
    }
}

impl<A: Handlers> MailboxOwner for TypedCell<A> {
    type Item = Envelope<A>;

    #[inline]
    fn own_mailbox(&self) -> &Mailbox<Envelope<A>> {
        &self.mailbox.mailbox
    }
}
