//! A grain that is in memory, as senders and its own turns see it.

mod lifecycle;
mod passivation;
mod requests;
mod suspension;
mod turn_hooks;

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

use self::requests::{PassivationRequest, Requests};
pub(crate) use self::{lifecycle::launch, suspension::Suspensions};
use super::{grain_type::GrainType, silo_shared::Phase};
use crate::{
    Grain,
    drain::{ChainHistory, ChainTracker},
    error::{evicted, silo_stopped},
    grain::{Durability, state_format},
    permit::Permit,
    persistence::{CommitPipeline, Identity},
};

/// An entry of the table: a mailbox, behind which one state follows another while there is mail.
pub(crate) struct Activation<G: Grain> {
    pub(crate) address: LocalRoute<G>,
    pub(crate) shared: Arc<ActivationShared<G>>,
}

/// What the activation's task shares with its senders.
pub(crate) struct ActivationShared<G: Grain> {
    pub(crate) grain_type: Arc<GrainType<G>>,
    pub(crate) key: G::Key,
    pub(crate) identity: Identity,
    pub(crate) pipeline: Option<Arc<CommitPipeline>>,
    /// In a cluster, without which it may not start a turn, write or reply.
    pub(crate) permit: Option<Arc<Permit>>,
    pub(crate) tracker: ChainTracker,
    /// The kind's clock at the last call.
    last_call: AtomicU64,
    /// Whether `requests` has one to leave.
    is_stopping: AtomicBool,
    is_asked_by_remote_turns: AtomicBool,
    requests: Mutex<Requests>,
}

impl<G: Grain> Activation<G> {
    /// Has a message for this activation carry its trail, if it has one.
    #[inline]
    pub(crate) fn attach_history(
        &self,
        header: Header,
        history: Option<Arc<ChainHistory>>,
    ) -> Header {
        let Some(history) = history else { return header };
        self.shared.tracker.note_arrival(Arc::clone(&history));
        header.with_call_chain(history)
    }

    pub(crate) fn suggest_passivation(&self, last_call: u64) {
        self.shared.change_requests(|requests| requests.idle_since = Some(last_call));
        self.address.cell_ref().wake();
    }

    /// Passivates it after what is queued now.
    pub(crate) fn stop(&self) -> BoxFuture<'static, ()> {
        let (cell_ref, shared) = (self.address.cell_ref(), Arc::downgrade(&self.shared));
        let ended = self.shared.change_requests(|requests| {
            let stop = requests.add_stop(&cell_ref);
            cell_ref.incarnations_ended(move || {
                shared.upgrade().is_none_or(|shared| shared.requests.lock().is_done(stop))
            })
        });
        cell_ref.wake();
        ended
    }

    /// Such an ask may be a callback, and nothing marks it as one in the mailbox.
    pub(crate) fn note_ask_from_remote_turn(&self) {
        if !self.shared.is_asked_by_remote_turns() {
            self.shared.is_asked_by_remote_turns.store(true, SeqCst);
            self.address.cell_ref().wake();
        }
    }

    pub(crate) fn kill(&self) -> BoxFuture<'static, ()> {
        let cell_ref = self.address.cell_ref();
        let ended = cell_ref.incarnation_ended();
        cell_ref.abort();
        ended
    }

    pub(crate) fn started(&self) -> oneshot::Receiver<Result<(), StartError>> {
        let (started, outcome) = oneshot::channel();
        let mut requests = self.shared.requests.lock();
        match requests.has_started {
            true => drop(started.send(Ok(()))),
            false => requests.awaiting_start.push(started),
        }
        outcome
    }
}

impl<G: Grain> ActivationShared<G> {
    pub(crate) fn new(
        grain_type: Arc<GrainType<G>>,
        key: G::Key,
        identity: Identity,
        permit: Option<Arc<Permit>>,
    ) -> Arc<Self> {
        let storage = grain_type.silo.storage.clone().filter(|_| G::__GRAIN.has_state);
        let pipeline = storage.map(|storage| {
            CommitPipeline::new(identity.clone(), state_format::<G>(), storage, permit.clone())
        });
        let last_call = AtomicU64::new(grain_type.clock.fetch_add(1, Relaxed) + 1);
        let (is_stopping, tracker, is_asked_by_remote_turns, requests) = Default::default();
        Arc::new(Self {
            grain_type,
            key,
            identity,
            pipeline,
            permit,
            last_call,
            is_stopping,
            tracker,
            is_asked_by_remote_turns,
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
        if self.last_call() != self.grain_type.clock.load(Relaxed) {
            self.last_call.store(self.grain_type.clock.fetch_add(1, Relaxed) + 1, Relaxed);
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

    fn is_asked_by_remote_turns(&self) -> bool {
        self.is_asked_by_remote_turns.load(SeqCst)
    }

    fn change_requests<T>(&self, change: impl FnOnce(&mut Requests) -> T) -> T {
        let mut requests = self.requests.lock();
        let outcome = change(&mut requests);
        self.is_stopping.store(requests.passivation_request().is_some(), SeqCst);
        outcome
    }

    fn passivation_request(&self) -> Option<PassivationRequest> {
        self.is_stopping().then(|| self.requests.lock().passivation_request())?
    }

    fn announce_start(&self, outcome: &Result<(), StartError>) {
        let mut requests = self.requests.lock();
        requests.has_started = outcome.is_ok();
        let waiting = std::mem::take(&mut requests.awaiting_start);
        drop(requests);
        waiting.into_iter().for_each(|started| drop(started.send(outcome.clone())));
    }
}

impl<G: Grain> ActorHost for ActivationShared<G> {
    fn release(&self, reply: ReplyTo, seen: StateSeen) {
        match &self.pipeline {
            Some(pipeline)
                if G::__GRAIN.durability == Durability::Reply || seen == StateSeen::Reminder =>
            {
                pipeline.release(reply, seen);
            }
            _ => Permit::release(self.permit.as_ref(), reply),
        }
    }

    fn epoch(&self) -> u64 {
        self.pipeline.as_ref().map_or(0, |pipeline| pipeline.epoch())
    }

    fn request_stop(&self) {
        self.change_requests(|requests| requests.passivate_now = true);
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping() || self.grain_type.is_passivating_all()
    }

    fn tracks_call_chains(&self) -> bool {
        self.grain_type.silo.has_reached(Phase::Draining)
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
        self.pipeline.iter().for_each(|pipeline| pipeline.dirty_turns.complete_step());
    }

    fn fail_step(&self) {
        self.pipeline.iter().for_each(|pipeline| pipeline.dirty_turns.fail_step());
    }

    fn in_flight_error(&self) -> CallError {
        if self.grain_type.silo.has_reached(Phase::Stopped) {
            return silo_stopped();
        } else if self.is_evicted() {
            return evicted();
        }
        self.pipeline.as_ref().and_then(|pipeline| pipeline.failure()).unwrap_or_else(|| {
            CallError::maybe_run(ErrorKind::Aborted).because("the grain's activation ended")
        })
    }
}
