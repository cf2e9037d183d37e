//! The thread that notices a step which does not end.
//!
//! It wakes such a step now and then. One that only computes for a long time sees a single wake-up, at its end.
//! One whose tasks spin sees each, and gives up. One that never returns from a poll can only be reported.

use std::{
    io::{Write, stderr},
    sync::{
        atomic::Ordering::SeqCst,
        mpsc::{self, RecvTimeoutError::Timeout},
    },
    thread,
    time::Duration,
};

use super::Steps;

const PROBES_BEFORE_WARNING: u32 = 20;

/// Runs `code`, and looks at its steps once in each `interval` of real time.
pub(crate) fn monitored<T>(steps: &Steps, interval: Duration, code: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let (mut last, mut probes) = (0, 0);
            while ended.recv_timeout(interval) == Err(Timeout) {
                let count = steps.count.load(SeqCst);
                (last, probes) = (count, if count == last { probes + 1 } else { 0 });
                if probes > 0 {
                    steps.is_probed.store(true, SeqCst);
                    steps.waker.wake();
                }
                if probes == PROBES_BEFORE_WARNING {
                    // Not `eprintln!`, whose output a test harness holds back until the test ends.
                    let _closed = writeln!(
                        stderr(),
                        "actors-sim: with ACTORS_SEED={}, some code has blocked or looped for {:?}",
                        steps.seed.load(SeqCst),
                        interval * probes,
                    );
                }
            }
        });
        code()
    })
}
