//! What a test's own thread counts, measures and logs.

use std::{
    cell::RefCell,
    fs::File,
    io::{Read, Seek},
    sync::{Arc, Once},
};

use actors_core::__private::telemetry::{Count, Measure, Observer, add_observer};
use tracing::{
    Dispatch,
    subscriber::{DefaultGuard, NoSubscriber},
};

thread_local! {
    static COUNTS: RefCell<Vec<(Count, u64)>> = const { RefCell::new(Vec::new()) };
    static STATE_SIZES: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
}

struct Tally;

impl Observer for Tally {
    fn count(&self, what: Count, _: &'static str, _: &'static str, times: u64) {
        let _thread_has_ended = COUNTS.try_with(|counts| counts.borrow_mut().push((what, times)));
    }

    fn measure(&self, what: Measure, _: &'static str, _: &'static str, value: f64) {
        if what == Measure::StateSize {
            let _thread_has_ended = STATE_SIZES.try_with(|sizes| sizes.borrow_mut().push(value));
        }
    }
}

pub(crate) struct Capture {
    file: Arc<File>,
    _subscribers: (Dispatch, DefaultGuard),
}

impl Capture {
    pub(crate) fn start() -> Self {
        static OBSERVER: Once = Once::new();
        OBSERVER.call_once(|| add_observer(Tally));
        let _of_earlier_tests = (COUNTS.take(), STATE_SIZES.take());
        let file = Arc::new(tempfile::tempfile().unwrap());
        // While there is only one, `tracing` lets the first thread to reach an event decide for all.
        let second = Dispatch::new(NoSubscriber::new());
        let subscriber = tracing_subscriber::fmt().with_writer(Arc::clone(&file)).finish();
        Self { file, _subscribers: (second, tracing::subscriber::set_default(subscriber)) }
    }

    pub(crate) fn count(&self, what: Count) -> u64 {
        COUNTS.with_borrow(|counts| counts.iter().filter(|it| it.0 == what).map(|it| it.1).sum())
    }

    pub(crate) fn state_sizes(&self) -> Vec<f64> {
        STATE_SIZES.with_borrow(Vec::clone)
    }

    /// Checks that `event` was logged `times` times, and first with all these `parts`.
    #[track_caller]
    pub(crate) fn assert_logged(&self, event: &str, times: usize, parts: &[&str]) {
        let (mut file, mut log) = (&*self.file, String::new());
        file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
        let lines = Vec::from_iter(log.lines().filter(|line| line.contains(event)));
        assert_eq!(lines.len(), times, "{log}");
        assert!(parts.iter().all(|part| lines[0].contains(part)), "{}", lines[0]);
    }
}
