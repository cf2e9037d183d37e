//! Why a silo did not start, or did not end cleanly.

use std::{error::Error, fmt, sync::Arc};

use actors_core::__private::host::BoxError;

/// A silo did not start, or lost something in its shutdown. Its text names the cause.
#[derive(Clone)]
pub struct SiloError(Arc<dyn Error + Send + Sync>);

impl SiloError {
    pub(crate) fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into().into())
    }
}

impl From<crate::StoreError> for SiloError {
    fn from(error: crate::StoreError) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for SiloError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for SiloError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SiloError({self})")
    }
}

impl Error for SiloError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
