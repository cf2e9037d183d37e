//! Why a silo did not start, or did not end cleanly.

crate::__opaque_error! {
    /// A silo could not start, or did not shut down cleanly. Its text names the cause.
    pub struct SiloError;
    pub(crate) fn new;
}

impl From<crate::StoreError> for SiloError {
    fn from(error: crate::StoreError) -> Self {
        Self::new(error)
    }
}
