//! Delays that a hook set while the reminder's tick was due, and that take effect after that tick.
//!
//! They need not be stored: after a crash the tick activates the grain, whose hook runs again.

use std::collections::HashMap;

use actors_core::__private::host::Mutex;

use super::{ReminderId, schedule::now};

/// One is forgotten this many milliseconds after its time. Its grain has then ticked on another silo.
const MEMORY: i64 = 86_400_000;

/// For each reminder, the due time that is stored and the one to follow it.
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
