//! Handles narrowed to one handler, with the actor's type erased.

mod identity;
mod mock;
mod target;

use std::{
    marker::PhantomPinned,
    ops::Deref,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::FutureExt;

pub use self::{
    identity::{WeakAsk, WeakTell},
    mock::{AskMock, TellMock},
};
use self::{
    mock::{Mock, MockTell},
    target::{Closure, Target},
};
use super::{Call, tell::TellCall};
use crate::{Actor, ActorRef, AskError, ErrorKind, TellError, config::CallTimeout};

/// Asks one handler of some actor, taking a `T` and giving an `R`.
///
/// Code that holds one need not know the actor's type, so a test can give it a mock.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Gateway;
///
/// #[handlers]
/// impl Gateway {
///     fn charge(&mut self, cents: u64) -> bool { cents < 500 }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let gateway = Gateway.spawn();
/// let real: Ask<u64, bool> = Ask::to(&gateway, |gateway, cents| gateway.charge(cents));
/// assert!(real.call(100).await?);
///
/// let down: Ask<u64, bool> =
///     Ask::from_fn(|_| async { Err(AskError::new(ErrorKind::Timeout, true)) });
/// assert!(down.call(100).await.unwrap_err().may_have_run());
/// # Ok(()) }
/// ```
pub struct Ask<T, R>(Arc<dyn Target<T, ErasedCall<R, AskError>>>);

impl<T, R: Send + 'static> Ask<T, R> {
    /// Wraps one handler of `actor`. `prepare` turns the argument into a call on the actor's handle.
    pub fn to<A: Actor>(
        actor: &impl Deref<Target = ActorRef<A>>,
        prepare: impl Fn(&A::Handle, T) -> Call<A, R> + Send + Sync + 'static,
    ) -> Self {
        Self(target::actor(actor, move |actor, input| ErasedCall::new(prepare(actor, input))))
    }

    /// Wraps a closure that may pick another actor for each call. For one actor, use [`to`](Self::to).
    pub fn new<A: Actor>(prepare: impl Fn(T) -> Call<A, R> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Closure::new(move |input| ErasedCall::new(prepare(input)))))
    }

    /// A mock. `answer` returns a `Result<R, AskError>` or a future of one, and has the default
    /// deadline of 30 s.
    pub fn from_fn<O: AskMock<R, M>, M>(answer: impl Fn(T) -> O + Send + Sync + 'static) -> Self
    where
        T: Send + 'static,
    {
        let answer = Arc::new(move |input| answer(input).into_reply().boxed());
        Self(Arc::new(Closure::mock(move |input| {
            let answer = Arc::clone(&answer);
            let answered = async move { answer(input).await };
            Mock::erased(answered, || AskError::new(ErrorKind::Timeout, true))
        })))
    }
}

impl<T, R> Ask<T, R> {
    /// Prepares an ask, which behaves as a [`Call`] does.
    pub fn call(&self, input: T) -> ErasedCall<R, AskError> {
        self.0.prepare(input)
    }
}

/// Tells one handler of some actor a `T`.
///
/// ```
/// use actors_core::prelude::*;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), TellError> {
/// let (record, recorded) = std::sync::mpsc::channel();
/// let audit: Tell<&str> = Tell::from_fn(move |line| record.send(line).unwrap());
/// audit.send("sold").await?;
/// assert_eq!(recorded.try_recv(), Ok("sold"));
/// # Ok(()) }
/// ```
pub struct Tell<T>(Arc<dyn Target<T, Box<dyn Telling>>>);

impl<T> Tell<T> {
    /// Wraps one handler of `actor`. `prepare` turns the argument into a call on the actor's handle.
    pub fn to<A: Actor, R: Send + 'static>(
        actor: &impl Deref<Target = ActorRef<A>>,
        prepare: impl Fn(&A::Handle, T) -> Call<A, R> + Send + Sync + 'static,
    ) -> Self {
        Self(target::actor(actor, move |actor, input| telling(prepare(actor, input))))
    }

    /// Wraps a closure that may pick another actor for each call. For one actor, use [`to`](Self::to).
    pub fn new<A: Actor, R: Send + 'static>(
        prepare: impl Fn(T) -> Call<A, R> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Closure::new(move |input| telling(prepare(input)))))
    }

    /// A mock. `accept` returns `()`, a `Result<(), TellError>` or a future of the latter.
    pub fn from_fn<O: TellMock<M>, M>(accept: impl Fn(T) -> O + Send + Sync + 'static) -> Self
    where
        T: Send + 'static,
    {
        let accept = Arc::new(move |input| accept(input).into_acceptance().boxed());
        Self(Arc::new(Closure::mock(move |input| {
            let accept = Arc::clone(&accept);
            telling(MockTell(async move { accept(input).await }))
        })))
    }

    /// Prepares a tell, which behaves as a [`TellCall`] does.
    pub fn send(&self, input: T) -> ErasedCall<(), TellError> {
        self.0.prepare(input).tell()
    }

    /// Tells without waiting.
    ///
    /// # Errors
    ///
    /// As for [`Call::try_tell`]. A mock whose future is not ready at once is `Full`.
    pub fn try_send(&self, input: T) -> Result<(), TellError> {
        self.0.prepare(input).try_tell()
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Ask::call`] and [`Tell::send`]. Its errors, panics and cancel safety are those of
    /// a [`Call`] and of a [`TellCall`].
    #[must_use = "a call sends nothing until it is awaited"]
    pub struct ErasedCall<R, E> {
        call: Pin<Box<dyn Limited<Output = Result<R, E>>>>,
        #[pin]
        pinned: PhantomPinned,
    }
}

impl<R, E> ErasedCall<R, E> {
    fn new(call: impl Limited<Output = Result<R, E>> + 'static) -> Self {
        Self { call: Box::pin(call), pinned: PhantomPinned }
    }

    /// Limits all waiting, as [`Call::timeout`] does.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.call.as_mut().set_limit(CallTimeout::After(timeout));
        self
    }

    /// Waits as long as it takes.
    pub fn no_timeout(mut self) -> Self {
        self.call.as_mut().set_limit(CallTimeout::Never);
        self
    }
}

impl<R, E> Future for ErasedCall<R, E> {
    type Output = Result<R, E>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().call.as_mut().poll(task)
    }
}

crate::__opaque_debug!(ErasedCall<R, E>);

/// A call whose timeout can be set before its first poll.
trait Limited: Future + Send {
    fn set_limit(self: Pin<&mut Self>, limit: CallTimeout);
}

impl<A: Actor, R: Send + 'static> Limited for Call<A, R> {
    fn set_limit(self: Pin<&mut Self>, limit: CallTimeout) {
        self.project().ask.delivery.limit = limit;
    }
}

impl<A: Actor> Limited for TellCall<A> {
    fn set_limit(self: Pin<&mut Self>, limit: CallTimeout) {
        TellCall::set_limit(self, limit);
    }
}

/// A prepared call that can be told in either way.
trait Telling {
    fn tell(self: Box<Self>) -> ErasedCall<(), TellError>;
    fn try_tell(self: Box<Self>) -> Result<(), TellError>;
}

fn telling(call: impl Telling + 'static) -> Box<dyn Telling> {
    Box::new(call)
}

impl<A: Actor, R: Send + 'static> Telling for Call<A, R> {
    fn tell(self: Box<Self>) -> ErasedCall<(), TellError> {
        ErasedCall::new(Call::tell(*self))
    }

    fn try_tell(self: Box<Self>) -> Result<(), TellError> {
        Call::try_tell(*self)
    }
}
