//! What every typed handle can do, whatever its handlers.

use std::{
    fmt,
    hash::{Hash, Hasher},
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll},
};

use futures::future::BoxFuture;

use super::{handlers::Handlers, route::Route};
use crate::{
    ActorId, StartError, Stats, StopReason,
    cell::{ActorCell, EndHook},
    error::Label,
};

/// A strong reference to an actor. Every typed handle derefs to one.
///
/// Dropping the last one [stops](Self::stop) the actor. If it is still starting and calls are queued,
/// `stop_timeout` does not then cut the start short.
///
/// If a handler has the name of one of these methods, write `ActorRef::stop(&handle)`.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Log;
///
/// #[handlers]
/// impl Log {
///     fn write(&mut self, _line: String) {}
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let log = Log.spawn();
/// log.write("queued before the stop".into()).try_tell().unwrap();
/// log.stop().await;
/// assert!(log.stopped().await.is_normal());
/// assert_eq!(log.stats().unwrap().handled(), 1);
/// # }
/// ```
pub struct ActorRef<A>(Arc<dyn Route<A>>);

/// A handle over a route of another crate's.
#[inline]
pub fn actor_ref<A>(route: Arc<dyn Route<A>>) -> ActorRef<A> {
    ActorRef(route)
}

/// The reverse of [`actor_ref`].
pub fn route_of<A>(actor: &ActorRef<A>) -> &dyn Route<A> {
    actor.route()
}

impl<A> ActorRef<A> {
    pub(crate) fn new(route: Arc<dyn Route<A>>) -> Self {
        Self(route)
    }

    #[inline]
    pub(crate) fn route(&self) -> &dyn Route<A> {
        &*self.0
    }

    /// The cell that every call reaches, for good. A grain has none.
    pub(crate) fn lasting_cell(&self) -> Option<Arc<ActorCell>> {
        self.0.lasting().is_none().then(|| self.0.cell())?
    }

    /// As `ActorCell::on_end`. A grain has no end.
    pub(crate) fn on_end(&self, code: impl FnOnce() + Send + 'static) -> Option<EndHook> {
        self.lasting_cell()?.on_end(code)
    }

    pub(crate) fn label(&self) -> Label {
        Label { actor: self.0.type_name().into(), name: self.0.name() }
    }

    /// The actor's id, which no other actor in this process has or will have. A grain's handle has
    /// one id for life, while `cx.id()` differs for each activation.
    pub fn id(&self) -> ActorId {
        self.0.id()
    }

    /// Resolves once `#[on_start]` has returned. The future does not keep the actor alive.
    ///
    /// # Errors
    ///
    /// If the start failed, or the actor ended before it had started.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does nothing to the actor.
    pub fn started(
        &self,
    ) -> impl Future<Output = Result<(), StartError>> + Send + 'static + use<A> {
        self.0.started()
    }

    /// Closes the mailbox now. The actor handles what is queued, runs `#[on_stop]` and ends.
    ///
    /// Calls that still wait for room fail with `Stopped`. A start that is under way has
    /// [`stop_timeout`](crate::Options::stop_timeout) to finish, or queued calls fail with `StartFailed`.
    ///
    /// # Cancel safety
    ///
    /// The stop goes on if the future is dropped.
    pub fn stop(&self) -> Stopping {
        let wait_for_stop = self.0.stop();
        if let Some(cell) = self.0.cell() {
            cell.note_told_to_stop();
        }
        Stopping(wait_for_stop)
    }

    /// Ends the actor now: the running turn is dropped at its next await, queued calls fail, and
    /// `#[on_stop]` is skipped. Sync and `#[blocking]` code has no await, so it runs to its end.
    ///
    /// # Cancel safety
    ///
    /// The kill goes on if the future is dropped.
    pub fn kill(&self) -> Stopping {
        Stopping(self.0.kill())
    }

    /// Resolves once the actor has ended, its hook has run and its state is dropped. The future does
    /// not keep the actor alive.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does nothing to the actor, and a later one gives the same reason.
    pub fn stopped(&self) -> impl Future<Output = StopReason> + Send + 'static + use<A> {
        self.0.stopped()
    }

    /// A reference that does not keep the actor alive.
    pub fn downgrade(&self) -> WeakHandle<A> {
        WeakHandle(match self.0.lasting() {
            Some(route) => Link::Lasting(route),
            None => Link::Weak(Arc::downgrade(&self.0)),
        })
    }

    /// The actor's counters, without its help, even while it is stuck or after it has ended.
    ///
    /// `None` only where the actor is not in this process's memory.
    pub fn stats(&self) -> Option<Stats> {
        self.0.stats()
    }
}

impl<A> Clone for ActorRef<A> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<A> PartialEq for ActorRef<A> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() && self.0.key() == other.0.key()
    }
}

impl<A> Eq for ActorRef<A> {}

impl<A> Hash for ActorRef<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl<A> fmt::Debug for ActorRef<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label(), self.id())
    }
}

/// A reference that does not keep its actor alive, from [`ActorRef::downgrade`].
///
/// ```
/// # use actors_core::prelude::*;
/// # #[derive(Actor)] struct Tally(u32);
/// # #[handlers] impl Tally { fn add(&mut self, n: u32) -> u32 { self.0 += n; self.0 } }
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let tally = Tally(0).spawn();
/// let weak = tally.downgrade();
/// assert_eq!(weak.upgrade().unwrap().add(1).await?, 1);
/// drop(tally);
/// assert!(weak.upgrade().is_none());
/// # Ok(()) }
/// ```
pub struct WeakHandle<A>(Link<A>);

enum Link<A> {
    Weak(Weak<dyn Route<A>>),
    Lasting(Arc<dyn Route<A>>),
}

impl<A: Handlers> WeakHandle<A> {
    pub(crate) fn upgrade_ref(&self) -> Option<ActorRef<A>> {
        match &self.0 {
            Link::Weak(route) => route.upgrade().map(ActorRef),
            Link::Lasting(route) => Some(ActorRef(Arc::clone(route))),
        }
    }

    pub(crate) fn new(route: Weak<dyn Route<A>>) -> Self {
        Self(Link::Weak(route))
    }
}

impl<A> Clone for WeakHandle<A> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Link::Weak(route) => Link::Weak(route.clone()),
            Link::Lasting(route) => Link::Lasting(Arc::clone(route)),
        })
    }
}

crate::__opaque_debug!(WeakHandle<A>);

/// Resolves once a stopped or killed actor or supervisor has ended, which it does whether or not this
/// is awaited.
///
/// In the actor's own turn it is ready at once, since the actor cannot end before that turn does.
pub struct Stopping<T = ()>(pub(crate) BoxFuture<'static, T>);

impl<T> Future for Stopping<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<T> {
        self.0.as_mut().poll(task)
    }
}

crate::__opaque_debug!(Stopping<T>);
