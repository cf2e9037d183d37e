//! Work that blocks its thread, and waiting on such a thread.

use std::{
    sync::Arc,
    task::{Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use tokio::{sync::oneshot, task::JoinHandle};

use super::{clock, simulation};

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
