//! All that lies outside the processes: the time, the machines, the network, and what is wrong with them.
//!
//! Processes affect each other only through the *event queue*, a list of what is to happen when. One lock guards it
//! all. Nothing contends for that, since one process runs at a time. Under it, wakers may be woken, but no user's
//! code may run and no socket may be dropped.

mod faults;
mod hosts;
mod injector;
mod network;
mod requests;

use std::{
    collections::BTreeMap,
    ops::DerefMut,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actors_core::__private::host::Mutex;
use fastrand::Rng;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

pub(crate) use self::{
    faults::Target,
    hosts::{Clock, Ending, Host},
    network::{Dialled, End},
    requests::{Fate, Request},
};
use self::{injector::Injector, network::Network, requests::Requests};
use crate::{
    Faults,
    history::{Entry, Event, History, Millis, Subject},
};

/// The date at which every run begins: the start of 2025.
const FIRST_DATE: Duration = Duration::from_secs(1_735_689_600);
/// After this long, what could not cross a link is sent again.
pub(crate) const RETRANSMISSION: Millis = 200;

pub(crate) enum Action {
    Apply(Box<dyn FnOnce(&mut State) + Send>),
    /// Likewise, and it wakes a process that waits for it.
    Reply(Box<dyn FnOnce(&mut State) + Send>),
    /// The scheduler has a database serve it.
    Serve(Request, BoxFuture<'static, ()>),
}

#[derive(Clone)]
pub(crate) struct World(Arc<Mutex<State>>);

pub(crate) struct State {
    pub(crate) now: Millis,
    pub(crate) random: Rng,
    /// The silos' machines, and last the test's.
    pub(crate) hosts: Vec<Host>,
    /// The host whose code is running. `None` if that process has ended, so that it can affect nothing.
    pub(crate) running: Option<usize>,
    pub(crate) history: History,
    /// The first reason why the run has failed.
    pub(crate) failure: Option<String>,
    /// The silos have all started once, and the test is running.
    pub(crate) has_begun: bool,
    /// How far the date has been moved on, beyond the time that has passed.
    pub(crate) skipped: Millis,
    pub(crate) requests: Requests,
    network: Network,
    /// Until when a host cannot reach a target.
    cuts: BTreeMap<(usize, Target), Millis>,
    injector: Injector,
    event_queue: BTreeMap<(Millis, u64), Action>,
    scheduled: u64,
}

impl World {
    pub(crate) fn new(mut random: Rng, silos: usize, faults: Faults) -> Self {
        Self(Arc::new(Mutex::new(State {
            now: 0,
            injector: Injector::new(faults, &mut random),
            random,
            hosts: (0..=silos).map(|_| Host::default()).collect(),
            running: None,
            history: History::default(),
            failure: None,
            has_begun: false,
            skipped: 0,
            requests: Requests::default(),
            network: Network::default(),
            cuts: BTreeMap::new(),
            event_queue: BTreeMap::new(),
            scheduled: 0,
        })))
    }

    pub(crate) fn lock(&self) -> impl DerefMut<Target = State> {
        self.0.lock()
    }

    /// Gives the running host, after the time that a packet takes. For a process that has ended, that is never.
    pub(crate) async fn await_latency(&self) -> usize {
        let (arrive, arrived) = oneshot::channel();
        {
            let mut state = self.lock();
            if let Some(host) = state.running {
                let latency = state.latency();
                state.send_to(host, latency, arrive, host);
            }
        }
        or_never(arrived).await
    }
}

/// A sender is dropped only if the receiver's process has ended, or the run has.
async fn or_never<T>(receiver: oneshot::Receiver<T>) -> T {
    match receiver.await {
        Ok(value) => value,
        Err(_) => std::future::pending().await,
    }
}

impl State {
    pub(crate) fn silos(&self) -> std::ops::Range<usize> {
        0..self.test()
    }

    /// The test's host.
    pub(crate) fn test(&self) -> usize {
        self.hosts.len() - 1
    }

    pub(crate) fn subject(&self, host: usize) -> Subject {
        if host == self.test() { Subject::Test } else { Subject::Silo(host) }
    }

    pub(crate) fn record(&mut self, host: usize, event: Event) {
        self.history.push(Entry { at: self.now, subject: self.subject(host), event });
    }

    /// In the name of the running process. One that has ended records nothing.
    pub(crate) fn record_running(&mut self, event: Event) {
        if let Some(host) = self.running {
            self.record(host, event);
        }
    }

    pub(crate) fn fail(&mut self, reason: String) {
        self.failure.get_or_insert(reason);
    }

    /// The right date.
    pub(crate) fn date(&self) -> SystemTime {
        UNIX_EPOCH + FIRST_DATE + Duration::from_millis(self.now + self.skipped)
    }

    fn latency(&mut self) -> Millis {
        self.random.u64(1..=3)
    }

    fn schedule(&mut self, delay: Millis, action: Action) {
        self.scheduled += 1;
        self.event_queue.insert((self.now.saturating_add(delay), self.scheduled), action);
    }

    fn after(&mut self, delay: Millis, action: impl FnOnce(&mut Self) + Send + 'static) {
        self.schedule(delay, Action::Apply(Box::new(action)));
    }

    fn send_to<T: Send + 'static>(
        &mut self,
        host: usize,
        delay: Millis,
        sender: oneshot::Sender<T>,
        value: T,
    ) {
        let send =
            move |state: &mut Self| state.hosts[host].has_input |= sender.send(value).is_ok();
        self.schedule(delay, Action::Reply(Box::new(send)));
    }

    /// Has the calls that are slow, and their replies, arrive now.
    fn end_delays(&mut self) {
        let is_slow = |action: &Action| matches!(action, Action::Serve(..) | Action::Reply(_));
        for ((at, number), action) in std::mem::take(&mut self.event_queue) {
            let at = if is_slow(&action) { at.min(self.now + 1) } else { at };
            self.event_queue.insert((at, number), action);
        }
    }

    pub(crate) fn next_action_at(&self) -> Millis {
        self.event_queue.first_key_value().map_or(Millis::MAX, |((at, _), _)| *at)
    }

    /// Does what is due, up to the next request that a database is to serve.
    pub(crate) fn next_to_serve(&mut self) -> Option<BoxFuture<'static, ()>> {
        while self.next_action_at() <= self.now {
            match self.event_queue.pop_first()?.1 {
                Action::Apply(action) | Action::Reply(action) => action(self),
                Action::Serve(request, work) => {
                    if let Some(work) = self.arrive(request, work) {
                        return Some(work);
                    }
                }
            }
        }
        None
    }

    /// Gives up what refers to the world, and would keep it alive. Drop that outside the lock.
    pub(crate) fn break_cycles(&mut self) -> impl Sized + use<> {
        let processes = Vec::from_iter(self.hosts.iter_mut().map(|host| host.process.take()));
        (std::mem::take(&mut self.event_queue), processes)
    }
}
