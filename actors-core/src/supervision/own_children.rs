//! The children that an actor starts with `cx.child`. A hidden supervisor looks after them.

use std::any::Any;

use futures::{FutureExt, future::BoxFuture};

use super::supervisor::Supervisor;
use crate::{Actor, Context, StartError, Supervised, cell::Children};

impl<A: Actor> Context<A> {
    /// Starts a supervised actor that belongs to this one, and waits for its start.
    ///
    /// Children restart one for one, and one that passes its limit fails this actor. They stop, last
    /// first, before this actor's `#[on_stop]`, also when it restarts.
    ///
    /// # Errors
    ///
    /// If the child did not start within its restart limit.
    ///
    /// # Cancel safety
    ///
    /// The child belongs to this actor whether or not the future is awaited.
    pub fn child<B: Actor>(
        &self,
        child: Supervised<B>,
    ) -> impl Future<Output = Result<B::Handle, StartError>> + Send + 'static + use<A, B> {
        let mut children = self.cell.cold().children.lock();
        children.take_if(|children| supervisor(&**children).is_ending());
        let children = children.get_or_insert_with(|| Box::new(Supervisor::of_actor(&self.cell)));
        supervisor(&**children).child(child)
    }
}

impl Children for Supervisor {
    fn stop(&self) -> BoxFuture<'static, ()> {
        Self::stop(self).map(drop).boxed()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        Self::kill(self).map(drop).boxed()
    }
}

fn supervisor(children: &dyn Children) -> &Supervisor {
    (children as &dyn Any).downcast_ref().expect("only a supervisor has children")
}
