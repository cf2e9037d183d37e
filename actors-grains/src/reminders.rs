//! Stored reminders: changing them, finding those that are due, and delivering their ticks.
//!
//! The store has the truth. Memory holds only reminders that were found due, and each is read again
//! before its tick.

mod budget;
mod changes;
mod deferred;
mod deliveries;
mod queue;
mod schedule;
mod scheduler;
mod target;
mod tick;
mod wake_times;

use std::sync::{Arc, OnceLock, Weak};

use actors_core::__private::{host::CallError, macros::Reminder};

pub use self::schedule::Schedule;
use self::{
    changes::ChangeRequest,
    deferred::Deferred,
    deliveries::Deliveries,
    schedule::{as_reminder, now, span},
    scheduler::CLUSTER_POLL_INTERVAL,
    wake_times::WakeTimes,
};
pub(crate) use self::{
    scheduler::run_scheduler,
    target::{TickCall, TickTarget},
};
use crate::{
    StoreError,
    error::storage_error,
    persistence::{Queue, Storage, batcher, new_revision},
    remote::ClusterBackend,
    store::{GrainId, PARTITIONS, ReminderChange, ReminderRecord},
};

/// A grain, and the name of one of its reminders.
type ReminderId = (GrainId, String);

pub(crate) struct Reminders {
    storage: Arc<Storage>,
    changes: Queue<ChangeRequest>,
    deliveries: Deliveries,
    deferred: Deferred,
    wake_times: WakeTimes,
    /// In a cluster, where another silo may be the scheduler.
    pub(crate) cluster: OnceLock<Weak<dyn ClusterBackend>>,
}

impl Reminders {
    /// Also gives the future that writes changes.
    pub(crate) fn new(storage: Arc<Storage>) -> (Arc<Self>, impl Future<Output = ()>) {
        let ((changes, batches), at_once) = (batcher(), storage.batches_at_once());
        let (deliveries, deferred, wake_times, cluster) = Default::default();
        let reminders =
            Arc::new(Self { storage, changes, deliveries, deferred, wake_times, cluster });
        let this = Arc::clone(&reminders);
        (reminders, batches.serve(at_once, move |batch| Arc::clone(&this).change_batch(batch)))
    }

    pub(crate) fn scan_now(&self) {
        self.wake_times.lower(0..PARTITIONS, 0);
    }

    /// Tells the reminder's scheduler, if that would otherwise look too late.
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
        let record = ReminderRecord::new(grain.clone(), name, new_revision(), due);
        let put = ReminderChange::put(record.with_period(period));
        self.request(put, is_from_hook && schedule.is_delay()).await.map(drop)
    }

    pub(crate) async fn cancel(&self, grain: &GrainId, name: String) -> Result<bool, CallError> {
        self.change(ReminderChange::remove(grain.clone(), name)).await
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
