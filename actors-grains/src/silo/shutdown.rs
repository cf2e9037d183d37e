//! The task that owns a silo's services, and ends them in order.
//!
//! While the silo drains, its grains may call each other, and so could keep it busy for ever. After a
//! while, those that can move to another silo therefore leave and have their new mail sent after them.
//! The others have their loops [cut off](crate::drain).

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use actors_core::__private::host::CellRef;
use futures::FutureExt;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{Owner, SiloError};
use crate::{
    StoreError,
    kinds::Kinds,
    site::{Phase, Site},
};

const LOOK_AGAIN: Duration = Duration::from_millis(2);
const HAND_OVER_AFTER: Duration = Duration::from_secs(1);
/// The store has this long to close, even if the grains have used up the deadline.
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

pub(super) struct Warden {
    site: Arc<Site>,
    kinds: Arc<Kinds>,
    outcome: Arc<OnceLock<Result<(), SiloError>>>,
    services: JoinSet<()>,
    scheduler: JoinSet<()>,
}

impl Warden {
    pub(super) fn new(owner: &Owner, services: JoinSet<()>, scheduler: JoinSet<()>) -> Self {
        let (site, kinds) = (Arc::clone(&owner.site), Arc::clone(&owner.kinds));
        Self { site, kinds, outcome: Arc::clone(&owner.outcome), services, scheduler }
    }

    pub(super) async fn run(mut self, limit: Duration) {
        self.site.asked_to_end.cancelled().await;
        let began = Instant::now();
        let cutting_off = cut_off(Arc::clone(&self.site), Arc::clone(&self.kinds), limit);
        self.services.spawn(cutting_off);
        let drained = timeout(limit, self.drain(limit / 2)).await;
        let unfinished = self.site.live();
        let losses = self.site.losses.lock().take();
        self.site.reach(Phase::Gone);
        let killed: Vec<_> = self.kinds.iter().filter_map(|kind| kind.abort_all()).collect();
        if let Some(fabric) = self.site.fabric.get() {
            Arc::clone(fabric).quit().await;
        }
        self.scheduler.shutdown().await;
        self.services.shutdown().await;
        let left = limit.saturating_sub(began.elapsed()).max(TIME_TO_CLOSE);
        let closed = match &self.site.storage {
            Some(storage) => timeout(left, storage.close())
                .await
                .unwrap_or_else(|_| Err(StoreError::new("the deadline passed"))),
            None => Ok(()),
        };

        let mut troubles = Vec::new();
        if drained.is_err() && unfinished > 0 {
            let first = killed.first().map_or(String::new(), |first| format!(", first {first}"));
            troubles
                .push(format!("grains killed after the limit of {limit:?}: {unfinished}{first}"));
        }
        if let Some((first, count)) = losses {
            troubles.push(format!("grains whose last write failed: {count}, first the {first}"));
        }
        troubles.extend(closed.err().map(|error| format!("the store did not close: {error}")));
        self.outcome.get_or_init(|| match troubles.is_empty() {
            true => Ok(()),
            false => Err(SiloError::new(troubles.join("; "))),
        });
    }

    async fn drain(&mut self, send_mode: Duration) {
        let Some(fabric) = self.site.fabric.get().cloned() else {
            // Otherwise a grain that a busy one keeps calling would be loaded and stopped for each call.
            let _still_busy = timeout(send_mode, self.each_was_idle()).await;
            self.passivate_all(send_mode / 2).await;
            self.scheduler.join_next().await;
            return;
        };
        // Here each grain goes as soon as it can, since its callers wait to reach it elsewhere.
        let passivate = async {
            self.passivate_all(send_mode).await;
            // A call that is under way may yet activate a grain here.
            while {
                Arc::clone(&fabric).calls_ended().await;
                self.site.live() > 0
            } {
                self.site.emptied().await;
            }
        };
        let leave = Arc::clone(&fabric).leave().then(|()| std::future::pending());
        tokio::select! {
            biased;
            () = leave => {}
            () = passivate => {}
        }
    }

    async fn each_was_idle(&self) {
        for cell_ref in pulses(&self.kinds) {
            // Timers alone can keep a turn running.
            let work = Work::of(cell_ref);
            while !work.is_done() || work.cell_ref.stats().mailbox_depth() > 0 {
                sleep(LOOK_AGAIN).await;
            }
        }
    }

    async fn passivate_all(&self, send_mode: Duration) {
        self.announce(Phase::Closing);
        if timeout(send_mode, self.site.emptied()).await.is_err() {
            self.announce(Phase::Hurrying);
            self.site.emptied().await;
        }
    }

    fn announce(&self, phase: Phase) {
        self.site.reach(phase);
        pulses(&self.kinds).iter().for_each(CellRef::wake);
    }
}

fn pulses(kinds: &Kinds) -> Vec<CellRef> {
    kinds.iter().flat_map(|kind| kind.pulses()).collect()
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

async fn cut_off(site: Arc<Site>, kinds: Arc<Kinds>, limit: Duration) {
    site.cut_off.begin(limit);
    sleep(HAND_OVER_AFTER.min(limit / 8)).await;
    site.hand_over();
    pulses(&kinds).iter().for_each(CellRef::wake);
    // A loop's steps may be on their way to an answer.
    for work in pulses(&kinds).into_iter().map(Work::of).collect::<Vec<_>>() {
        while !work.is_done()
            || (work.cell_ref.owes_replies() && !site.has_reached(Phase::Hurrying))
        {
            sleep(LOOK_AGAIN).await;
        }
    }
    site.cut_off.end_loops();
}

/// Also reached when the runtime shuts down under a silo.
impl Drop for Warden {
    fn drop(&mut self) {
        self.site.reach(Phase::Gone);
        self.site.fabric.get().inspect(|fabric| fabric.close());
        self.site.storage.iter().for_each(|storage| storage.let_go());
        self.site.asked_to_end.cancel();
        self.site.ended.cancel();
    }
}
