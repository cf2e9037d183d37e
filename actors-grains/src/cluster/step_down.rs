//! Giving up every grain that is under a lease, for a silo that leaves its cluster and may return.
//!
//! Each grain runs the mail that it has, and passivates. Later mail follows it to another silo, or waits
//! for this one's return. As in a shutdown, open replies are waited for until half of the time is up.

use std::time::Duration;

use actors_core::__private::host::CellRef;
use tokio::time::{sleep, timeout};

use super::{RemoteRequest, WeakSilo};
use crate::site::{Phase, Site};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A turn or a stop hook here may be waiting for a grain that no other silo can take.
pub(super) fn may_activate(site: &Site, request: &RemoteRequest<'_>) -> bool {
    !site.step_down_has_reached(Phase::Closing)
        || (request.is_own && request.from_a_turn && !site.step_down_has_reached(Phase::Hurrying))
}

impl WeakSilo {
    /// Resolves once the grains have gone. The caller limits it to `shutdown_timeout`.
    pub async fn step_down(&self) {
        self.announce(Some(Phase::Closing));
        if timeout(self.shutdown_timeout / 2, self.emptied()).await.is_err() {
            self.announce(Some(Phase::Hurrying));
            self.emptied().await;
        }
    }

    /// Lets grains stay here again.
    pub fn end_step_down(&self) {
        self.announce(None);
    }

    /// Whether it is between [`Self::step_down`] and [`Self::end_step_down`].
    pub fn has_stepped_down(&self) -> bool {
        self.site.upgrade().is_some_and(|site| site.step_down_has_reached(Phase::Closing))
    }

    /// How many of its grains are under a lease.
    pub fn leased(&self) -> usize {
        self.kinds.upgrade().map_or(0, |kinds| kinds.iter().map(|kind| kind.leased()).sum())
    }

    fn announce(&self, phase: Option<Phase>) {
        if let Some((site, kinds)) = self.site.upgrade().zip(self.kinds.upgrade()) {
            site.set_step_down(phase);
            kinds.iter().for_each(|kind| kind.pulses().iter().for_each(CellRef::wake));
        }
    }

    /// It looks twice, since a grain sends its mail on, perhaps to another here, just after it has gone.
    async fn emptied(&self) {
        let mut empty_polls = 0;
        while empty_polls < 2 {
            sleep(POLL_INTERVAL).await;
            empty_polls = if self.leased() == 0 { empty_polls + 1 } else { 0 };
        }
    }
}
