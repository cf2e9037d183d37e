//! The membership backend, where a cluster agrees on its members. This module is for writing your own.
//!
//! For each cluster name, a backend stores:
//!
//! - One *view*: the list of members, as bytes that the backend need not understand.
//! - The view's *tag*: a number that changes with the view. Every write is conditional on it.
//! - A *heartbeat* for each member: a number that the member keeps changing while it is alive.
//!
//! Implement [`Membership`], and test it with [`conformance::check`].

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

/// Stores a cluster's view and heartbeats. Implement it with `#[async_trait]`.
///
/// Each method must be one atomic, linearizable step. After an `Err`, or if the future is dropped, a write
/// may or may not have been made.
///
/// Tags and heartbeats are arbitrary numbers, and may be negative. Store them exactly as given, and compare
/// them only for equality.
///
/// The methods are called on a thread of their own, which runs no handlers. Do not rely on tasks of the
/// program's runtime, or a handler that blocks could hold up the heartbeats.
#[async_trait]
pub trait Membership: Send + Sync + 'static {
    /// Returns the view and every heartbeat, as they are now.
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError>;

    /// Sets `member`'s heartbeat to `beat` if the view's tag is `tag`. Returns whether it did.
    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError>;

    /// Replaces the view if the change's conditions hold. Returns whether it did.
    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError>;
}
