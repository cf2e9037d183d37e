//! Writing changes to reminders in batches, without losing a tick to a schedule that is set again.
//!
//! - A period that is stored already is not written, so the reminder keeps its times. But a schedule that
//!   names a time that gives other ticks, such as 8:00 for a daily 7:00, replaces it.
//! - A time that is stored already is written, and a tick that waits for its turn goes on.
//! - A delay names a new time, and so postpones the tick. But a hook may be running just because that
//!   tick is due, so a hook's delay is [`Deferred`] until the tick is over.

use std::{collections::HashSet, sync::Arc};

use actors_core::{
    __private::host::{CallError, Mutex},
    ErrorKind,
};
use futures::future::join_all;
use tokio::sync::oneshot;

use super::{ReminderId, Reminders, now};
use crate::{
    Store, StoreError,
    error::{silo_stopped, stopped_while_committing, unsupported},
    store::{ReminderChange, ReminderRecord},
    sys::{self, HashMap},
};

const LONGEST_NAME: usize = 256;

/// Where a change's due time comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Due {
    /// It does not depend on when the change is made.
    Fixed,
    Delay,
    DelayFromHook,
}

pub(super) struct ChangeRequest {
    change: ReminderChange,
    due: Due,
    /// The due time that was asked for, if `change` keeps the stored one in its place.
    deferred: Option<i64>,
    made: oneshot::Sender<Result<bool, StoreError>>,
}

fn id_of(change: &ReminderChange) -> ReminderId {
    (change.grain().clone(), change.name().to_owned())
}

/// Whether two schedules with this period, which are first due at these times, tick alike from now on.
fn have_same_ticks(one: i64, other: i64, period: i64) -> bool {
    one == other || ((one - other) % period == 0 && one.max(other) <= now() + period)
}

impl Reminders {
    /// Writes a change, and says whether its condition held.
    pub(super) async fn request(
        &self,
        change: ReminderChange,
        due: Due,
    ) -> Result<bool, CallError> {
        let length = change.name().len();
        if length > LONGEST_NAME {
            let cause = format!("a reminder's name has at most {LONGEST_NAME} bytes, not {length}");
            return Err(unsupported(cause));
        }
        let (made, outcome) = oneshot::channel();
        let request = ChangeRequest { change, due, deferred: None, made };
        self.changes.send(request).map_err(|_| silo_stopped())?;
        let unknown = |error| CallError::maybe_run(ErrorKind::Storage).because(error);
        outcome.await.map_err(|_| stopped_while_committing())?.map_err(unknown)
    }

    pub(super) async fn change_batch(self: Arc<Self>, mut batch: Vec<ChangeRequest>) {
        while !batch.is_empty() {
            // A store is given each reminder once.
            let mut named = HashSet::new();
            let is_new = |request: &&ChangeRequest| named.insert(id_of(&request.change));
            let distinct = batch.iter().take_while(is_new).count();
            let compared =
                join_all(batch.drain(..distinct).map(|request| self.compare(request))).await;
            let requests: Vec<_> = compared.into_iter().flatten().collect();
            if requests.is_empty() {
                continue;
            }
            let changes = &Vec::from_iter(requests.iter().map(|request| request.change.clone()));
            let write =
                |store: Arc<dyn Store>| async move { store.change_reminders(changes).await };
            let outcomes = self.storage.call_for_each(changes.len(), write).await;
            for (request, outcome) in requests.into_iter().zip(outcomes) {
                self.finish(request, outcome);
            }
        }
    }

    /// Compares a change with the stored reminder. Gives what is still to be written, or ends the
    /// request.
    async fn compare(&self, mut request: ChangeRequest) -> Option<ChangeRequest> {
        let ChangeRequest { change, due, .. } = &request;
        let depends = |new: &&ReminderRecord| new.period().is_some() || *due == Due::DelayFromHook;
        let Some(new) = change.record().filter(depends).filter(|_| change.expected().is_none())
        else {
            return Some(request);
        };
        // Before the read, during which a tick that has run may be recorded and end.
        let has_started = self.deliveries.has_started(&id_of(change));
        let stored = match self.read(new.grain(), Some(new.name())).await {
            Ok(mut stored) => stored.pop().filter(|stored| stored.period() == new.period()),
            Err(error) => {
                let _abandoned = request.made.send(Err(error));
                return None;
            }
        };
        match stored {
            Some(stored) if new.period().is_some() => {
                let is_same = |period| have_same_ticks(stored.due(), new.due(), period);
                if *due == Due::Fixed && !new.period().is_some_and(is_same) {
                    return Some(request);
                }
                let _abandoned = request.made.send(Ok(true));
                return None;
            }
            // With a new revision, so that a tick on the grain's last silo cannot remove it now.
            Some(stored) if stored.due() <= now() && !has_started => {
                let (grain, name) = id_of(change);
                let kept = ReminderRecord::new(grain, name, sys::new_revision(), stored.due());
                request.deferred = Some(new.due());
                request.change = ReminderChange::put(kept.with_wake(stored.wake()));
            }
            _ => {}
        }
        Some(request)
    }

    fn finish(&self, request: ChangeRequest, outcome: Result<bool, StoreError>) {
        let ChangeRequest { change, deferred, made, .. } = request;
        let (id, record) = (id_of(&change), change.record());
        if change.expected().is_none() {
            self.deliveries.replace(&id, record.filter(|_| outcome.is_ok()));
        }
        // Only a failed tick leaves a reminder that wakes later than it is due.
        let is_moved_on = matches!(outcome, Ok(true))
            && record.is_none_or(|record| record.wake() == record.due());
        match record.zip(deferred) {
            Some((kept, next)) => self.deferred.insert(id, kept.due(), next),
            None if change.expected().is_none() || is_moved_on => self.deferred.remove(&id),
            None => {}
        }
        if let Some(record) = record {
            self.announce(record);
        }
        let _abandoned = made.send(outcome);
    }
}

/// A deferred delay is forgotten this many milliseconds after its time. Its grain has then ticked on
/// another silo.
const MEMORY: i64 = 86_400_000;

/// Delays that a hook set while the reminder's tick was due, and that take effect after that tick. For
/// each reminder it has the due time that is stored, and the one to follow it.
///
/// They need not be stored: after a crash the tick activates the grain, whose hook runs again.
#[derive(Default)]
pub(super) struct Deferred(Mutex<HashMap<ReminderId, (i64, i64)>>);

impl Deferred {
    pub(super) fn insert(&self, id: ReminderId, stored: i64, next: i64) {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            let oldest = now() - MEMORY;
            all.retain(|_, (_, next)| *next > oldest);
            let left = all.len();
            all.reserve(left);
        }
        all.insert(id, (stored, next));
    }

    /// The due time that follows the tick for `due`.
    pub(super) fn after(&self, id: &ReminderId, due: i64) -> Option<i64> {
        self.0.lock().get(id).filter(|(stored, _)| *stored == due).map(|(_, next)| *next)
    }

    pub(super) fn remove(&self, id: &ReminderId) {
        self.0.lock().remove(id);
    }
}
