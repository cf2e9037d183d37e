//! What the runtime has counted on this thread. An observer is for good, hence a binary of its own.

use std::{cell::RefCell, sync::Once};

use actors_core::__private::telemetry::{Count, Measure, Observer, add_observer};

thread_local! {
    static COUNTS: RefCell<Vec<(Count, u64)>> = RefCell::default();
}

struct Tally;

impl Observer for Tally {
    fn count(&self, what: Count, _: &'static str, _: &'static str, times: u64) {
        COUNTS.with_borrow_mut(|counts| counts.push((what, times)));
    }

    fn measure(&self, _: Measure, _: &'static str, _: &'static str, _: f64) {}
}

pub(crate) fn reset() {
    static ADDED: Once = Once::new();
    ADDED.call_once(|| add_observer(Tally));
    COUNTS.take();
}

pub(crate) fn of(what: Count) -> u64 {
    COUNTS.with_borrow(|counts| counts.iter().filter(|it| it.0 == what).map(|it| it.1).sum())
}
