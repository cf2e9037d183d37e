//! The `cx` argument of handlers. Its public methods are in `actor/context.rs`.

use std::{any::Any, fmt, sync::Arc};

use super::{
    handle::{ActorRef, WeakHandle},
    handlers::Handlers,
    typed_cell::OwnMailbox,
};
use crate::cell::{ActorCell, ActorHost};

/// The running actor, for handlers and hooks that take `cx: &Context<Self>`.
///
/// It does not keep the actor alive.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Fuse(u8);
///
/// #[handlers]
/// impl Fuse {
///     fn burn(&mut self, cx: &Context<Self>) {
///         self.0 -= 1;
///         match self.0 {
///             0 => cx.stop(),
///             _ => cx.handle().burn().try_tell().unwrap(),
///         }
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let fuse = Fuse(3).spawn();
/// fuse.burn().try_tell().unwrap();
/// fuse.stopped().await;
/// assert_eq!(fuse.stats().unwrap().handled(), 3);
/// # }
/// ```
pub struct Context<A> {
    pub(crate) cell: Arc<ActorCell>,
    /// `None` if the cell has the route.
    me: Option<WeakHandle<A>>,
}

impl<A> Context<A> {
    pub(crate) fn new(cell: Arc<ActorCell>, me: WeakHandle<A>) -> Self {
        Self { cell, me: Some(me) }
    }

    /// For a cell that has the route of its handles.
    #[inline]
    pub(crate) fn of_cell(cell: Arc<ActorCell>) -> Self {
        Self { cell, me: None }
    }

    /// `None` once every strong handle has been dropped.
    pub(crate) fn upgrade(&self) -> Option<ActorRef<A>>
    where
        A: Handlers,
    {
        if let Some(me) = &self.me {
            return me.upgrade_ref();
        }
        let own = (&self.cell.mailbox as &dyn Any).downcast_ref::<OwnMailbox<A>>()?;
        Some(ActorRef::new(own.route.upgrade()?))
    }

    /// The same context, for code that runs off the actor's task.
    pub(crate) fn share(&self) -> Self {
        Self { cell: Arc::clone(&self.cell), me: self.me.clone() }
    }
}

impl<A> fmt::Debug for Context<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.cell).finish()
    }
}

/// The host of the actor that `cx` belongs to, if it has one.
pub fn host_of<A>(cx: &Context<A>) -> Option<&dyn ActorHost> {
    cx.cell.host()
}
