//! Clusters of real processes, on real etcd and PostgreSQL.
//!
//! No clock can be paused across processes, so these wait for what they expect, with ample limits.

mod crashes;
mod demo;
mod journal;
mod load;
mod outages;
mod probe;
mod resizing;
mod rig;
