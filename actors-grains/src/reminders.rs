//! Reminders: timers that are stored, and so activate their grain even after a restart.
//!
//! # Protocol
//!
//! The store has the truth. Memory holds only reminders that were found due. Each firing is a *tick*.
//!
//! 1. `changes.rs` writes a new or changed reminder, and then tells its scheduler when it is due.
//! 2. `scheduler.rs` scans the store for due reminders, and starts a task for each. In a cluster, each
//!    silo scans some of the partitions, and sends each tick to the grain's host.
//! 3. `tick.rs` reads the reminder again, and calls `#[on_reminder]`. Its reply is held like any other.
//! 4. `tick.rs` then stores the next due time or removes the reminder, if its revision has not changed.
//!
//! The record moves on only after the grain's commit. So a crash may repeat a tick, but cannot lose
//! one. A tick that fails keeps its due time, and is tried again at a later *wake* time.
//!
//! A change can race with a scan, and with a tick. `wake_times.rs` and `deliveries.rs` say why neither
//! misses it.

mod budget;
mod changes;

mod deliveries;
mod queue;
mod schedule;
mod scheduler;

mod tick;
mod wake_times;

use std::sync::{Arc, OnceLock, Weak};

use actors_core::__private::{host::CallError, macros::Reminder};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

pub use self::schedule::Schedule;
use self::{
    changes::{ChangeRequest, Deferred, Due},
    deliveries::Deliveries,
    schedule::as_reminder,
    scheduler::CLUSTER_POLL_INTERVAL,
    wake_times::WakeTimes,
};
pub(crate) use self::{
    scheduler::run_scheduler,
    tick::{TickCall, TickTarget},
};
use crate::{
    StoreError,
    error::storage_error,
    persistence::{Storage, serve_in_batches},
    remote::ClusterBackend,
    store::{GrainId, PARTITIONS, ReminderChange, ReminderRecord},
    sys::{
        self,
        date::{now, span},
    },
};

/// A grain, and the name of one of its reminders.
pub(crate) type ReminderId = (GrainId, String);

pub(crate) struct Reminders {
    storage: Arc<Storage>,
    changes: UnboundedSender<ChangeRequest>,
    deliveries: Deliveries,
    deferred: Deferred,
    wake_times: WakeTimes,
    /// In a cluster, where another silo may be the scheduler.
    pub(crate) cluster: OnceLock<Weak<dyn ClusterBackend>>,
}

impl Reminders {
    /// Also gives the future that writes changes.
    pub(crate) fn new(storage: Arc<Storage>) -> (Arc<Self>, impl Future<Output = ()>) {
        let ((changes, queue), at_once) = (unbounded_channel(), storage.batches_at_once());
        let (deliveries, deferred, wake_times, cluster) = Default::default();
        let reminders =
            Arc::new(Self { storage, changes, deliveries, deferred, wake_times, cluster });
        let this = Arc::clone(&reminders);
        let change_batch = move |batch| Arc::clone(&this).change_batch(batch);
        (reminders, serve_in_batches(queue, at_once, change_batch))
    }

    pub(crate) fn scan_now(&self) {
        self.wake_times.lower(0..PARTITIONS, 0);
    }

    /// Tells the reminder's scheduler, if that would otherwise scan too late.
    fn announce(&self, record: &ReminderRecord) {
        let partition = record.grain().partition();
        match self.cluster.get().and_then(Weak::upgrade) {
            Some(cluster) if span(record.wake() - now()) < CLUSTER_POLL_INTERVAL => {
                cluster.announce_reminder(partition);
            }
            Some(_) => {}
            None => self.wake_times.lower([partition], record.wake()),
        }
    }

    /// `is_from_hook` if the grain is starting or stopping.
    pub(crate) async fn set(
        &self,
        grain: &GrainId,
        name: String,
        schedule: Schedule,
        is_from_hook: bool,
    ) -> Result<(), CallError> {
        let (due, period) = schedule.starting_now();
        let record = ReminderRecord::new(grain.clone(), name, sys::new_revision(), due);
        let put = ReminderChange::put(record.with_period(period));
        let due = match (schedule.is_delay(), is_from_hook) {
            (false, _) => Due::Fixed,
            (true, false) => Due::Delay,
            (true, true) => Due::DelayFromHook,
        };
        self.request(put, due).await.map(drop)
    }

    pub(crate) async fn cancel(&self, grain: &GrainId, name: String) -> Result<bool, CallError> {
        self.request(ReminderChange::remove(grain.clone(), name), Due::Fixed).await
    }

    pub(crate) async fn list(&self, grain: &GrainId) -> Result<Vec<Reminder>, CallError> {
        Ok(self.read(grain, None).await.map_err(storage_error)?.iter().map(as_reminder).collect())
    }

    async fn read(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        self.storage.call(|store| async move { store.reminders(grain, name).await }).await
    }
}
