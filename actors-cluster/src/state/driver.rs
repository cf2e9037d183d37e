//! Runs the membership state machine against a real backend and a real clock.
//!
//! One task on the control thread polls the [`Agent`], makes the backend call that it asks for, and passes
//! on its events. `protocol/agent.rs` has the protocol, and `node/events.rs` acts on the events.
//!
//! Other tasks give the agent inputs under its lock, and then notify the task. A notification is kept
//! until the task next sleeps, so none is lost.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::FutureExt;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    membership::Membership,
    protocol::{Agent, BackendReply, BackendRequest, Event, Profile, SiloId, Step, Timings},
    sys::{Mutex, Watch, clock, control_thread, random},
};

/// Keeps one silo in its cluster, or one client informed. Dropping it is like a crash.
pub(crate) struct MembershipDriver {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    agent: Mutex<Agent>,
    wake: Notify,
    /// How many calls to the backend have begun.
    calls: AtomicU64,
    progress: Watch<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    has_left: bool,
    /// The task has ended.
    is_done: bool,
    /// The numbers of the last read and the last heartbeat that succeeded.
    last_read: u64,
    last_beat: u64,
    /// What that heartbeat wrote.
    beat: i64,
}

impl Shared {
    fn new(agent: Agent) -> Arc<Self> {
        let (wake, calls, progress) = Default::default();
        Arc::new(Self { agent: Mutex::new(agent), wake, calls, progress })
    }

    /// Waits until `check` holds. `None` if the task ends first.
    async fn progress(&self, check: impl Fn(&Progress) -> bool) -> Option<Progress> {
        let settled = |now: &Progress| (check(now) || now.is_done).then_some(*now);
        Some(self.progress.find(settled).await).filter(&check)
    }
}

/// Tells those who wait for progress that none will come, however the task ends.
struct DoneOnDrop(Arc<Shared>);

impl Drop for DoneOnDrop {
    fn drop(&mut self) {
        self.0.progress.modify(|progress| progress.is_done = true);
    }
}

impl MembershipDriver {
    /// A client has no `profile`. `on_event` runs on the control thread, with no lock held, and
    /// must not block. With each event it gets the instant from which the agent's times count.
    pub(crate) fn start(
        cluster: Arc<str>,
        backend: Arc<dyn Membership>,
        timings: Timings,
        profile: Option<Profile>,
        on_event: impl FnMut(Event, std::time::Instant) + Send + 'static,
    ) -> Self {
        let agent = Agent::new(timings, profile, random::seed());
        let shared = Shared::new(agent);
        let task = run(DoneOnDrop(shared.clone()), cluster, backend, on_event);
        Self { shared, _task: AbortOnDropHandle::new(control_thread::runtime().spawn(task)) }
    }

    pub(crate) fn read<T>(&self, query: impl FnOnce(&Agent) -> T) -> T {
        query(&self.shared.agent.lock())
    }

    /// Gives the agent an input, and has it polled.
    pub(crate) fn update(&self, input: impl FnOnce(&mut Agent)) {
        input(&mut self.shared.agent.lock());
        self.shared.wake.notify_one();
    }

    /// Writes a heartbeat soon, and gives it: a higher one than any before. `None` if the silo has quit.
    pub(crate) async fn beat_now(&self) -> Option<i64> {
        let earlier = self.shared.calls.load(SeqCst);
        self.update(Agent::beat_soon);
        Some(self.shared.progress(|now| now.last_beat > earlier && now.beat > 0).await?.beat)
    }

    /// A member's heartbeat, from a read that begins after this call. `None` if it is no member, and
    /// `Some(None)` if it has written none.
    pub(crate) async fn read_beat(&self, member: SiloId) -> Option<Option<i64>> {
        let earlier = self.shared.calls.load(SeqCst);
        self.update(Agent::refresh);
        self.shared.progress(|now| now.last_read > earlier).await?;
        self.shared.agent.lock().beat_of(member)
    }

    /// Hands the silo's partitions on. It returns after the event for that view.
    pub(crate) async fn leave(&self) {
        self.update(Agent::leave);
        self.shared.progress(|now| now.has_left).await;
    }

    /// Removes the silo from the view. Peers take over at once, so it must have stopped serving.
    pub(crate) async fn quit(&self) {
        self.update(Agent::quit);
        self.shared.progress(|now| now.is_done).await;
    }

    /// Why the backend last failed, unless it has worked since.
    pub(crate) fn last_error(&self) -> Option<String> {
        self.shared.agent.lock().last_error().map(str::to_owned)
    }
}

async fn run(
    shared: DoneOnDrop,
    cluster: Arc<str>,
    backend: Arc<dyn Membership>,
    mut on_event: impl FnMut(Event, std::time::Instant),
) {
    let shared = &*shared.0;
    let (start, limit) = (clock::now(), shared.agent.lock().call_limit());
    let (mut events, mut progress) = (Vec::new(), Progress::default());
    loop {
        progress.has_left = shared.agent.lock().has_left();
        shared.progress.set(progress);
        let step = shared.agent.lock().poll(start.elapsed());
        match step {
            Step::Done => return,
            Step::Sleep(until) => tokio::select! {
                biased;
                () = clock::sleep_until(start + until) => {}
                () = shared.wake.notified() => {}
            },
            Step::Call(request) => {
                let number = shared.calls.fetch_add(1, SeqCst) + 1;
                let reply = call(&*backend, &cluster, &request, limit).await;
                match (request, &reply) {
                    (BackendRequest::Read, Ok(_)) => progress.last_read = number,
                    (BackendRequest::Beat { beat, .. }, Ok(BackendReply::Written(true))) => {
                        (progress.last_beat, progress.beat) = (number, beat);
                    }
                    _ => {}
                }
                shared.agent.lock().on_reply(start.elapsed(), reply, &mut events);
                for event in events.drain(..) {
                    on_event(event, start.into_std());
                }
                // A backend that never waits must not keep the thread from other silos.
                tokio::task::yield_now().await;
            }
        }
    }
}

async fn call(
    backend: &dyn Membership,
    cluster: &str,
    request: &BackendRequest,
    limit: Duration,
) -> Result<BackendReply, String> {
    let call = async {
        match request {
            BackendRequest::Read => backend.read(cluster).await.map(BackendReply::Read),
            BackendRequest::Beat { tag, member, beat } => {
                backend.beat(cluster, *tag, *member, *beat).await.map(BackendReply::Written)
            }
            BackendRequest::Change(change) => {
                backend.change(cluster, change).await.map(BackendReply::Written)
            }
        }
    };
    match clock::timeout(limit, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(reply)) => reply.map_err(|error| error.to_string()),
        Ok(Err(_)) => Err("the membership backend panicked".into()),
        Err(_) => Err(format!("the membership backend did not answer within {limit:?}")),
    }
}

#[cfg(test)]
mod tests;
