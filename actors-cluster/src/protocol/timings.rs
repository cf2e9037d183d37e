//! How quickly a cluster notices that a silo has gone.

use std::time::Duration;

/// How quickly a cluster notices that a silo has gone.
///
/// Shorter timings recover sooner from a crash. They also suspend grains sooner when the membership
/// backend is slow.
///
/// Give a cluster's clients timings like those of its silos.
///
/// ```
/// use actors_cluster::prelude::*;
/// use std::time::Duration;
///
/// let [heartbeat, permit, eviction] = [1, 4, 5].map(Duration::from_secs);
/// let timings = Timings::new(heartbeat, permit, eviction);
/// let cluster = Cluster::new("shop", MemoryMembership::new()).timings(timings);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timings {
    pub(crate) heartbeat: Duration,
    pub(crate) permit: Duration,
    pub(crate) eviction: Duration,
}

/// A heartbeat of 2 s, a permit of 8 s and eviction after 10 s.
impl Default for Timings {
    fn default() -> Self {
        Self::new(Duration::from_secs(2), Duration::from_secs(8), Duration::from_secs(10))
    }
}

impl Timings {
    /// Creates timings from three durations.
    ///
    /// | Duration | Is | Allowed |
    /// |---|---|---|
    /// | `heartbeat` | how often a silo writes to the membership backend | 10 ms to 1 minute |
    /// | `permit` | how long it may serve after sending a heartbeat that succeeded | at least two heartbeats |
    /// | `eviction` | how long others must see no heartbeat before they remove it | 1.1 permits to 1 hour |
    ///
    /// The margin between `permit` and `eviction` allows for clocks that run at different rates. A silo or
    /// client with timings outside these ranges fails to start.
    pub const fn new(heartbeat: Duration, permit: Duration, eviction: Duration) -> Self {
        Self { heartbeat, permit, eviction }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { heartbeat, permit, eviction } = *self;
        let evictions = permit.saturating_add(permit / 10)..=Duration::from_secs(3600);
        if !(Duration::from_millis(10)..=Duration::from_secs(60)).contains(&heartbeat) {
            Err(format!("the heartbeat must be from 10 ms to 1 minute, not {heartbeat:?}"))
        } else if permit < 2 * heartbeat {
            Err(format!(
                "the permit of {permit:?} must be at least two heartbeats of {heartbeat:?}"
            ))
        } else if !evictions.contains(&eviction) {
            Err(format!(
                "the eviction must be from 1.1 permits of {permit:?} to 1 hour, not {eviction:?}"
            ))
        } else {
            Ok(())
        }
    }
}
