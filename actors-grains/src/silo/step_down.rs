//! A step down: a silo leaves its cluster for a while, and gives up every grain that is under a lease.
//!
//! Each grain handles the messages that it has, and passivates. Later messages follow it to another
//! silo, or wait for this one's return. As in a shutdown, open replies are waited for until half of the
//! time is up.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::WeakSilo;
use crate::shutdown::Phase;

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
        let Some(silo) = self.silo.upgrade() else { return false };
        silo.shutdown.step_down_has_reached(Phase::Passivating)
    }

    /// How many of its grains are under a lease.
    pub fn leased(&self) -> usize {
        let Some(catalog) = self.catalog.upgrade() else { return 0 };
        catalog.iter().map(|hosted| hosted.leased()).sum()
    }

    fn announce(&self, phase: Option<Phase>) {
        if let Some(catalog) = self.catalog.upgrade() {
            catalog.silo.shutdown.set_step_down(phase);
            catalog.wake_all();
        }
    }

    /// It checks twice, since a grain forwards its messages, perhaps to another here, just after it has
    /// gone.
    async fn emptied(&self) {
        let mut empty_polls = 0;
        while empty_polls < 2 {
            sleep(POLL_INTERVAL).await;
            empty_polls = if self.leased() == 0 { empty_polls + 1 } else { 0 };
        }
    }
}
