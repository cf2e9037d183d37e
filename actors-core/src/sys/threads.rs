//! Work that blocks its thread, and waiting on such a thread.

use std::{
    sync::{Arc, mpsc},
    task::{Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::oneshot,
    task::JoinHandle,
};

use super::{clock, simulation};

/// The most tasks of [`hold_paused_clock`] that one thread leaves in the queue of a full pool.
const MOST_QUEUED_HOLDS: usize = 1024;

/// As Tokio's, unless this thread is simulated.
pub(crate) fn spawn_blocking<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let Some(simulator) = simulation::current() else { return tokio::task::spawn_blocking(job) };
    let (done, value) = oneshot::channel();
    let ran = simulator.run_blocking(Box::new(|| drop(done.send(job()))));
    tokio::spawn(async {
        ran.await;
        value.await.expect("the job catches its panics")
    })
}

/// Until the result is dropped, a paused Tokio clock does not jump to the next timeout.
///
/// Tokio holds it for each task of its own blocking pool, even one that is still queued. Nothing waits
/// for this task, so a full pool does no harm. Only a current-thread runtime can be paused.
pub fn hold_paused_clock(runtime: &Handle) -> Option<mpsc::Sender<()>> {
    thread_local!(static QUEUED: Arc<()> = Arc::default());
    if runtime.runtime_flavor() != RuntimeFlavor::CurrentThread {
        return None;
    }
    // Those that are queued hold the clock already.
    let queued = QUEUED.try_with(Arc::clone).ok();
    let queued = queued.filter(|queued| Arc::strong_count(queued) <= MOST_QUEUED_HOLDS)?;
    let (hold, released) = mpsc::channel();
    runtime.spawn_blocking(move || {
        drop(queued);
        let _released = released.recv();
    });
    Some(hold)
}

/// Parks the thread between polls. `None` once the time is up.
pub(crate) fn block_on<T>(
    timeout: Option<Duration>,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Option<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    if let Some(simulator) = simulation::current() {
        let mut value = None;
        simulator.block_on(timeout, &mut |waker| poll(waker).map(|ready| value = Some(ready)));
        return value;
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let deadline = timeout.map(|timeout| clock::real_now() + timeout);
    loop {
        if let Poll::Ready(value) = poll(&waker) {
            return Some(value);
        }
        match deadline {
            Some(at) => thread::park_timeout(at.checked_duration_since(clock::real_now())?),
            None => thread::park(),
        }
    }
}
