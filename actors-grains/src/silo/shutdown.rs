//! The task that owns a silo's services, and ends them in order.
//!
//! While the silo drains, its grains may call each other, and so could keep it busy for ever. After a
//! while, those that can move to another silo therefore leave and have their new mail sent after them.
//! The others have their loops [cut off](crate::drain).

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::CellRef;
use futures::FutureExt;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::{
    StoreError,
    runtime::{Catalog, Phase, SiloOwner, SiloShared},
};

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const HAND_OFF_AFTER: Duration = Duration::from_secs(1);
/// The store has this long to close, even if the grains have used up the deadline.
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

pub(super) struct ShutdownTask {
    silo: Arc<SiloShared>,
    catalog: Arc<Catalog>,

    services: JoinSet<()>,
    scheduler: JoinSet<()>,
}

impl ShutdownTask {
    pub(super) fn new(owner: &SiloOwner, services: JoinSet<()>, scheduler: JoinSet<()>) -> Self {
        let (silo, catalog) = (Arc::clone(&owner.silo), Arc::clone(&owner.catalog));
        Self { silo, catalog, services, scheduler }
    }

    pub(super) async fn run(mut self, limit: Duration) {
        self.silo.shutdown_requested.cancelled().await;
        let began = Instant::now();
        let breaking = break_loops(Arc::clone(&self.silo), Arc::clone(&self.catalog), limit);
        self.services.spawn(breaking);
        let drained = timeout(limit, self.drain(limit / 2)).await;
        let unfinished = self.silo.live();
        let losses = self.silo.losses.lock().take();
        self.silo.reach(Phase::Stopped);
        let killed: Vec<_> =
            self.catalog.iter().filter_map(|grain_type| grain_type.abort_all()).collect();
        if let Some(cluster) = self.silo.cluster.get() {
            Arc::clone(cluster).quit().await;
        }
        self.scheduler.shutdown().await;
        self.services.shutdown().await;
        let left = limit.saturating_sub(began.elapsed()).max(TIME_TO_CLOSE);
        let closed = match &self.silo.storage {
            Some(storage) => timeout(left, storage.close())
                .await
                .unwrap_or_else(|_| Err(StoreError::new("the deadline passed"))),
            None => Ok(()),
        };

        let mut problems = Vec::new();
        if drained.is_err() && unfinished > 0 {
            let first = killed.first().map_or(String::new(), |first| format!(", first {first}"));
            problems
                .push(format!("grains killed after the limit of {limit:?}: {unfinished}{first}"));
        }
        if let Some((first, count)) = losses {
            problems.push(format!("grains whose last write failed: {count}, first the {first}"));
        }
        problems.extend(closed.err().map(|error| format!("the store did not close: {error}")));
        let outcome = if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) };
        self.silo.outcome.get_or_init(|| outcome);
    }

    async fn drain(&mut self, limit: Duration) {
        let Some(cluster) = self.silo.cluster.get().cloned() else {
            // Otherwise a grain that a busy one keeps calling would be loaded and stopped for each call.
            let _still_busy = timeout(limit, self.each_was_idle()).await;
            self.passivate_all(limit / 2).await;
            self.scheduler.join_next().await;
            return;
        };
        // Here each grain goes as soon as it can, since its callers wait to reach it elsewhere.
        let passivate = async {
            self.passivate_all(limit).await;
            // A call that is under way may yet activate a grain here.
            while {
                Arc::clone(&cluster).calls_ended().await;
                self.silo.live() > 0
            } {
                self.silo.emptied().await;
            }
        };
        let leave = Arc::clone(&cluster).leave().then(|()| std::future::pending());
        tokio::select! {
            biased;
            () = leave => {}
            () = passivate => {}
        }
    }

    async fn each_was_idle(&self) {
        for cell_ref in cells(&self.catalog) {
            // Timers alone can keep a turn running.
            let work = Work::of(cell_ref);
            while !work.is_done() || work.cell_ref.stats().mailbox_depth() > 0 {
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    async fn passivate_all(&self, limit: Duration) {
        self.announce(Phase::Passivating);
        if timeout(limit, self.silo.emptied()).await.is_err() {
            self.announce(Phase::Forcing);
            self.silo.emptied().await;
        }
    }

    fn announce(&self, phase: Phase) {
        self.silo.reach(phase);
        cells(&self.catalog).iter().for_each(CellRef::wake);
    }
}

fn cells(catalog: &Catalog) -> Vec<CellRef> {
    catalog.iter().flat_map(|grain_type| grain_type.cells()).collect()
}

/// What an activation had queued or running at one moment.
struct Work {
    cell_ref: CellRef,
    done_at: u64,
}

impl Work {
    fn of(cell_ref: CellRef) -> Self {
        Self { done_at: Self::ended(&cell_ref) + cell_ref.load() as u64, cell_ref }
    }

    fn ended(cell_ref: &CellRef) -> u64 {
        let stats = cell_ref.stats();
        stats.handled() + stats.dead_letters()
    }

    fn is_done(&self) -> bool {
        self.cell_ref.load() == 0 || Self::ended(&self.cell_ref) >= self.done_at
    }
}

async fn break_loops(silo: Arc<SiloShared>, catalog: Arc<Catalog>, limit: Duration) {
    silo.loop_breaker.begin(limit);
    sleep(HAND_OFF_AFTER.min(limit / 8)).await;
    silo.hand_off();
    cells(&catalog).iter().for_each(CellRef::wake);
    // A loop's steps may be on their way to an answer.
    for work in cells(&catalog).into_iter().map(Work::of).collect::<Vec<_>>() {
        while !work.is_done() || (work.cell_ref.owes_replies() && !silo.has_reached(Phase::Forcing))
        {
            sleep(POLL_INTERVAL).await;
        }
    }
    silo.loop_breaker.end_loops();
}

/// Also reached when the runtime shuts down under a silo.
impl Drop for ShutdownTask {
    fn drop(&mut self) {
        self.silo.reach(Phase::Stopped);
        self.silo.cluster.get().inspect(|cluster| cluster.close());
        self.silo.storage.iter().for_each(|storage| storage.drop_store());
        self.silo.shutdown_requested.cancel();
        self.silo.ended.cancel();
    }
}
