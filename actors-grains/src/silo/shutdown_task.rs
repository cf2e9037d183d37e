//! The task that owns a silo's background services, and shuts the silo down when that is asked for.
//!
//! The phases, and what each means to a grain, are in the crate's `shutdown.rs`. This task:
//!
//! 1. Drains: lets the queued messages run, and passivates every grain. Meanwhile [`break_loops`] ends
//!    the work that would never end by itself.
//! 2. At the deadline, or when its supervisor is killed, kills what is left.
//! 3. Leaves the cluster, stops the services and closes the store. The grains' last commits needed all
//!    three.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use actors_core::{__private::host::CellRef, Stats};
use futures::FutureExt;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::{
    StoreError,
    runtime::{Catalog, SiloShared},
    shutdown::Phase,
};

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const HAND_OFF_AFTER: Duration = Duration::from_secs(1);
/// The store has this long to close, even if the grains have used up the deadline.
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

pub(super) struct ShutdownTask {
    pub(super) silo: Arc<SiloShared>,
    pub(super) catalog: Arc<Catalog>,
    /// The store's batches, and the sweepers.
    pub(super) services: JoinSet<()>,
    /// The reminders' scheduler, which ends by itself once its ticks are over.
    pub(super) scheduler: JoinSet<()>,
}

impl ShutdownTask {
    pub(super) async fn run(mut self, limit: Duration) {
        self.silo.shutdown.requested.cancelled().await;
        let began = Instant::now();
        self.services.spawn(break_loops(Arc::clone(&self.catalog), limit));
        let kill = self.silo.shutdown.killed.clone();
        let drained = tokio::select! {
            biased;
            () = kill.cancelled() => Err("by the silo's supervisor".to_owned()),
            drained = timeout(limit, self.drain(limit / 2)) => {
                drained.map_err(|_| format!("after the limit of {limit:?}"))
            }
        };
        let unfinished = self.silo.shutdown.activations();
        let losses = self.silo.shutdown.failed_commits.lock().take();
        self.silo.shutdown.reach(Phase::Stopped);
        self.count_dead_letters_of_the_rest();
        let killed = Vec::from_iter(self.catalog.iter().filter_map(|hosted| hosted.kill_all()));
        if let Some(cluster) = self.silo.cluster.get() {
            Arc::clone(cluster).quit().await;
        }
        self.scheduler.shutdown().await;
        self.services.shutdown().await;
        let limit = if kill.is_cancelled() { Duration::ZERO } else { limit };
        let left = limit.saturating_sub(began.elapsed()).max(TIME_TO_CLOSE);

        let mut problems = Vec::new();
        if let Err(when) = drained
            && unfinished > 0
        {
            self.silo.shutdown.has_killed_grains.store(true, SeqCst);
            let first = killed.first().map_or(String::new(), |first| format!(", first {first}"));
            problems.push(format!("grains killed {when}: {unfinished}{first}"));
        }
        if let Some((first, count)) = losses {
            problems.push(format!("grains whose last write failed: {count}, first the {first}"));
        }
        if let Some(storage) = &self.silo.storage {
            let too_late = |_| Err(StoreError::new("the deadline passed"));
            let closed = timeout(left, storage.close()).await.unwrap_or_else(too_late);
            problems.extend(closed.err().map(|error| format!("the store did not close: {error}")));
        }
        self.silo.shutdown.problems.get_or_init(|| problems);
    }

    /// What is queued for the grains that are about to be killed will never run.
    fn count_dead_letters_of_the_rest(&self) {
        let lost = |stats: Stats| stats.dead_letters() + stats.mailbox_depth() as u64;
        let lost = self.catalog.cells().iter().map(CellRef::stats).map(lost).sum();
        self.silo.shutdown.dead_letters.fetch_add(lost, SeqCst);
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
                !self.silo.shutdown.is_empty()
            } {
                self.silo.shutdown.emptied().await;
            }
        };
        let leave = Arc::clone(&cluster).leave().then(|()| std::future::pending());
        tokio::select! {
            biased;
            () = leave => {}
            () = passivate => {}
        }
    }

    /// Waits until each activation has had an empty mailbox once.
    async fn each_was_idle(&self) {
        for cell_ref in self.catalog.cells() {
            // Timers alone can keep a turn running.
            let work = Work::of(cell_ref);
            while !work.is_done() || work.cell_ref.stats().mailbox_depth() > 0 {
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    async fn passivate_all(&self, limit: Duration) {
        self.announce(Phase::Passivating);
        if timeout(limit, self.silo.shutdown.emptied()).await.is_err() {
            self.announce(Phase::Forcing);
            self.silo.shutdown.emptied().await;
        }
    }

    fn announce(&self, phase: Phase) {
        self.silo.shutdown.reach(phase);
        self.catalog.wake_all();
    }
}

/// What an activation had queued or running at one moment.
struct Work {
    cell_ref: CellRef,
    done_at: u64,
}

impl Work {
    fn of(cell_ref: CellRef) -> Self {
        Self { done_at: Self::ended(&cell_ref) + cell_ref.unfinished_messages() as u64, cell_ref }
    }

    fn ended(cell_ref: &CellRef) -> u64 {
        let stats = cell_ref.stats();
        stats.handled() + stats.dead_letters()
    }

    fn is_done(&self) -> bool {
        self.cell_ref.unfinished_messages() == 0 || Self::ended(&self.cell_ref) >= self.done_at
    }
}

/// Starts the handoff, and lets the loop breaker refuse calls once no earlier caller can be waiting.
async fn break_loops(catalog: Arc<Catalog>, limit: Duration) {
    let shutdown = &catalog.silo.shutdown;
    shutdown.loop_breaker.begin(limit);
    sleep(HAND_OFF_AFTER.min(limit / 8)).await;
    shutdown.begin_hand_off();
    catalog.wake_all();
    // A loop's calls may be on their way to a reply.
    for work in Vec::from_iter(catalog.cells().into_iter().map(Work::of)) {
        let owes_replies = || work.cell_ref.owes_replies() && !shutdown.has_reached(Phase::Forcing);
        while !work.is_done() || owes_replies() {
            sleep(POLL_INTERVAL).await;
        }
    }
    shutdown.loop_breaker.end_loops();
}

/// Also reached when the runtime shuts down under a silo.
impl Drop for ShutdownTask {
    fn drop(&mut self) {
        self.silo.shutdown.reach(Phase::Stopped);
        if let Some(cluster) = self.silo.cluster.get() {
            cluster.close();
        }
        if let Some(storage) = &self.silo.storage {
            storage.drop_store();
        }
        self.silo.shutdown.requested.cancel();
        self.silo.shutdown.ended.cancel();
    }
}
