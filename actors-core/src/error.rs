//! Why a call failed.

mod failure;
#[cfg(feature = "serde")]
mod serialize;

use std::{
    borrow::Cow,
    error::Error,
    fmt,
    sync::{Arc, OnceLock},
};

pub use self::failure::{Directive, Failure, StartError, StopReason, start_error};
pub(crate) use self::failure::{catch_panic, discard};

/// Any error.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// Stands in the handler's place in the error of a transaction. No method can have this name.
pub const TRANSACTION: &str = "<transaction>";

/// The kind of an [`AskError`] or a [`TellError`].
///
/// ```
/// # use actors_core::prelude::*;
/// # #[derive(Actor)] struct Tally(u32);
/// # #[handlers] impl Tally { fn add(&mut self, n: u32) -> u32 { self.0 += n; self.0 } }
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let tally = Tally(0).spawn();
/// tally.stop().await;
/// let error = tally.add(1).await.unwrap_err();
/// assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Stopped, false));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ErrorKind {
    /// There was no room, and the call would not or could not wait.
    Full,
    /// The overflow policy dropped the message, or the handler dropped its reply.
    Dropped,
    /// The actor has stopped or is stopping.
    Stopped,
    /// The deadline passed.
    Timeout,
    /// The handler panicked.
    Panicked,
    /// The actor never started.
    StartFailed,
    /// The call would have closed a cycle of actors that wait for each other.
    Deadlock,
    /// A blocking call was made from async code.
    WouldBlock,
    /// A grain undid the turn, because a later one failed before the state was committed. Or a transaction
    /// lost a lock.
    Aborted,
    /// A grain's state could not be read or written.
    Storage,
    /// The machine that hosts a grain could not be reached.
    Unreachable,
    /// A message, reply or record could not be encoded or decoded.
    Codec,
    /// The grain's type or handler is not known where it was called. A kind that only a later
    /// release knows is read as this one.
    #[cfg_attr(feature = "serde", serde(other))]
    Unsupported,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "full",
            Self::Dropped => "dropped",
            Self::Stopped => "stopped",
            Self::Timeout => "timed out",
            Self::Panicked => "panicked",
            Self::StartFailed => "failed to start",
            Self::Deadlock => "deadlock",
            Self::WouldBlock => "would block",
            Self::Aborted => "aborted",
            Self::Storage => "storage failed",
            Self::Unreachable => "unreachable",
            Self::Codec => "could not encode or decode",
            Self::Unsupported => "unsupported",
        })
    }
}

/// What went wrong with a call, before the caller adds whom it called.
#[derive(Clone, Debug)]
pub struct CallError {
    kind: ErrorKind,
    may_have_run: bool,
    cause: Option<Arc<dyn Error + Send + Sync>>,
}

impl CallError {
    /// The handler never started and never will.
    pub fn not_run(kind: ErrorKind) -> Self {
        Self { kind, may_have_run: false, cause: None }
    }

    /// The handler started, or may yet.
    pub fn maybe_run(kind: ErrorKind) -> Self {
        Self { kind, may_have_run: true, cause: None }
    }

    /// Adds the cause.
    pub fn because(self, cause: impl Into<BoxError>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the handler started, or may yet.
    pub fn may_have_run(&self) -> bool {
        self.may_have_run
    }

    /// The cause, if one was added.
    pub fn cause(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        self.cause.as_deref()
    }

    /// The same error, for a call whose turn had started.
    pub fn into_maybe_run(self) -> Self {
        Self { may_have_run: true, ..self }
    }

    /// The same error, for something larger that this call was part of, and that has had no effect.
    pub fn into_not_run(self) -> Self {
        Self { may_have_run: false, ..self }
    }

    /// The error of something other than a handler that was asked of an actor.
    pub fn into_error(
        self,
        actor: &'static str,
        name: Option<&str>,
        action: &'static str,
    ) -> AskError {
        let label = Label { actor: actor.into(), name: name.map(Into::into) };
        AskError(FailedCall::new(label, action.into(), self))
    }
}

impl From<AskError> for CallError {
    fn from(error: AskError) -> Self {
        error.0.error
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

/// An actor as errors and logs name it: `Inventory`, or `Inventory "eu"`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    pub(crate) actor: Cow<'static, str>,
    pub(crate) name: Option<Arc<str>>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.actor)?;
        self.name.iter().try_for_each(|name| write!(f, " {name:?}"))
    }
}

