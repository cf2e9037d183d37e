//! Faults that only the cluster's own tests cause by hand.

use std::time::Duration;

use actors_cluster::MemoryMembership;

use super::Run;
use crate::{history::millis, world::Target};

/// Silences the connections that one silo dials to another, and not those in the other direction.
pub fn block_dials(run: &Run, from: usize, to: usize, time: Duration) {
    run.world_with(from).block(from, Target::Host(to), millis(time));
}

/// The backend itself, which answers at once.
pub fn membership(run: &Run) -> MemoryMembership {
    run.membership.backend.lock().clone()
}

/// As if the backend had been restored from a backup.
pub fn replace_membership(run: &Run, backend: MemoryMembership) {
    *run.membership.backend.lock() = backend;
}
