//! Watching actors from outside: deadlocks, blocked threads, snapshots and surveys.

mod deadlock;
pub(crate) mod live_actors;
mod snapshot;
pub(crate) mod survey;
pub(crate) mod watchdog;

pub(crate) use self::deadlock::{WaitGuard, is_callback};
pub use self::snapshot::{ActorSnapshot, Snapshot};
