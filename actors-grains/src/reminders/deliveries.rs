//! The ticks that this silo is delivering, so that a change to a reminder reaches its tick.
//!
//! A delivery is listed before it reads its reminder, and a change looks at the list after it is
//! written. So either the read sees the change, or the change finds the delivery.

use std::{
    collections::{HashMap, hash_map::Entry},
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker, ready},
};

use actors_core::{__private::host::Mutex, AskError};

use super::{ReminderId, TickCall, tick::TickOutcome};
use crate::store::ReminderRecord;

#[derive(Default)]
pub(super) struct Deliveries(Mutex<HashMap<ReminderId, Arc<Mutex<State>>>>);

#[derive(Default)]
struct State {
    /// The latest that is known of the stored reminder. `None` while it is being read.
    record: Option<ReminderRecord>,
    /// Dropping it abandons the tick, which is then skipped.
    call: Option<Pin<Box<dyn TickCall>>>,
    task: Option<Waker>,
    may_have_run: bool,
    is_withdrawn: bool,
}

impl State {
    fn has_started(&self) -> bool {
        self.may_have_run || self.call.as_ref().is_some_and(|call| call.has_started())
    }
}

impl Deliveries {
    /// `None` if one is under way, as when the reminder's partition has just got a new scheduler.
    pub(super) fn begin(&self, id: &ReminderId) -> Option<Delivery<'_>> {
        let mut list = self.0.lock();
        let Entry::Vacant(place) = list.entry(id.clone()) else { return None };
        let state = Arc::clone(place.insert(Arc::default()));
        Some(Delivery { list: self, id: id.clone(), state })
    }

    pub(super) fn has_started(&self, id: &ReminderId) -> bool {
        let state = self.0.lock().get(id).cloned();
        state.is_some_and(|state| state.lock().has_started())
    }

    /// Notes that the reminder is now `new`, or is gone or unknown. A tick that has not started goes
    /// on if `new` calls for the same one. Any other has started when this returns, or never will.
    pub(super) fn replace(&self, id: &ReminderId, new: Option<&ReminderRecord>) {
        let Some(listed) = self.0.lock().get(id).cloned() else { return };
        let mut state = listed.lock();
        let tick_of = |record: &ReminderRecord| (record.due(), record.period());
        if let Some(new) = new
            && state.record.as_ref().is_none_or(|old| tick_of(old) == tick_of(new))
            && !state.has_started()
        {
            state.record = Some(new.clone());
            return;
        }
        state.is_withdrawn = true;
        let (call, task) = (state.call.take(), state.task.take());
        // Under the lock, so that a second change cannot return before the call is abandoned.
        drop(call);
        drop(state);
        self.remove(id, &listed);
        if let Some(task) = task {
            task.wake();
        }
    }

    fn remove(&self, id: &ReminderId, state: &Arc<Mutex<State>>) {
        let mut list = self.0.lock();
        if list.get(id).is_some_and(|listed| Arc::ptr_eq(listed, state)) {
            list.remove(id);
        }
    }
}

/// One tick, which is listed until this is dropped.
pub(super) struct Delivery<'a> {
    list: &'a Deliveries,
    id: ReminderId,
    state: Arc<Mutex<State>>,
}

impl Delivery<'_> {
    /// The reminder as it is stored now, given an earlier reading. `None` if the tick is withdrawn.
    pub(super) fn latest(&self, read: Option<ReminderRecord>) -> Option<ReminderRecord> {
        let mut state = self.state.lock();
        state.record = state.record.take().or(read);
        state.record.clone().filter(|_| !state.is_withdrawn)
    }

    /// Makes the call, unless the tick is withdrawn before it has its reply.
    pub(super) async fn ask(&self, call: Pin<Box<dyn TickCall>>) -> Option<TickOutcome> {
        self.state.lock().call = Some(call);
        poll_fn(|task| {
            let state = &mut *self.state.lock();
            let Some(call) = state.call.as_mut().filter(|_| !state.is_withdrawn) else {
                return Poll::Ready(None);
            };
            state.task = Some(task.waker().clone());
            let outcome = ready!(call.as_mut().poll(task));
            state.may_have_run = outcome.as_ref().err().is_none_or(AskError::may_have_run);
            state.call = None;
            Poll::Ready(Some(outcome))
        })
        .await
    }
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        self.list.remove(&self.id, &self.state);
    }
}
