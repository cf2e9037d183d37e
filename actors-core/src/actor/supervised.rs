//! The description of an actor that has a factory.

use std::{fmt, future::ready, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};

use super::Actor;
use crate::{
    Options,
    config::{Policy, RateLimit, RestartMode},
    error::BoxError,
    sys::sync::Mutex,
};

/// Shared by the workers of a pool.
pub(crate) type Factory<A> = Arc<dyn Fn() -> BoxFuture<'static, Result<A, BoxError>> + Send + Sync>;

/// An actor or pool that is built again when it fails, from [`Actor::supervise`] or [`Actor::pool`].
///
/// Its handles, its id and its queued messages survive a restart, and the message that failed is not
/// tried again. A factory or `#[on_start]` that fails is retried in the same way, the first time too.
///
/// ```
/// use actors_core::prelude::*;
/// use std::time::Duration;
///
/// #[derive(Actor, Default)]
/// struct Counter(u8);
///
/// #[handlers]
/// impl Counter {
///     fn add(&mut self, n: u8) -> u8 {
///         self.0 = self.0.checked_add(n).expect("too many");
///         self.0
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let counter = Counter::supervise(Counter::default)
///     .backoff(Duration::from_millis(1), Duration::from_secs(1))
///     .limit(5, Duration::from_secs(60))
///     .spawn();
/// counter.add(200).await?;
/// assert_eq!(counter.add(200).await.unwrap_err().kind(), ErrorKind::Panicked);
/// assert_eq!(counter.add(1).await?, 1);
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until this is spawned or made a child"]
pub struct Supervised<A> {
    pub(crate) factory: Factory<A>,
    pub(crate) workers: Option<usize>,
    pub(crate) options: Options,
    pub(crate) mode: RestartMode,
    pub(crate) policy: Policy,
    pub(crate) stop_deadline: Option<Duration>,
}

impl<A: Actor> Supervised<A> {
    pub(crate) fn new<O: Built<A, M>, M>(
        factory: impl FnMut() -> O + Send + 'static,
        workers: Option<usize>,
    ) -> Self {
        let factory = Mutex::new(factory);
        Self {
            factory: Arc::new(move || (factory.lock())().into_state()),
            workers,
            options: Options::new(),
            mode: RestartMode::Transient,
            policy: Policy::default(),
            stop_deadline: None,
        }
    }

    /// Waits `shortest` before a restart, and twice as long after each further failure, up to
    /// `longest`. Each delay is moved by up to 20% at random, within those bounds. It starts over
    /// once the actor has run for `longest`. The default is 10 ms to 5 s.
    ///
    /// # Panics
    ///
    /// If `shortest` is longer than `longest`.
    #[track_caller]
    pub fn backoff(mut self, shortest: Duration, longest: Duration) -> Self {
        assert!(shortest <= longest, "a back-off cannot go from {shortest:?} down to {longest:?}");
        (self.policy.shortest, self.policy.longest) = (shortest, longest);
        self
    }

    /// Allows at most `restarts` in any `window`. At the next failure the actor stops, and its
    /// supervisor or parent fails. The default is 5 in 60 s.
    pub fn limit(mut self, restarts: u32, window: Duration) -> Self {
        self.policy.limit = Some(RateLimit::new(restarts, window));
        self
    }

    /// Restarts however often it takes.
    pub fn no_limit(mut self) -> Self {
        self.policy.limit = None;
        self
    }

    /// Restarts it after `cx.stop()` too. A `stop()` or `kill()` on its handle is still final.
    pub fn permanent(self) -> Self {
        Self { mode: RestartMode::Permanent, ..self }
    }

    /// Restarts it only after a failure, its own or a sibling's. This is the default.
    pub fn transient(self) -> Self {
        Self { mode: RestartMode::Transient, ..self }
    }

    /// Never restarts it, and its failure restarts no sibling.
    pub fn temporary(self) -> Self {
        Self { mode: RestartMode::Temporary, ..self }
    }

    /// Says how long its supervisor or parent lets it take to stop before killing it, in place of
    /// [`Supervisor::stop_deadline`](crate::Supervisor::stop_deadline).
    pub fn stop_deadline(self, deadline: Duration) -> Self {
        Self { stop_deadline: Some(deadline), ..self }
    }

    /// Sets the options of the actor, or of the pool's mailbox and each of its workers.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }
}

impl<A> fmt::Debug for Supervised<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Supervised");
        fields.field("workers", &self.workers).field("kind", &self.mode).finish_non_exhaustive()
    }
}

/// What a factory may return. `Marker` tells the forms apart.
#[diagnostic::on_unimplemented(
    message = "a factory of `{A}` cannot return `{Self}`",
    note = "return `{A}`, a `Result<{A}, E>` whose `E` converts into `Box<dyn Error + Send + Sync>`, \
            or a `Send + 'static` future of either"
)]
pub trait Built<A, Marker> {
    /// The one form that the turn loop handles.
    fn into_state(self) -> BoxFuture<'static, Result<A, BoxError>>;
}

impl<A: Actor> Built<A, ()> for A {
    fn into_state(self) -> BoxFuture<'static, Result<A, BoxError>> {
        Box::pin(ready(Ok(self)))
    }
}

impl<A: Actor, E: Into<BoxError>> Built<A, Result<(), ()>> for Result<A, E> {
    fn into_state(self) -> BoxFuture<'static, Result<A, BoxError>> {
        Box::pin(ready(self.map_err(Into::into)))
    }
}

impl<A: Actor, M, F: Future<Output: Built<A, M>> + Send + 'static> Built<A, fn() -> M> for F {
    fn into_state(self) -> BoxFuture<'static, Result<A, BoxError>> {
        Box::pin(self.then(|built| built.into_state()))
    }
}
