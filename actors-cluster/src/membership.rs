//! Where a cluster agrees on its members, for those who write a backend.
//!
//! A backend keeps, for each cluster name, one opaque *view* and a *heartbeat* for each member.
//! [`conformance`] checks an implementation.

pub mod conformance;
mod error;
#[cfg(feature = "etcd-no-provider")]
pub(crate) mod etcd;
pub(crate) mod memory;
#[cfg(any(feature = "etcd-no-provider", feature = "postgres-no-provider"))]
mod on_control_thread;
#[cfg(feature = "postgres-no-provider")]
pub(crate) mod postgres;
mod records;

use async_trait::async_trait;

#[cfg(feature = "etcd-no-provider")]
pub use self::etcd::builder::EtcdBuilder;
pub use self::{
    error::MembershipError,
    records::{Change, Snapshot},
};

/// A linearizable store with conditional writes. Implement it with `#[async_trait]`.
///
/// Each method is one atomic step. After an `Err`, or if the future is dropped, a write may or may
/// not have been made. Tags and beats are arbitrary numbers, negative ones too. Store them exactly
/// as given, and compare tags only for equality.
///
/// The methods are called on a thread that runs no user code. An implementation should not rely on
/// tasks of the program's own runtime, or a blocked handler could starve the heartbeat.
#[async_trait]
pub trait Membership: Send + Sync + 'static {
    /// The view and every heartbeat, as they are now.
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError>;

    /// Sets `member`'s heartbeat to `beat` if the view's tag is `tag`, and says whether it did.
    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError>;

    /// Replaces the view if the change's conditions hold, and says whether it did.
    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError>;
}
