//! What a host knows of how a turn came about. It travels as part of a message's origin.

use std::{any::Any, cell::RefCell, sync::Arc};

use crate::{guard::seat, vitals::Work};

/// Only the host can read it.
pub type Cause = Arc<dyn Any + Send + Sync>;

thread_local! {
    static CURRENT: RefCell<Option<Cause>> = const { RefCell::new(None) };
}

/// What a thread is running.
#[derive(Debug)]
pub enum Doing {
    /// A turn that its host gave a cause.
    Turn(Cause),
    /// A feed's own code, which is no turn.
    Feed,
    /// `#[on_error]`.
    ErrorHook,
    /// Another hook, a turn without a cause, or no actor at all.
    Other,
}

impl Doing {
    /// That of this thread.
    pub fn now() -> Self {
        match seat::current().map(|(_, activity)| activity.work()) {
            Some(Work::FEED) => Self::Feed,
            Some(Work::ON_ERROR) => Self::ErrorHook,
            _ => {
                let cause = CURRENT.try_with(|current| current.borrow().clone());
                cause.ok().flatten().map_or(Self::Other, Self::Turn)
            }
        }
    }
}

/// While it lives, a cause is the current one.
pub(super) struct InCause(Option<Cause>);

impl InCause {
    pub(super) fn new(cause: &Cause) -> Option<Self> {
        CURRENT.try_with(|current| Self(current.replace(Some(Arc::clone(cause))))).ok()
    }
}

impl Drop for InCause {
    fn drop(&mut self) {
        let _ended = CURRENT.try_with(|current| current.replace(self.0.take()));
    }
}
