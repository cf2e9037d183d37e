//! Stored reminders: changing them, and delivering one tick.
//!
//! The store is the only queue. Memory holds just the ticks that are being delivered.

mod schedule;
mod scheduler;
mod tick;

use std::{
    collections::HashSet,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
};

use actors_core::{
    __private::{Fault, Reminder},
    ErrorKind,
};
use tokio::sync::{Notify, oneshot};

pub use self::schedule::Schedule;
pub(crate) use self::scheduler::run as run_scheduler;
use self::{
    schedule::{as_reminder, now, span},
    scheduler::CLUSTER_NAP,
    tick::Ticks,
};
use crate::{
    Store, StoreError,
    batcher::{Queue, batcher},
    cluster::Fabric,
    site::{cut_off, gone},
    storage::{Storage, failed, new_revision},
    store::{GrainId, ReminderChange, ReminderRecord},
};

const LONGEST_NAME: usize = 256;

type Request = (ReminderChange, oneshot::Sender<Result<bool, StoreError>>);

pub(crate) struct Reminders {
    storage: Arc<Storage>,
    changes: Queue<Request>,
    ticks: Ticks,
    /// When the scheduler next looks at the store by itself.
    next_look: AtomicI64,
    look_now: Notify,
    /// In a cluster, where another silo may be the scheduler.
    pub(crate) fabric: OnceLock<Weak<dyn Fabric>>,
}

impl Reminders {
    /// Also gives the future that writes changes.
    pub(crate) fn new(storage: Arc<Storage>) -> (Arc<Self>, impl Future<Output = ()>) {
        let ((changes, batches), at_once) = (batcher(), storage.batches_at_once());
        let (ticks, next_look, look_now, fabric) = Default::default();
        let reminders = Arc::new(Self { storage, changes, ticks, next_look, look_now, fabric });
        let this = Arc::clone(&reminders);
        (reminders, batches.serve(at_once, move |batch| Arc::clone(&this).change_batch(batch)))
    }

    pub(crate) fn look_now(&self) {
        self.look_now.notify_one();
    }

    /// Wakes the reminder's scheduler, if that would otherwise look too late.
    fn announce(&self, record: &ReminderRecord) {
        match self.fabric.get().and_then(Weak::upgrade) {
            Some(fabric) if span(record.wake() - now()) < CLUSTER_NAP => {
                fabric.announce_reminder(record.grain().partition());
            }
            None if record.wake() < self.next_look.load(SeqCst) => self.look_now(),
            _ => {}
        }
    }

    pub(crate) async fn set(
        &self,
        grain: &GrainId,
        name: String,
        schedule: Schedule,
    ) -> Result<(), Fault> {
        let (due, period) = schedule.starting_now();
        let record = ReminderRecord::new(grain.clone(), name, new_revision(), due);
        self.change(ReminderChange::put(record.with_period(period))).await.map(drop)
    }

    pub(crate) async fn cancel(&self, grain: &GrainId, name: String) -> Result<bool, Fault> {
        self.change(ReminderChange::remove(grain.clone(), name)).await
    }

    pub(crate) async fn list(&self, grain: &GrainId) -> Result<Vec<Reminder>, Fault> {
        Ok(self.read(grain, None).await.map_err(failed)?.iter().map(as_reminder).collect())
    }

    async fn read(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        self.storage.call(|store| async move { store.reminders(grain, name).await }).await
    }

    async fn change(&self, change: ReminderChange) -> Result<bool, Fault> {
        let length = change.name().len();
        if length > LONGEST_NAME {
            let cause = format!("a reminder's name has at most {LONGEST_NAME} bytes, not {length}");
            return Err(Fault::not_run(ErrorKind::Unsupported).because(cause));
        }
        let (made, outcome) = oneshot::channel();
        self.changes.send((change, made)).map_err(|_| gone())?;
        let unknown = |error| Fault::maybe_run(ErrorKind::Storage).because(error);
        outcome.await.map_err(|_| cut_off())?.map_err(unknown)
    }

    async fn change_batch(self: Arc<Self>, mut batch: Vec<Request>) {
        while !batch.is_empty() {
            // A store is given each reminder once.
            let mut named = HashSet::new();
            let is_new =
                |(it, _): &&Request| named.insert((it.grain().clone(), it.name().to_owned()));
            let distinct = batch.iter().take_while(is_new).count();
            let (changes, waiting): (Vec<_>, Vec<_>) = batch.drain(..distinct).unzip();
            let changes = &changes;
            let write =
                |store: Arc<dyn Store>| async move { store.change_reminders(changes).await };
            let outcomes = self.storage.call_for_each(distinct, write).await;
            for ((change, made), outcome) in changes.iter().zip(waiting).zip(outcomes) {
                if change.expected().is_none() {
                    self.ticks.withdraw(change.grain(), change.name());
                }
                change.record().into_iter().for_each(|record| self.announce(record));
                let _abandoned = made.send(outcome);
            }
        }
    }
}
