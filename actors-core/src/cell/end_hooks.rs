//! Code to run at an actor's end, by which those who keep its handle let go of it without a task.
//!
//! A hook is added under the lock, after `AWAITED` is set and only while `ENDED` is not. The end
//! sets `ENDED` and then takes the hooks. So each hook that was added runs.

use std::sync::{Arc, Weak};

use slab::Slab;

use super::{ActorCell, flags::Flags};
use crate::sys::sync::Mutex;

#[derive(Default)]
pub(super) struct EndHooks(Mutex<Option<Box<Slab<Hook>>>>);

type Hook = Box<dyn FnOnce() + Send>;

impl EndHooks {
    pub(super) fn run(&self) {
        let hooks = self.0.lock().take();
        for (_, hook) in hooks.into_iter().flat_map(|hooks| *hooks) {
            hook();
        }
    }
}

/// Dropping it cancels the hook.
pub(crate) struct EndHook(Weak<ActorCell>, usize);

impl ActorCell {
    /// Runs `code` once the actor has ended, under no lock: here and now if it already has. It must not
    /// panic.
    pub(crate) fn on_end(self: Arc<Self>, code: impl FnOnce() + Send + 'static) -> Option<EndHook> {
        self.set(Flags::AWAITED);
        let mut hooks = self.cold().end_hooks.0.lock();
        if self.has_ended() {
            drop(hooks);
            code();
            return None;
        }
        let hooks = hooks.get_or_insert_with(|| Box::new(Slab::with_capacity(1)));
        Some(EndHook(Arc::downgrade(&self), hooks.insert(Box::new(code))))
    }
}

impl Drop for EndHook {
    fn drop(&mut self) {
        let Some(cell) = self.0.upgrade() else { return };
        let _hook = cell.cold().end_hooks.0.lock().as_mut().map(|hooks| hooks.remove(self.1));
    }
}
