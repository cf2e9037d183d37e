//! What a handler can do with its own actor.

use std::{error::Error, marker::PhantomData, sync::Arc};

use super::{Actor, spawn::actor_type};
use crate::{
    ActorId, ActorRef, Context, Failure, Options, Overflow, StopReason, WeakHandle,
    cell::{ActorCell, ExitRequest},
    dispatch::{CellRoute, Destination, Envelope, OwnMailbox},
    mailbox::Mailbox,
};

impl<A: Actor> Context<A> {
    /// A context without an actor, for calling handlers on the bare struct in a unit test. It needs
    /// no runtime, and calls on its [`handle`](Self::handle) fail with `Stopped`.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Door { is_open: bool }
    /// # #[handlers] impl Door { fn close(&mut self, cx: &Context<Self>) { self.is_open = false; cx.stop() } }
    /// let mut door = Door { is_open: true };
    /// door.close(&Context::detached());
    /// assert!(!door.is_open);
    /// ```
    pub fn detached() -> Self {
        let mailbox = OwnMailbox::<A>::from(Mailbox::new(None, Overflow::Wait));
        let cell: Arc<ActorCell> =
            Arc::new(ActorCell::new(actor_type::<A>(), &Options::new(), mailbox, None));
        cell.announce_end(StopReason::Normal);
        Self::of_cell(cell)
    }

    /// A strong handle to this actor. Once the mailbox is closed, its calls fail with `Stopped`.
    ///
    /// An actor that stores it in its own state lives until it is stopped.
    pub fn handle(&self) -> A::Handle {
        let closed = || CellRoute(Closed::<A>(Arc::clone(&self.cell), PhantomData));
        self.upgrade().unwrap_or_else(|| ActorRef::new(Arc::new(closed()))).into()
    }

    /// This actor's id.
    pub fn id(&self) -> ActorId {
        self.cell.id()
    }

    /// Closes the mailbox. The actor finishes this turn and what is queued, then stops.
    ///
    /// A pool's worker and a [permanent](crate::Supervised::permanent) child leave the mailbox open
    /// and end after this turn: the worker for good, unless its pool is permanent, and the child to be
    /// restarted. A grain is passivated after this turn, and what is queued activates it again.
    pub fn stop(&self) {
        self.cell.stop_from_inside();
    }

    /// Fails the actor after this turn, as a panic would. The turn's own caller still gets its value.
    pub fn fail(&self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        self.cell.fail_step();
        self.cell.request_exit(ExitRequest::Fail(Failure::error(
            self.cell.current_handler(),
            error.into(),
        )));
    }
}

/// What a handle leads to if it was made after the last one had gone.
struct Closed<A>(Arc<ActorCell>, PhantomData<fn(A)>);

impl<A: Actor> Destination for Closed<A> {
    type Actor = A;

    fn cell(&self) -> &ActorCell {
        &self.0
    }

    fn shared_cell(&self) -> Arc<ActorCell> {
        Arc::clone(&self.0)
    }

    fn mailbox(&self) -> Option<&Mailbox<Envelope<A>>> {
        None
    }
}

impl<A: Actor> WeakHandle<A> {
    /// The typed handle, unless every strong handle has been dropped. For a grain it is always `Some`.
    pub fn upgrade(&self) -> Option<A::Handle> {
        self.upgrade_ref().map(Into::into)
    }
}
