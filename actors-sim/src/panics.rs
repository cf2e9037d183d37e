//! Notices the panics of a run, which the actors and Tokio would otherwise catch and survive.
//!
//! One hook serves the process. It passes each panic on to the hook that was there before.

use std::{
    cell::RefCell,
    panic::{self, PanicHookInfo},
    sync::{Arc, Once},
};

use actors_core::__private::host::Mutex;

/// The panics of the threads that have [entered](Self::enter) it.
#[derive(Clone)]
pub(crate) struct Panics {
    seen: Arc<Mutex<Vec<String>>>,
    /// They are not printed.
    is_quiet: bool,
}

thread_local!(static CURRENT: RefCell<Option<Panics>> = const { RefCell::new(None) });

pub(crate) struct Entered(Option<Panics>);

impl Panics {
    pub(crate) fn new(is_quiet: bool) -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let current = CURRENT.try_with(|current| current.borrow().clone()).ok().flatten();
                if !current.inspect(|panics| panics.add(panic)).is_some_and(|it| it.is_quiet) {
                    earlier(panic);
                }
            }));
        });
        Self { seen: Arc::default(), is_quiet }
    }

    fn add(&self, panic: &PanicHookInfo<'_>) {
        self.seen.lock().push(panic.to_string());
    }

    pub(crate) fn enter(&self) -> Entered {
        Entered(CURRENT.replace(Some(self.clone())))
    }

    /// Each with its place and its message.
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock())
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
