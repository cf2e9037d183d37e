//! `#[blocking]` handlers, which get a real thread that takes turns with the simulation's.
//!
//! # Protocol
//!
//! A task resumes the job's thread, and blocks until that ends or has to wait, as in `blocking_ask`. The task then
//! waits in its place, in simulated time, and resumes it again. So the two threads never run at once.
//!
//! If the task is dropped, because its process has crashed, the job unwinds from where it waits.

use std::{
    cell::RefCell,
    panic::resume_unwind,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    task::{Poll, Wake, Waker},
    thread,
    time::Duration,
};

use tokio::{
    runtime::Handle,
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};

use super::Platform;

/// The longest, in real time, that a job may keep the simulation waiting.
const LONGEST_RUN: Duration = Duration::from_secs(60);

/// The job's ends of the two channels.
struct Job {
    /// It has to wait, at most until then.
    waits: Sender<Option<Instant>>,
    resumed: Receiver<()>,
    waker: Waker,
}

thread_local!(static JOB: RefCell<Option<Job>> = const { RefCell::new(None) });

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// The task's ends.
struct Thread {
    resume: Option<Sender<()>>,
    waits: Receiver<Option<Instant>>,
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.resume = None;
        while self.waits.recv_timeout(LONGEST_RUN).is_ok() {}
    }
}

pub(super) async fn run(platform: Platform, job: Box<dyn FnOnce() + Send>) {
    // So that other turns, and faults, can come while it runs.
    sleep(Duration::from_millis(fastrand::u64(1..=3))).await;
    let ((resume, resumed), (wait, waits)) = (mpsc::channel(), mpsc::channel());
    let (woken, world) = (Arc::new(Woken::default()), platform.world.clone());
    let own = Job { waits: wait, resumed, waker: Arc::clone(&woken).into() };
    let (runtime, random) = (Handle::current(), fastrand::u64(..));
    thread::spawn(move || {
        JOB.set(Some(own));
        let entered = (platform.enter(), runtime.enter());
        fastrand::seed(random);
        job();
        drop(entered);
        JOB.take();
    });
    let mut thread = Thread { resume: Some(resume), waits };
    loop {
        let waits = thread.waits.recv_timeout(LONGEST_RUN);
        match waits {
            Ok(Some(deadline)) => drop(timeout_at(deadline, woken.0.notified()).await),
            Ok(None) => woken.0.notified().await,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                world.lock().fail(format!(
                    "a `#[blocking]` handler has not returned after {LONGEST_RUN:?} of real time. Nothing \
                     else runs meanwhile, unless it waits in `blocking_ask` or `blocking_tell`."
                ));
                // Nobody waits for it again.
                thread.waits = mpsc::channel().1;
                return std::future::pending().await;
            }
        }
        thread.resume.iter().for_each(|resume| _ = resume.send(()));
    }
}

pub(super) fn block_on(timeout: Option<Duration>, poll: &mut dyn FnMut(&Waker) -> Poll<()>) {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    JOB.with_borrow(|job| {
        let job = job.as_ref().expect("in a simulation, only a `#[blocking]` handler may block");
        while poll(&job.waker).is_pending() && deadline.is_none_or(|at| Instant::now() < at) {
            if job.waits.send(deadline).is_err() || job.resumed.recv().is_err() {
                if thread::panicking() {
                    return;
                }
                resume_unwind(Box::new("its process has ended"));
            }
        }
    });
}
