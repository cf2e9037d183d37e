//! Why a membership backend did not do what it was asked.

use std::{error::Error, fmt, sync::Arc};

/// A membership backend could not be reached, read or written. Its text names the cause.
#[derive(Clone)]
pub struct MembershipError(Arc<dyn Error + Send + Sync>);

impl MembershipError {
    /// Wraps a driver's error, or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into().into())
    }
}

impl fmt::Display for MembershipError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for MembershipError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MembershipError({self})")
    }
}

impl Error for MembershipError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
