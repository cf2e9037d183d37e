//! Giving up every grain that is under a lease, for a silo that leaves its cluster and may return.
//!
//! Each grain runs the mail that it has, and passivates. Later mail follows it to another silo, or waits
//! for this one's return. As in a shutdown, open replies are waited for until half of the time is up.

use std::time::Duration;

use actors_core::__private::host::CellRef;
use tokio::time::{sleep, timeout};

use super::weak::WeakSilo;
use crate::runtime::Phase;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl WeakSilo {
    /// Resolves once the grains have gone. The caller limits it to `shutdown_timeout`.
    pub async fn step_down(&self) {
        self.announce(Some(Phase::Passivating));
        if timeout(self.shutdown_timeout / 2, self.emptied()).await.is_err() {
            self.announce(Some(Phase::Forcing));
            self.emptied().await;
        }
    }

    /// Lets grains stay here again.
    pub fn end_step_down(&self) {
        self.announce(None);
    }

    /// Whether it is between [`Self::step_down`] and [`Self::end_step_down`].
    pub fn has_stepped_down(&self) -> bool {
        self.silo.upgrade().is_some_and(|silo| silo.step_down_has_reached(Phase::Passivating))
    }

    /// How many of its grains are under a lease.
    pub fn leased(&self) -> usize {
        self.catalog
            .upgrade()
            .map_or(0, |catalog| catalog.iter().map(|grain_type| grain_type.leased()).sum())
    }

    fn announce(&self, phase: Option<Phase>) {
        if let Some((silo, catalog)) = self.silo.upgrade().zip(self.catalog.upgrade()) {
            silo.set_step_down(phase);
            catalog.iter().for_each(|grain_type| grain_type.cells().iter().for_each(CellRef::wake));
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
