//! Delivering one tick, so that a reminder which was changed meanwhile does not fire.

use std::{
    collections::{HashMap, hash_map::Entry},
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use actors_core::{
    __private::{Fault, Measure, Mutex, measure},
    ErrorKind,
};
use futures::future::BoxFuture;

use super::{
    Reminders,
    schedule::{as_reminder, next_due, now, span},
};
use crate::{
    kinds::{AnyKind, Ticked},
    storage::{failed, new_revision},
    store::{GrainId, ReminderChange, ReminderRecord},
};

/// A tick that failed is tried again after half the time that it is overdue, within these bounds.
const RETRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

/// The reminder as it was read and what came of its tick, unless it was not due after all.
type Delivered = Result<Option<(ReminderRecord, Ticked)>, Fault>;

/// A delivery, and its task. Dropping the future abandons the call, which is then skipped.
type Slot = Mutex<(Option<BoxFuture<'static, Delivered>>, Option<Waker>)>;

/// The deliveries under way in this silo.
#[derive(Default)]
pub(super) struct Ticks(Mutex<HashMap<(GrainId, String), Arc<Slot>>>);

impl Ticks {
    /// When this returns, a tick that was read before has started or never will.
    pub(super) fn withdraw(&self, grain: &GrainId, name: &str) {
        let slot = self.0.lock().remove(&(grain.clone(), name.to_owned()));
        if let Some(slot) = slot {
            let (delivery, task) = std::mem::take(&mut *slot.lock());
            drop(delivery);
            task.into_iter().for_each(Waker::wake);
        }
    }

    async fn run(
        &self,
        id: (GrainId, String),
        delivery: BoxFuture<'static, Delivered>,
    ) -> Delivered {
        let slot = Arc::new(Mutex::new((Some(delivery), None)));
        match self.0.lock().entry(id.clone()) {
            Entry::Vacant(place) => place.insert(Arc::clone(&slot)),
            // Its partition has a new owner, who knows nothing of the last one's.
            Entry::Occupied(_) => return Ok(None),
        };
        let _listed = Listed(self, id, Arc::clone(&slot));
        poll_fn(|task| match &mut *slot.lock() {
            (None, _) => Poll::Ready(Ok(None)),
            (Some(delivery), waker) => {
                *waker = Some(task.waker().clone());
                delivery.as_mut().poll(task)
            }
        })
        .await
    }
}

struct Listed<'a>(&'a Ticks, (GrainId, String), Arc<Slot>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let mut ticks = self.0.0.lock();
        if ticks.get(&self.1).is_some_and(|slot| Arc::ptr_eq(slot, &self.2)) {
            ticks.remove(&self.1);
        }
    }
}

impl Reminders {
    /// Delivers a reminder if it is due, and then moves it on.
    pub(crate) async fn fire(
        self: &Arc<Self>,
        kind: Arc<dyn AnyKind>,
        grain: GrainId,
        name: String,
    ) -> Result<(), Fault> {
        let (this, id) = (Arc::clone(self), (grain.clone(), name.clone()));
        // The scheduler's reading may be older than a change. This one starts after the tick is listed.
        let delivery = Box::pin(async move {
            let record = this.read(&grain, Some(&name)).await.map_err(failed)?.pop();
            let Some(record) = record.filter(|it| it.wake() <= now()) else { return Ok(None) };
            let lag = span(now() - record.due()).as_secs_f64();
            measure(Measure::ReminderLag, kind.type_name(), "", lag);
            let ticked = kind.tick(grain.key(), as_reminder(&record)).await;
            Ok(Some((record, ticked)))
        });
        let Some((record, ticked)) = self.ticks.run(id, delivery).await? else { return Ok(()) };
        // The silo is shutting down. That is no failure, so the next one need not pause.
        if ticked.as_ref().is_err_and(|error| error.kind() == ErrorKind::Stopped) {
            return Ok(());
        }

        let (grain, name, now) = (record.grain().clone(), record.name(), now());
        let due_at = |due| {
            ReminderRecord::new(grain.clone(), name, new_revision(), due)
                .with_period(record.period())
        };
        let change = match (ticked.unwrap_or_else(|error| Err(error.into())), record.period()) {
            (Ok(()), None) => ReminderChange::remove(grain.clone(), name),
            (Ok(()), Some(period)) => {
                ReminderChange::put(due_at(next_due(record.due(), period, now)))
            }
            (Err(error), _) => {
                let [shortest, longest] = RETRY.map(|it| it.as_millis() as i64);
                let pause = ((now - record.due()) / 2).clamp(shortest, longest);
                let (grain, error) = (grain.kind(), error.to_string());
                tracing::warn!(target: "actors_grains", grain, reminder = name, error, "tick failed");
                ReminderChange::put(due_at(record.due()).with_wake(now + pause))
            }
        };
        self.change(change.if_revision(record.revision())).await.map(drop)
    }
}