#[derive(Clone)]
pub(crate) struct FailedCall {
    pub(crate) label: Label,
    pub(crate) handler: Cow<'static, str>,
    pub(crate) error: CallError,
    quoted: OnceLock<Option<Arc<dyn Error + Send + Sync>>>,
}

impl FailedCall {
    pub(crate) fn new(label: Label, handler: Cow<'static, str>, error: CallError) -> Box<Self> {
        Box::new(Self { label, handler, error, quoted: OnceLock::new() })
    }

    pub(crate) fn unnamed(error: CallError) -> Box<Self> {
        Self::new(Label::default(), "".into(), error)
    }

    /// Our text has the cause's, so the chain of sources must not repeat it. A cause that callers can
    /// downcast stays in the chain, without its message.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let cause = self.error.cause()?;
        let quoted = self.quoted.get_or_init(|| match cause.downcast_ref::<Failure>() {
            Some(failure) => Some(Arc::new(failure.quoted())),
            None => Some(Arc::new(cause.downcast_ref::<StartError>()?.quoted())),
        });
        quoted.as_deref().map_or_else(|| cause.source(), |quoted| Some(quoted))
    }
}

impl fmt::Display for FailedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, handler, error, .. } = self;
        if handler == TRANSACTION {
            let made = if error.may_have_run { "may have been" } else { "was not" };
            let on = if label.actor.is_empty() { "" } else { " on " };
            return write!(f, "transaction{on}{label}: {error} (it {made} committed)");
        }
        if !label.actor.is_empty() {
            write!(f, "call to `{handler}` on {label}: ")?;
        }
        let ran = if error.may_have_run { "may have run" } else { "did not run" };
        write!(f, "{error} (the handler {ran})")
    }
}

macro_rules! call_error {
    ($(#[$docs:meta])* $name:ident) => {
        $(#[$docs])*
        #[derive(Clone)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
        pub struct $name(pub(crate) Box<FailedCall>);

        impl $name {
            /// Makes an error that names no actor, for a mock to return.
            pub fn new(kind: ErrorKind, may_have_run: bool) -> Self {
                Self(FailedCall::unnamed(CallError { kind, may_have_run, cause: None }))
            }

            /// What went wrong.
            pub fn kind(&self) -> ErrorKind {
                self.0.error.kind
            }

            /// False only if the handler never started and never will, so that a retry is safe.
            pub fn may_have_run(&self) -> bool {
                self.0.error.may_have_run
            }

            /// The HTTP status to answer with: 500 for `Panicked`, `Codec`, `WouldBlock` and
            /// `Unsupported`, which a retry is unlikely to cure; otherwise 504 if the handler may have
            /// run, and 503 if a retry is safe.
            pub fn http_status(&self) -> u16 {
                match (self.kind(), self.may_have_run()) {
                    (ErrorKind::Panicked | ErrorKind::Codec, _) => 500,
                    (ErrorKind::WouldBlock | ErrorKind::Unsupported, _) => 500,
                    (_, false) => 503,
                    (_, true) => 504,
                }
            }

            /// The name of the actor's type.
            pub fn actor(&self) -> &str {
                &self.0.label.actor
            }

            /// The name of the handler.
            pub fn handler(&self) -> &str {
                &self.0.handler
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:?}, {self})", stringify!($name), self.kind())
            }
        }

        impl Error for $name {
            fn source(&self) -> Option<&(dyn Error + 'static)> {
                self.0.source()
            }
        }
    };
}

call_error! {
    /// An ask got no value back. A handler's own `Err` is a value, and is not this.
    AskError
}

call_error! {
    /// A tell was not accepted.
    TellError
}

impl From<TellError> for AskError {
    fn from(error: TellError) -> Self {
        Self(error.0)
    }
}
