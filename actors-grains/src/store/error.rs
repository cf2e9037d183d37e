//! Why a store did not do what it was asked.

crate::__opaque_error! {
    /// A store could not be opened, read or written. Its text names the cause.
    pub struct StoreError;
    /// Wraps a driver's error, or a message.
    pub fn new;
}
