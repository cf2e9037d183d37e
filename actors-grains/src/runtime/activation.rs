//! An activation, which is a grain in memory, as its senders and its own turns see it.
//!
//! - `lifecycle.rs`: its task, from the load to the last commit.
//! - `turn_hooks.rs`: what it does between turns.
//! - `passivation.rs`: when it leaves memory.
//! - `inbox.rs` and `keyed.rs`: its durable messages, and its calls with idempotency keys.
//! - `locked.rs`: its part in transactions.
//! - `repair.rs`: an operator's changes to what it has stored.

mod inbox;
mod keyed;
mod lifecycle;
mod locked;
mod passivation;
mod repair;
mod suspension;
mod turn_hooks;

use std::{
    any::Any,
    num::NonZeroU64,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{
            AtomicBool, AtomicU32, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::Waker,
    time::Duration,
};

use actors_core::{
    __private::host::{
        ActorHost, CallChain, CallError, CellRef, Header, HostLock, LocalRoute, Mutex, ReplyTo,
        StateSeen, TurnStart,
    },
    StartError,
};
use futures::future::BoxFuture;
use tokio::{sync::oneshot, time::Instant};

use self::passivation::{PassivationRequest, Requests};
#[cfg(any(feature = "admin", all(test, not(actors_loom))))]
pub(crate) use self::repair::Repair;
pub(crate) use self::{
    keyed::CallKey, lifecycle::launch, locked::Locking, suspension::Suspensions,
};
use super::GrainType;
use crate::{
    Grain, Stored,
    error::{activation_ended, evicted, silo_stopped},
    grain::{Durability, state_format},
    lock::Lock,
    permit::Permit,
    persistence::{CommitPipeline, Identity, Owner, Receipts, Storage},
    shutdown::{ChainHistory, ChainTracker, Phase, ShutdownState},
};

/// It keeps the sum with any instant in range.
const LONGEST_KEEP: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

type StateField<'a, G> = Option<&'a Stored<<G as Grain>::State>>;

/// An entry of the table: a mailbox, behind which one incarnation follows another.
pub(crate) struct Activation<G: Grain> {
    pub(crate) route: LocalRoute<G>,
    pub(crate) shared: Arc<ActivationShared<G>>,
}

/// What the activation's task shares with its senders.
pub(crate) struct ActivationShared<G: Grain> {
    pub(crate) grain_type: Arc<GrainType<G>>,
    pub(crate) key: G::Key,
    pub(crate) identity: Identity,
    /// If the type has no `#[state]`, it is made only when something is to be committed.
    pipeline: OnceLock<Arc<CommitPipeline>>,
    /// The activation's task, for such a pipeline to wake.
    task: OnceLock<Waker>,
    receipts: OnceLock<Arc<Receipts>>,
    /// It is made when a transaction first asks for it.
    pub(crate) lock: OnceLock<Arc<Lock>>,
    /// Its inbox may have messages that it has not read.
    has_hint: AtomicBool,
    /// How many reminders it has been activated for, whose ticks are not over.
    expected_ticks: AtomicU32,
    /// In a cluster, it may not start a turn, write or reply without this.
    permit: Option<Arc<Permit>>,
    pub(crate) tracker: ChainTracker,
    /// The type's logical clock at the last call. It is never zero.
    last_call: AtomicU64,
    /// Whether `requests` asks for a passivation. It spares each turn the lock.
    is_stopping: AtomicBool,
    /// A turn on another silo has asked it something. Such an ask may be a callback that one of its own
    /// turns waits for, and nothing marks it as one in the mailbox.
    may_get_remote_callbacks: AtomicBool,
    requests: Mutex<Requests>,
}

impl<G: Grain> Activation<G> {
    /// Has a message for this activation carry its call chain, if it has one.
    #[inline]
    pub(crate) fn attach_history(
        &self,
        header: Header,
        chain: Option<Arc<ChainHistory>>,
    ) -> Header {
        let Some(chain) = chain else { return header };
        self.shared.tracker.note_arrival(Arc::clone(&chain));
        header.with_call_chain(chain)
    }

    /// Whether it could make room for another now.
    pub(crate) fn is_idle(&self) -> bool {
        self.route.unfinished_messages() == 0 && !self.shared.is_kept(&self.route.cell_ref())
    }

    /// Passivates it, unless it has had a call since `last_call`.
    pub(crate) fn suggest_passivation(&self, last_call: u64) {
        self.shared.change_requests(|requests| requests.idle_since = NonZeroU64::new(last_call));
        self.route.cell_ref().wake();
    }

    /// Passivates it after what is queued now.
    pub(crate) fn stop(&self) -> BoxFuture<'static, ()> {
        let (cell_ref, shared) = (self.route.cell_ref(), Arc::downgrade(&self.shared));
        let ended = self.shared.change_requests(|requests| {
            let stop = requests.add_stop(&cell_ref);
            cell_ref.incarnations_ended(move || {
                shared.upgrade().is_none_or(|shared| shared.requests.lock().is_done(stop))
            })
        });
        cell_ref.wake();
        ended
    }

    /// Ends this incarnation at once, without its stop hook.
    pub(crate) fn kill(&self) -> BoxFuture<'static, ()> {
        let cell_ref = self.route.cell_ref();
        let ended = cell_ref.incarnation_ended();
        cell_ref.abort();
        ended
    }

    /// Has it read its inbox.
    pub(crate) fn hint(&self) {
        if !self.shared.has_hint.swap(true, SeqCst) {
            self.route.cell_ref().wake();
        }
    }

    /// Keeps it from counting as idle, and from leaving the table, until the result is dropped. A tick reads its
    /// reminder before it is sent, and in a cluster cannot activate the grain again.
    pub(crate) fn expect_tick(&self) -> impl Send + use<G> {
        struct Expected<G: Grain>(Weak<ActivationShared<G>>);

        impl<G: Grain> Drop for Expected<G> {
            fn drop(&mut self) {
                self.0.upgrade().inspect(|shared| _ = shared.expected_ticks.fetch_sub(1, SeqCst));
            }
        }

        self.shared.expected_ticks.fetch_add(1, SeqCst);
        Expected(Arc::downgrade(&self.shared))
    }

    pub(crate) fn note_ask_from_remote_turn(&self) {
        if !self.shared.may_get_remote_callbacks.load(SeqCst) {
            self.shared.may_get_remote_callbacks.store(true, SeqCst);
            self.route.cell_ref().wake();
        }
    }

    /// Gives the outcome of `#[on_start]`.
    pub(crate) fn started(&self) -> oneshot::Receiver<Result<(), StartError>> {
        let (started, outcome) = oneshot::channel();
        let mut requests = self.shared.requests.lock();
        if requests.has_started {
            let _received = started.send(Ok(()));
        } else {
            requests.awaiting_start.push(started);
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
        let stateful = |storage| {
            let (identity, format) = (identity.clone(), state_format::<G>());
            CommitPipeline::new(identity, format, storage, permit.clone(), Owner::Stateful).into()
        };
        let storage = grain_type.silo.storage.clone().filter(|_| G::__GRAIN.has_state);
        Arc::new(Self {
            pipeline: storage.map_or_else(OnceLock::new, stateful),
            task: OnceLock::new(),
            receipts: OnceLock::new(),
            lock: OnceLock::new(),
            has_hint: AtomicBool::new(false),
            expected_ticks: AtomicU32::new(0),
            last_call: AtomicU64::new(grain_type.advance_clock()),
            grain_type,
            key,
            identity,
            permit,
            tracker: ChainTracker::default(),
            is_stopping: AtomicBool::new(false),
            may_get_remote_callbacks: AtomicBool::new(false),
            requests: Mutex::default(),
        })
    }

    #[inline]
    fn shutdown(&self) -> &ShutdownState {
        &self.grain_type.silo.shutdown
    }

    /// Whether it is past `#[on_start]` and not yet at `#[on_stop]`.
    pub(crate) fn is_serving(&self) -> bool {
        self.requests.lock().has_started
    }

    pub(crate) fn is_evicted(&self) -> bool {
        self.permit.as_ref().is_some_and(|permit| permit.is_revoked())
    }

    /// The permit, if the silo needs one and it does not hold now.
    #[inline]
    fn missing_permit(&self) -> Option<&Arc<Permit>> {
        self.permit.as_ref().filter(|permit| !permit.holds())
    }

    /// Waits until the silo's permit holds, if it needs one.
    async fn permitted(&self) -> Result<(), CallError> {
        while let Some(permit) = self.missing_permit() {
            permit.regained().await.ok().filter(|holds| *holds).ok_or_else(evicted)?;
        }
        Ok(())
    }

    pub(crate) fn keep_active(&self, time: Duration) {
        self.requests.lock().kept_until = Some(Box::new(Instant::now() + time.min(LONGEST_KEEP)));
    }

    /// Whether `cx.keep_active` or a future of `cx.spawn` keeps it from being idle.
    fn is_kept(&self, cell_ref: &CellRef) -> bool {
        let kept_until = self.requests.lock().kept_until.as_deref().copied();
        cell_ref.has_tasks() || kept_until.is_some_and(|until| Instant::now() < until)
    }

    fn expects_tick(&self) -> bool {
        self.expected_ticks.load(SeqCst) > 0
    }

    #[inline]
    fn has_hint(&self) -> bool {
        self.has_hint.load(SeqCst)
    }

    /// Whether every turn is a transaction's.
    pub(crate) fn is_locked(&self) -> bool {
        self.pipeline.get().is_some_and(|pipeline| pipeline.is_locked())
    }

    #[inline]
    pub(crate) fn has_lock_requests(&self) -> bool {
        self.lock.get().is_some_and(|lock| lock.is_wanted())
    }

    /// Whether a message or a transaction waits for it.
    fn has_queued_work(&self, cell_ref: &CellRef) -> bool {
        cell_ref.has_messages() || self.has_lock_requests()
    }

    /// Call it only as the grain: from its task, or from one of its turns.
    pub(crate) fn pipeline(&self) -> &Arc<CommitPipeline> {
        self.pipeline.get_or_init(|| {
            let Self { grain_type, identity, permit, .. } = self;
            let storage = grain_type.silo.storage.clone().unwrap_or_else(Storage::absent);
            let owner =
                if grain_type.has_one_activation() { Owner::Stateless } else { Owner::OneOfMany };
            let (identity, format) = (identity.clone(), state_format::<G>());
            let pipeline = CommitPipeline::new(identity, format, storage, permit.clone(), owner);
            pipeline.adopt(self.task.get().expect("the grain has been loaded").clone());
            pipeline
        })
    }

    /// The pipeline, if a change is on its way to the store or has failed.
    #[inline]
    pub(crate) fn busy_pipeline(&self) -> Option<&Arc<CommitPipeline>> {
        self.pipeline.get().filter(|pipeline| !pipeline.is_clean())
    }

    /// The pipeline and any `#[state]` field, which is linked even if a turn has replaced the field.
    #[inline]
    fn pipeline_and_state<'a>(
        &self,
        grain: &'a mut G,
    ) -> Option<(&Arc<CommitPipeline>, StateField<'a, G>)> {
        let (pipeline, mut stored) = (self.pipeline.get()?, G::__stored(grain));
        if let Some(stored) = &mut stored {
            Stored::attach(stored, pipeline);
        }
        Some((pipeline, stored.map(|stored| &*stored)))
    }

    fn stage(&self, grain: &mut G) {
        if let Some((pipeline, stored)) = self.pipeline_and_state(grain) {
            Stored::stage(stored, pipeline);
        }
    }

    fn commit_failure(&self) -> Option<CallError> {
        self.pipeline.get()?.failure()
    }

    /// Gives up what is not committed, and fails the replies that are held for it.
    pub(crate) fn fail_commits(&self, error: CallError) {
        if let Some(pipeline) = self.pipeline.get() {
            pipeline.fail(error);
        }
    }

    #[inline]
    pub(crate) fn note_call(&self) {
        if self.last_call() != self.grain_type.clock.load(Relaxed) {
            self.last_call.store(self.grain_type.advance_clock(), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn last_call(&self) -> u64 {
        self.last_call.load(Relaxed)
    }

    /// Whether this activation in particular has been asked to passivate.
    #[inline]
    pub(crate) fn has_request(&self) -> bool {
        self.is_stopping.load(SeqCst)
    }

    fn change_requests<T>(&self, change: impl FnOnce(&mut Requests) -> T) -> T {
        let mut requests = self.requests.lock();
        let outcome = change(&mut requests);
        self.is_stopping.store(requests.most_urgent().is_some(), SeqCst);
        outcome
    }

    fn request(&self) -> Option<PassivationRequest> {
        if self.has_request() { self.requests.lock().most_urgent() } else { None }
    }

    fn announce_start(&self, outcome: &Result<(), StartError>) {
        let mut requests = self.requests.lock();
        requests.has_started = outcome.is_ok();
        let waiting = std::mem::take(&mut requests.awaiting_start);
        drop(requests);
        for started in waiting {
            let _abandoned = started.send(outcome.clone());
        }
    }
}

impl<G: Grain> ActorHost for ActivationShared<G> {
    /// Every reply of the grain passes through here. Under checkpoints few are held.
    fn release(&self, reply: ReplyTo, seen: StateSeen) {
        let is_held = G::__GRAIN.durability == Durability::Reply || seen == StateSeen::Reminder;
        match self.pipeline.get() {
            Some(pipeline) if pipeline.note_reply(&reply).unwrap_or(is_held) => {
                pipeline.hold_or_release(reply, seen);
            }
            _ => Permit::release_reply(self.permit.as_ref(), reply),
        }
    }

    fn epoch(&self) -> u64 {
        self.pipeline.get().map_or(0, |pipeline| pipeline.epoch())
    }

    fn request_stop(&self) {
        self.change_requests(|requests| requests.passivate_now = true);
    }

    #[inline]
    fn is_stopping(&self) -> bool {
        self.has_request() || self.grain_type.is_passivating_all()
    }

    fn tracks_call_chains(&self) -> bool {
        self.shutdown().has_reached(Phase::Draining)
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
        if let Some(pipeline) = self.pipeline.get() {
            if pipeline.is_in_whole_turn() {
                pipeline.end_whole_turn(false);
            }
            pipeline.dirty_turns.complete_step();
        }
    }

    fn complete_stateless_step(&self, turn: u64) {
        if let Some(pipeline) = self.pipeline.get() {
            pipeline.complete_stateless_step(turn);
        }
    }

    /// It makes the pipeline if need be, since the step may yet send.
    fn fail_step(&self, has_state: bool) {
        self.pipeline().fail_step(has_state);
    }

    fn in_flight_error(&self) -> CallError {
        if self.shutdown().has_reached(Phase::Stopped) {
            silo_stopped()
        } else if self.is_evicted() {
            evicted()
        } else {
            self.commit_failure().unwrap_or_else(activation_ended)
        }
    }

    fn lock(&self) -> Option<&dyn HostLock> {
        Some(&**self.lock.get()?)
    }
}
