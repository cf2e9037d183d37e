//! What a host knows of how a turn came about. It travels as part of a message's origin.

use std::{any::Any, cell::RefCell, sync::Arc};

use crate::{guard::seat, vitals::Work};

/// Only the host can read it.
pub type CallChain = Arc<dyn Any + Send + Sync>;

thread_local! {
    static CURRENT: RefCell<Option<CallChain>> = const { RefCell::new(None) };
}

/// What a thread is running.
#[derive(Debug)]
pub enum CurrentWork {
    /// A turn that its host gave a cause.
    Turn(CallChain),
    /// A feed's own code, which is no turn.
    Feed,
    /// `#[on_error]`.
    ErrorHook,
    /// Another hook, a turn without a cause, or no actor at all.
    Other,
}

impl CurrentWork {
    /// That of this thread.
    pub fn now() -> Self {
        match seat::current().map(|(_, turn_id)| turn_id.work()) {
            Some(Work::FEED) => Self::Feed,
            Some(Work::ON_ERROR) => Self::ErrorHook,
            _ => {
                let call_chain = CURRENT.try_with(|current| current.borrow().clone());
                call_chain.ok().flatten().map_or(Self::Other, Self::Turn)
            }
        }
    }
}

/// While it lives, a cause is the current one.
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
