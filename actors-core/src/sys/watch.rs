//! A value whose changes can be awaited.
//!
//! Tokio's `watch` wakes its receivers in a random order that cannot be seeded. This wakes them in the order
//! in which they began to wait, so that a simulation repeats.

use std::{
    mem::replace,
    ops::Deref,
    sync::{PoisonError, RwLock},
};

use tokio::sync::{Notify, futures::Notified};

/// A value, and those who wait for it to change.
#[derive(Debug, Default)]
pub struct Watch<T> {
    value: RwLock<T>,
    changed: Notify,
}

impl<T> Watch<T> {
    /// Nobody waits yet.
    pub fn new(value: T) -> Self {
        Self { value: RwLock::new(value), changed: Notify::new() }
    }

    /// It cannot change while the result is held.
    pub fn borrow(&self) -> impl Deref<Target = T> {
        self.value.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes those who wait, if `change` says that it has changed the value.
    pub fn modify_if(&self, change: impl FnOnce(&mut T) -> bool) {
        let has_changed = change(&mut self.value.write().unwrap_or_else(PoisonError::into_inner));
        if has_changed {
            self.changed.notify_waiters();
        }
    }

    /// Changes the value, and wakes those who wait.
    pub fn modify(&self, change: impl FnOnce(&mut T)) {
        self.modify_if(|value| {
            change(value);
            true
        });
    }

    /// Replaces the value, and wakes those who wait.
    pub fn set(&self, new: T) {
        let mut _dropped_outside_the_lock = None;
        self.modify(|value| _dropped_outside_the_lock = Some(replace(value, new)));
    }

    /// Resolves at the first change after this call, however late it is polled.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// Waits until `pick` finds something in the value.
    pub async fn find<R>(&self, mut pick: impl FnMut(&T) -> Option<R>) -> R {
        loop {
            let changed = self.changed();
            if let Some(found) = pick(&self.borrow()) {
                return found;
            }
            changed.await;
        }
    }

    /// Waits until `check` holds.
    pub async fn wait_for(&self, check: impl Fn(&T) -> bool) {
        self.find(|value| check(value).then_some(())).await;
    }
}
