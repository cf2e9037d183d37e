//! The errors that several layers give, and the shape of the public error types.

use actors_core::{
    __private::host::{BoxError, CallError},
    ErrorKind,
};

/// Declares a public error type that wraps any cause, can be cloned, and shows the cause's text.
#[doc(hidden)]
#[macro_export]
macro_rules! __opaque_error {
    ($(#[$doc:meta])* pub struct $name:ident; $(#[$new_doc:meta])* $new_visibility:vis fn new;) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name(std::sync::Arc<dyn std::error::Error + Send + Sync>);

        impl $name {
            $(#[$new_doc])*
            $new_visibility fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
                Self(cause.into().into())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl std::error::Error for $name {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                self.0.source()
            }
        }
    };
}

/// Whether another attempt could end differently, without adding to an overload.
pub(crate) fn is_transient(kind: ErrorKind) -> bool {
    use ErrorKind::{Aborted, Stopped, Storage, Unreachable};
    matches!(kind, Aborted | Stopped | Storage | Unreachable)
}

/// A call came to a silo that has shut down, or is doing so.
pub(crate) fn silo_stopped() -> CallError {
    CallError::not_run(ErrorKind::Stopped).because("the silo has shut down")
}

/// A change was on its way to the store when the silo ended.
pub(crate) fn stopped_while_committing() -> CallError {
    CallError::maybe_run(ErrorKind::Stopped).because("the silo shut down before the store answered")
}

/// A call was on a silo when the cluster evicted that silo.
pub(crate) fn evicted() -> CallError {
    CallError::not_run(ErrorKind::Unreachable)
        .because("its silo is no longer a member of the cluster")
}

/// A call that may not follow its grain to another silo came too late.
pub(crate) fn left_this_silo() -> CallError {
    CallError::not_run(ErrorKind::Unreachable).because("the grain has left this silo")
}

/// A turn or a reply outlived its incarnation.
pub(crate) fn activation_ended() -> CallError {
    CallError::maybe_run(ErrorKind::Aborted).because("the grain's activation ended")
}

/// A step of a transaction came to a grain that it has not locked.
pub(crate) fn lock_lost() -> CallError {
    CallError::not_run(ErrorKind::Aborted).because(
        "its lock is gone, because the grain was reloaded or heard nothing of the transaction for 5 s; \
         perhaps the closure or a handler is waiting for something that needs one of the locked grains",
    )
}

/// The store failed in a call that changed nothing, or that was not a handler's.
pub(crate) fn storage_error(cause: impl Into<BoxError>) -> CallError {
    CallError::not_run(ErrorKind::Storage).because(cause)
}

/// A turn or a call needs [`Store::groups`](crate::Store::groups).
pub(crate) fn no_groups() -> CallError {
    unsupported(
        "messages, idempotency keys, tables and transactions need a store; if the silo has one, its `groups()` \
         is `None`: a wrapper must forward that method, and a PostgreSQL role needs the tables for groups",
    )
}

/// Something could not be encoded or decoded, in a call that has not run.
pub(crate) fn codec_error(cause: impl Into<BoxError>) -> CallError {
    CallError::not_run(ErrorKind::Codec).because(cause)
}

pub(crate) fn unsupported(cause: impl Into<BoxError>) -> CallError {
    CallError::not_run(ErrorKind::Unsupported).because(cause)
}
