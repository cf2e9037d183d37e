//! Why a membership backend did not do what it was asked.

actors_grains::__private::opaque_error! {
    /// A membership backend could not be reached, read or written. Its text names the cause.
    pub struct MembershipError;
    /// Wraps a driver's error, or a message.
    pub fn new;
}
