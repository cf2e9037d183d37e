//! How a group refers to a member without keeping it alive.
//!
//! An actor whose last handle is gone still handles its queue and runs its stop hook. The group has to wait
//! for that, and may have to kill it, so it keeps the actor's cell.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::child::AnyActor;
use crate::{Actor, ActorId, ActorRef, WeakHandle, cell::ActorCell, error::Label};

pub(super) struct Member<A> {
    pub(super) handle: WeakHandle<A>,
    cell: Arc<ActorCell>,
    workers: Vec<Arc<ActorCell>>,
}

impl<A: Actor> Member<A> {
    pub(super) fn new(actor: &ActorRef<A>) -> Self {
        Self {
            handle: actor.downgrade(),
            cell: actor.lasting_cell().expect("a group refuses grains"),
            workers: actor.route().workers(),
        }
    }

    fn cells(&self) -> impl Iterator<Item = &Arc<ActorCell>> {
        self.workers.iter().chain([&self.cell])
    }

    fn ended(&self) -> BoxFuture<'static, ()> {
        Arc::clone(&self.cell).wait_for_stop().boxed()
    }
}

impl<A: Actor> AnyActor for Member<A> {
    fn identity(&self) -> (ActorId, Label) {
        (self.cell.id(), self.cell.label())
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
        Some(Arc::clone(&self.cell))
    }

    fn dead_letters(&self) -> u64 {
        self.cells().map(|cell| cell.stats().dead_letters()).sum()
    }

    /// Without a handle it is stopping already.
    fn stop(&self) -> BoxFuture<'static, ()> {
        self.handle.upgrade_ref().map_or_else(|| self.ended(), |actor| actor.route().stop())
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        if let Some(actor) = self.handle.upgrade_ref() {
            return actor.route().kill();
        }
        for cell in self.cells() {
            cell.signal_kill();
        }
        self.ended()
    }
}
