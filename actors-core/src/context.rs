//! What a handler can do with its own actor.

use std::{error::Error, fmt, sync::Arc};

use crate::{
    Actor, ActorId, ActorRef, Failure, Options, Overflow, StartError, StopReason, Supervised,
    Supervisor, WeakHandle,
    mailbox::Mailbox,
    route::Local,
    vitals::{ActorCell, ExitRequest, Flags},
};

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
    me: WeakHandle<A>,
}

impl<A: Actor> Context<A> {
    pub(crate) fn new(cell: Arc<ActorCell>, me: WeakHandle<A>) -> Self {
        Self { cell, me }
    }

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
        let (mailbox, _) = Mailbox::<()>::new(None, Overflow::Wait);
        let cell = ActorCell::new::<A>(&Options::new(), mailbox, None);
        cell.announce_end(StopReason::Normal);
        Self::new(cell, WeakHandle::dangling())
    }

    /// A strong handle to this actor. Once the mailbox is closed, its calls fail with `Stopped`.
    ///
    /// An actor that stores it in its own state lives until it is stopped.
    pub fn handle(&self) -> A::Handle {
        self.me.upgrade().unwrap_or_else(|| {
            let closed = Local::<A> { mailbox: None, cell: Arc::clone(&self.cell) };
            ActorRef::new(Arc::new(closed)).into()
        })
    }

    /// This actor's id.
    pub fn id(&self) -> ActorId {
        self.cell.id()
    }

    /// Closes the mailbox. The actor finishes this turn and what is queued, then stops.
    ///
    /// A pool's worker and a [permanent](crate::Supervised::permanent) child leave the mailbox open
    /// and end after this turn: the worker for good, the child to be restarted. A grain is passivated
    /// after this turn, and what is queued activates it again.
    pub fn stop(&self) {
        if let Some(host) = self.cell.host() {
            return host.request_stop();
        }
        match self.cell.flags().has(Flags::LEAVES_MAILBOX_OPEN) {
            true => self.cell.request_exit(ExitRequest::Stop),
            false => self.cell.stop(),
        }
    }

    /// Fails the actor after this turn, as a panic would. The turn's own caller still gets its value.
    pub fn fail(&self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        self.cell.fail_step();
        self.cell.request_exit(ExitRequest::Fail(Failure::error(
            self.cell.current_handler(),
            error.into(),
        )));
    }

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
        children.take_if(|children| children.is_ending());
        children.get_or_insert_with(|| Supervisor::of_actor(&self.cell)).child(child)
    }

    /// The same context, for code that runs off the actor's task.
    pub(crate) fn share(&self) -> Self {
        Self::new(Arc::clone(&self.cell), self.me.clone())
    }
}

impl<A> fmt::Debug for Context<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.cell).finish()
    }
}
