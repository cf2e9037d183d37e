//! Ends the actors that have no task when their runtime shuts down.
//!
//! A runtime gives no notice of that, other than dropping its tasks. So each runtime with such an actor has
//! one task that never finishes. When that is dropped it wakes those actors, and each ends within that
//! wake-up. Whatever other actors its end wakes wait for their own, so a chain of them needs no deep stack.
//!
//! An actor is listed before it looks for that task, and the task is marked as gone before it reads the
//! list. So the task finds the actor, or the actor starts another.

use std::{
    cell::{Cell, RefCell},
    sync::{Arc, LazyLock, Weak},
};

use tokio::runtime::{self, Handle};

use crate::{diagnostics::live_actors, sys::sync::Mutex};

thread_local!(static IS_WAKING: Cell<bool> = const { Cell::new(false) });

/// Whether the wake-up under way is one by which the actor is to end. True once for each.
pub(super) fn claim_wake_up() -> bool {
    IS_WAKING.take()
}

/// What the task holds.
struct Watch(runtime::Id);

impl Drop for Watch {
    fn drop(&mut self) {
        for cell in live_actors::all() {
            if cell.settings().caller_runs && cell.runtime().map(Handle::id) == Some(self.0) {
                IS_WAKING.set(true);
                cell.wake();
                IS_WAKING.set(false);
            }
        }
    }
}

/// Call once the actor is listed.
pub(super) fn ensure(runtime: &Handle) {
    type Entry = (runtime::Id, Weak<Watch>);
    static WATCHES: LazyLock<Mutex<Vec<Entry>>> = LazyLock::new(Mutex::default);
    thread_local!(static LAST: RefCell<Option<Entry>> = const { RefCell::new(None) });

    let suits = |(id, watch): &Entry| *id == runtime.id() && watch.strong_count() > 0;
    if LAST.try_with(|last| last.borrow().as_ref().is_some_and(suits)) == Ok(true) {
        return;
    }
    let mut watches = WATCHES.lock();
    if let Some(entry) = watches.iter().find(|entry| suits(entry)) {
        let _ = LAST.try_with(|last| last.replace(Some(entry.clone())));
        return;
    }
    let watch = Arc::new(Watch(runtime.id()));
    watches.retain(|(_, watch)| watch.strong_count() > 0);
    watches.push((runtime.id(), Arc::downgrade(&watch)));
    drop(watches);
    runtime.spawn(async move {
        let _watch = watch;
        std::future::pending::<()>().await;
    });
}
