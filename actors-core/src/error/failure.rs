//! How an actor's own code fails, and why an actor ends.

use std::{
    any::Any,
    borrow::Cow,
    error::Error,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use super::{BoxError, Label};
use crate::__log_limited as log_limited;

/// A panic, or an error that no caller took, in a handler or hook.
#[derive(Clone)]
pub struct Failure(Arc<Details>);

struct Details {
    handler: Cow<'static, str>,
    message: String,
    cause: Cause,
}

enum Cause {
    Panic,
    /// A handler's `Err`, kept if it can be shared between threads.
    Value(Option<Box<dyn Any + Send + Sync>>),
    Error(BoxError),
    /// The first failure, and one more while stopping.
    Twice(Failure),
    /// A failure as the source of an error whose text has its message already.
    Quoted(Failure),
}

/// Runs a user's code, and makes a failure of its panic.
#[inline]
pub(crate) fn catch_panic<T>(place: &'static str, code: impl FnOnce() -> T) -> Result<T, Failure> {
    // State that a panic left half changed is used again only if `#[on_error]` asks for that.
    catch_unwind(AssertUnwindSafe(code)).map_err(|payload| Failure::panic(place, payload))
}

/// Drops a user's value where a panic has nobody to go to.
pub(crate) fn discard<T>(value: T) {
    if let Err(failure) = catch_panic("drop", || drop(value)) {
        let (of, failure) = (std::any::type_name::<T>(), failure.message());
        log_limited!(error, "actors_core", of, failure, "a discarded value panicked in its `Drop`");
    }
}

impl Failure {
    fn new(handler: impl Into<Cow<'static, str>>, message: String, cause: Cause) -> Self {
        Self(Arc::new(Details { handler: handler.into(), message, cause }))
    }

    #[cold]
    pub(crate) fn panic(place: impl Into<Cow<'static, str>>, payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("a value that is not text").to_owned();
        discard(payload);
        Self::new(place, message, Cause::Panic)
    }

    pub(crate) fn error(place: impl Into<Cow<'static, str>>, error: BoxError) -> Self {
        let message = catch_panic("Display", || error.to_string());
        Self::new(place, message.unwrap_or_else(|panic| panic.to_string()), Cause::Error(error))
    }

    pub(crate) fn value(
        handler: &'static str,
        message: String,
        value: Option<Box<dyn Any + Send + Sync>>,
    ) -> Self {
        Self::new(handler, message, Cause::Value(value))
    }

    /// This failure, followed by another on the way out.
    pub(crate) fn and_then(self, later: &Self) -> Self {
        let message = format!("{}; then {later}", self.0.message);
        Self::new(self.0.handler.clone(), message, Cause::Twice(self))
    }

    /// The same failure, for a chain of sources. It prints without its message.
    pub(crate) fn quoted(&self) -> Self {
        Self::new(self.0.handler.clone(), self.0.message.clone(), Cause::Quoted(self.clone()))
    }

    /// What lies behind the error that the message was taken from.
    pub(crate) fn unquoted_source(&self) -> Option<&(dyn Error + 'static)> {
        self.unquoted().source()?.source()
    }

    fn unquoted(&self) -> &Self {
        if let Cause::Quoted(whole) = &self.0.cause { whole } else { self }
    }

    /// Where it happened: a handler's name, or `on_start`, `on_stop`, `on_error`, `factory`, `feed`,
    /// `child`, `drop`, `own_thread`, or a silo's `shutdown`.
    pub fn handler(&self) -> &str {
        &self.0.handler
    }

    /// As [`Self::handler`], unless the failure has come from another process.
    pub(crate) fn place(&self) -> &'static str {
        if let Cow::Borrowed(place) = self.0.handler { place } else { "" }
    }

    /// The text of the panic or the error.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Whether it was a panic, or a block under [`OnBlock::Fail`](crate::OnBlock::Fail).
    pub fn is_panic(&self) -> bool {
        match &self.0.cause {
            Cause::Panic => true,
            Cause::Twice(first) | Cause::Quoted(first) => first.is_panic(),
            Cause::Value(_) | Cause::Error(_) => false,
        }
    }

    /// The `Err` value that a handler returned, if it is an `E`. A hook's error is in
    /// [`Error::source`].
    pub fn downcast_ref<E: Send + Sync + 'static>(&self) -> Option<&E> {
        match &self.0.cause {
            Cause::Value(value) => value.as_ref()?.downcast_ref(),
            Cause::Twice(first) | Cause::Quoted(first) => first.downcast_ref(),
            Cause::Panic | Cause::Error(_) => None,
        }
    }
}

