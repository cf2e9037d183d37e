//! How many calls may use connections at once: fewer for a while, once the server is full.

use std::{
    sync::{Arc, MutexGuard},
    time::Duration,
};

use actors_core::__private::host::Mutex;
use tokio::{
    sync::{AcquireError, OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

/// How long a pool stays small.
const PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Slots {
    free: Arc<Semaphore>,
    size: usize,
    shrunk: Mutex<Option<Shrunk>>,
}

struct Shrunk {
    limit: usize,
    until: Instant,
    /// Callers set aside the slots that are over the limit, as they come by them.
    withheld: Vec<OwnedSemaphorePermit>,
}

impl Slots {
    pub(super) fn new(size: usize) -> Self {
        Self { free: Semaphore::new(size).into(), size, shrunk: Mutex::default() }
    }

    /// Callers are served in order. It fails once closed.
    pub(super) async fn take(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        drop(self.shrunk());
        loop {
            let slot = self.free.clone().acquire_owned().await?;
            match &mut *self.shrunk() {
                Some(shrunk) if self.size - shrunk.withheld.len() > shrunk.limit => {
                    shrunk.withheld.push(slot)
                }
                _ => return Ok(slot),
            }
        }
    }

    /// How many connections the pool may keep.
    pub(super) fn limit(&self) -> usize {
        self.shrunk().as_ref().map_or(self.size, |shrunk| shrunk.limit)
    }

    /// The server has refused a connection while the pool had `open`. One of those is given up too,
    /// or a busy store would keep membership, and every new silo, from ever getting one.
    pub(super) fn shrink(&self, open: usize) {
        let (limit, until) = (open.saturating_sub(1).max(1), Instant::now() + PAUSE);
        match &mut *self.shrunk() {
            // Attempts that began together are refused together, and count as one.
            Some(shrunk) if open >= shrunk.limit => {}
            Some(shrunk) => shrunk.limit = limit,
            none => *none = Some(Shrunk { limit, until, withheld: Vec::new() }),
        }
    }

    pub(super) fn close(&self) {
        self.free.close();
    }

    /// Also ends a pause that is over, which frees the withheld slots.
    fn shrunk(&self) -> MutexGuard<'_, Option<Shrunk>> {
        let mut shrunk = self.shrunk.lock();
        shrunk.take_if(|shrunk| shrunk.until <= Instant::now());
        shrunk
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::time::advance;

    use super::*;

    fn free(slots: &Slots) -> usize {
        std::iter::from_fn(|| slots.take().now_or_never()).collect::<Vec<_>>().len()
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_pool_leaves_room_for_one_for_5_seconds() {
        let slots = Slots::new(8);
        for (open, limit) in [(4, 3), (3, 3), (2, 1), (0, 1)] {
            slots.shrink(open);
            assert_eq!((slots.limit(), free(&slots)), (limit, limit));
        }
        advance(Duration::from_millis(4999)).await;
        assert_eq!(free(&slots), 1);
        advance(Duration::from_millis(1)).await;
        assert_eq!(free(&slots), 8);
    }
}
