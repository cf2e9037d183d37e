//! A grain that is in memory, as senders and its own turns see it.

mod leaving;
mod life;
mod requests;
mod steward;
mod suspension;

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
};

use actors_core::{
    __private::host::{
        ActorHost, CallChain, CallError, Header, LocalRoute, Mutex, ReplyTo, StateSeen, TurnStart,
    },
    ErrorKind, StartError,
};
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use self::requests::{Leave, Requests};
pub(crate) use self::{life::launch, suspension::Suspensions};
use crate::{
    Grain,
    cluster::{Permit, evicted},
    drain::{Tracker, Trail},
    grain::Durability,
    identity::Identity,
    kind::Kind,
    site::{Phase, gone},
    state::Journal,
};

/// An entry of the table: a mailbox, behind which one state follows another while there is mail.
pub(crate) struct Activation<G: Grain> {
    pub(crate) address: LocalRoute<G>,
    pub(crate) home: Arc<Home<G>>,
}

/// What the activation's task shares with its senders.
pub(crate) struct Home<G: Grain> {
    pub(crate) kind: Arc<Kind<G>>,
    pub(crate) key: G::Key,
    pub(crate) identity: Identity,
    pub(crate) journal: Option<Arc<Journal>>,
    /// In a cluster, without which it may not start a turn, write or reply.
    pub(crate) permit: Option<Arc<Permit>>,
    pub(crate) tracker: Tracker,
    /// The kind's clock at the last call.
    last_call: AtomicU64,
    /// Whether `requests` has one to leave.
    is_stopping: AtomicBool,
    is_asked_by_far_turns: AtomicBool,
    requests: Mutex<Requests>,
}

impl<G: Grain> Activation<G> {
    /// Has a message for this activation carry its trail, if it has one.
    #[inline]
    pub(crate) fn trace(&self, header: Header, trail: Option<Arc<Trail>>) -> Header {
        let Some(trail) = trail else { return header };
        self.home.tracker.note_arrival(Arc::clone(&trail));
        header.with_call_chain(trail)
    }

    pub(crate) fn suggest_leaving(&self, last_call: u64) {
        self.home.change_requests(|requests| requests.idle_since = Some(last_call));
        self.address.cell_ref().wake();
    }

    /// Passivates it after what is queued now.
    pub(crate) fn stop(&self) -> BoxFuture<'static, ()> {
        let (cell_ref, home) = (self.address.cell_ref(), Arc::downgrade(&self.home));
        let gone = self.home.change_requests(|requests| {
            let stop = requests.add_stop(&cell_ref);
            cell_ref.incarnations_ended(move || {
                home.upgrade().is_none_or(|it| it.requests.lock().is_done(stop))
            })
        });
        cell_ref.wake();
        gone
    }

    /// Such an ask may be a callback, and nothing marks it as one in the mailbox.
    pub(crate) fn note_ask_of_far_turn(&self) {
        if !self.home.is_asked_by_far_turns() {
            self.home.is_asked_by_far_turns.store(true, SeqCst);
            self.address.cell_ref().wake();
        }
    }

    pub(crate) fn kill(&self) -> BoxFuture<'static, ()> {
        let cell_ref = self.address.cell_ref();
        let gone = cell_ref.incarnation_ended();
        cell_ref.abort();
        gone
    }

    pub(crate) fn started(&self) -> oneshot::Receiver<Result<(), StartError>> {
        let (started, outcome) = oneshot::channel();
        let mut requests = self.home.requests.lock();
        match requests.has_started {
            true => drop(started.send(Ok(()))),
            false => requests.awaiting_start.push(started),
        }
        outcome
    }
}

impl<G: Grain> Home<G> {
    pub(crate) fn new(
        kind: Arc<Kind<G>>,
        key: G::Key,
        identity: Identity,
        permit: Option<Arc<Permit>>,
    ) -> Arc<Self> {
        let storage = kind.site.storage.clone().filter(|_| G::__GRAIN.has_state);
        let journal = storage.map(|it| Journal::new::<G>(identity.clone(), it, permit.clone()));
        let last_call = AtomicU64::new(kind.clock.fetch_add(1, Relaxed) + 1);
        let (is_stopping, tracker, is_asked_by_far_turns, requests) = Default::default();
        Arc::new(Self {
            kind,
            key,
            identity,
            journal,
            permit,
            last_call,
            is_stopping,
            tracker,
            is_asked_by_far_turns,
            requests,
        })
    }

    /// Whether it is past `#[on_start]` and not yet at `#[on_stop]`.
    pub(crate) fn is_serving(&self) -> bool {
        self.requests.lock().has_started
    }

    pub(crate) fn is_evicted(&self) -> bool {
        self.permit.as_ref().is_some_and(|permit| permit.is_revoked())
    }

    #[inline]
    pub(crate) fn note_call(&self) {
        if self.last_call() != self.kind.clock.load(Relaxed) {
            self.last_call.store(self.kind.clock.fetch_add(1, Relaxed) + 1, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn last_call(&self) -> u64 {
        self.last_call.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(SeqCst)
    }

    fn is_asked_by_far_turns(&self) -> bool {
        self.is_asked_by_far_turns.load(SeqCst)
    }

    fn change_requests<T>(&self, change: impl FnOnce(&mut Requests) -> T) -> T {
        let mut requests = self.requests.lock();
        let outcome = change(&mut requests);
        self.is_stopping.store(requests.leave().is_some(), SeqCst);
        outcome
    }

    fn request(&self) -> Option<Leave> {
        self.is_stopping().then(|| self.requests.lock().leave())?
    }

    fn announce_start(&self, outcome: &Result<(), StartError>) {
        let mut requests = self.requests.lock();
        requests.has_started = outcome.is_ok();
        let waiting = std::mem::take(&mut requests.awaiting_start);
        drop(requests);
        waiting.into_iter().for_each(|started| drop(started.send(outcome.clone())));
    }
}

impl<G: Grain> ActorHost for Home<G> {
    fn release(&self, reply: ReplyTo, sight: StateSeen) {
        match &self.journal {
            Some(journal)
                if G::__GRAIN.durability == Durability::Reply || sight == StateSeen::Reminder =>
            {
                journal.release(reply, sight);
            }
            _ => Permit::release(self.permit.as_ref(), reply),
        }
    }

    fn epoch(&self) -> u64 {
        self.journal.as_ref().map_or(0, |journal| journal.epoch())
    }

    fn request_stop(&self) {
        self.change_requests(|requests| requests.leave_now = true);
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping() || self.kind.is_closing()
    }

    fn tracks_call_chains(&self) -> bool {
        self.kind.site.has_reached(Phase::Draining)
    }

    fn call_chain_of(&self, turn: TurnStart) -> CallChain {
        self.tracker.begin_turn(G::__GRAIN.name, turn)
    }

    fn call_chains(&self) -> &dyn Any {
        &self.tracker
    }

    fn note_activity(&self) {
        self.note_call();
    }

    fn complete_step(&self) {
        self.journal.iter().for_each(|journal| journal.dirt.complete_step());
    }

    fn fail_step(&self) {
        self.journal.iter().for_each(|journal| journal.dirt.fail_step());
    }

    fn in_flight_error(&self) -> CallError {
        if self.kind.site.has_reached(Phase::Gone) {
            return gone();
        } else if self.is_evicted() {
            return evicted();
        }
        self.journal.as_ref().and_then(|journal| journal.failure()).unwrap_or_else(|| {
            CallError::maybe_run(ErrorKind::Aborted).because("the grain's activation ended")
        })
    }
}