impl Drop for Details {
    fn drop(&mut self) {
        discard(std::mem::replace(&mut self.cause, Cause::Panic));
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.is_panic() { "panicked" } else { "failed" };
        write!(f, "`{}` {verb}", self.0.handler)?;
        match self.0.cause {
            Cause::Quoted(_) => Ok(()),
            _ => write!(f, ": {}", self.0.message),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Failure").field(&self.unquoted().to_string()).finish()
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0.cause {
            Cause::Error(error) => Some(&**error),
            Cause::Twice(first) => first.source(),
            Cause::Quoted(whole) => whole.unquoted_source(),
            Cause::Panic | Cause::Value(_) => None,
        }
    }
}

/// What `#[on_error]` wants done about a [`Failure`].
///
/// ```
/// # use actors_core::prelude::*;
/// # #[derive(Actor)] struct Importer;
/// #[handlers]
/// impl Importer {
///     #[on_error]
///     fn failed(&mut self, failure: &Failure) -> Directive {
///         if failure.is_panic() { Directive::Restart } else { Directive::Resume }
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Directive {
    /// Go on to the next message with the state as it is.
    Resume,
    /// Build fresh state and keep the queue. An actor without a factory stops.
    Restart,
    /// Fail what is queued, and stop.
    Stop,
}

/// An actor did not start.
#[derive(Clone, Debug)]
pub struct StartError {
    // Boxed, because each actor's task has room for a `StopReason`.
    pub(crate) label: Box<Label>,
    pub(crate) failure: Failure,
}

impl StartError {
    /// What went wrong. Its [`Error::source`] is the hook's own error.
    pub fn failure(&self) -> &Failure {
        self.failure.unquoted()
    }

    pub(crate) fn quoted(&self) -> Self {
        Self { label: self.label.clone(), failure: self.failure.quoted() }
    }
}

/// The error of a start that failed before `#[on_start]`.
pub fn start_error(actor: &'static str, name: Option<&str>, cause: BoxError) -> StartError {
    let label = Label { actor: actor.into(), name: name.map(Into::into) }.into();
    StartError { label, failure: Failure::error("factory", cause) }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} did not start: {}", self.label, self.failure)
    }
}

impl Error for StartError {
    /// The hook's own error, or the panic.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let is_quoted = matches!(self.failure.0.cause, Cause::Quoted(_));
        self.failure.source().or((!is_quoted).then_some(&self.failure))
    }
}

/// Why an actor, or one incarnation of it, ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StopReason {
    /// It was stopped, or its last handle was dropped.
    Normal,
    /// It was killed.
    Killed,
    /// A turn failed. If stopping then failed too, the message tells both.
    Failed(Failure),
    /// It did not start.
    StartFailed(StartError),
    /// `#[on_stop]` or the state's `Drop` failed during a normal stop.
    StopFailed(Failure),
    /// Its supervisor restarts it because a sibling ended. Only `#[on_stop]` sees this.
    Restarting,
    /// Its runtime shut down.
    RuntimeShutdown,
}

impl StopReason {
    /// Whether it stopped on request, and cleanly.
    pub fn is_normal(&self) -> bool {
        matches!(self, Self::Normal)
    }

    /// The failure behind it, if there was one.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::StopFailed(failure) => Some(failure),
            Self::StartFailed(error) => Some(error.failure()),
            _ => None,
        }
    }

    /// Adds a failure that happened while ending for this reason.
    pub(crate) fn and_then(self, later: Failure) -> Self {
        match self {
            Self::Normal => Self::StopFailed(later),
            Self::Failed(first) => Self::Failed(first.and_then(&later)),
            Self::StopFailed(first) => Self::StopFailed(first.and_then(&later)),
            other => other,
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Normal => f.write_str("stopped normally"),
            Self::Killed => f.write_str("killed"),
            Self::Failed(failure) | Self::StopFailed(failure) => failure.fmt(f),
            Self::StartFailed(error) => error.fmt(f),
            Self::Restarting => f.write_str("restarting with a sibling"),
            Self::RuntimeShutdown => f.write_str("the runtime shut down"),
        }
    }
}
