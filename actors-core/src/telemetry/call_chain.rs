//! The chain of calls that led to a turn. It travels in a call's metadata.
//!
//! A silo that is shutting down uses it to tell work that will finish from calls that go round in circles.

use std::{any::Any, cell::RefCell, sync::Arc};

/// Only the host can read it.
pub type CallChain = Arc<dyn Any + Send + Sync>;

thread_local! {
    static CURRENT: RefCell<Option<CallChain>> = const { RefCell::new(None) };
}

/// While it lives, a call chain is the current one.
pub(super) struct InCallChain(Option<CallChain>);

impl InCallChain {
    pub(super) fn new(call_chain: &CallChain) -> Option<Self> {
        CURRENT.try_with(|current| Self(current.replace(Some(Arc::clone(call_chain))))).ok()
    }
}

impl Drop for InCallChain {
    fn drop(&mut self) {
        let _ended = CURRENT.try_with(|current| current.replace(self.0.take()));
    }
}

/// That of the turn that this thread is running.
pub(crate) fn current_call_chain() -> Option<CallChain> {
    CURRENT.try_with(|current| current.borrow().clone()).ok()?
}
