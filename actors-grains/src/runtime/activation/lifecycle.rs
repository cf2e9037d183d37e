//! An activation's task, which runs one incarnation after another while there are messages.
//!
//! # Protocol
//!
//! Only this task moves the activation on. Core's `Lifecycle` loop calls `build`, `started` and `stop`.
//!
//! 1. **Load.** Wait for the permit, claim the record, and call the factory and `#[on_start]`. If repairs
//!    wait (`repair.rs`), make those instead, and go to 4.
//! 2. **Serve.** Run turns until `passivation.rs` says to stop, a turn or a commit fails, or it is
//!    killed.
//! 3. **End the incarnation.** In a passivation, stage the state, run `#[on_stop]`, and stage it again.
//!    In every case, fail the replies that saw changes which were not staged, and wait for the last
//!    commit.
//! 4. **Leave the table**, if the mailbox is empty. Otherwise go back to 1, with the same mailbox. In a
//!    handoff, leave anyway and forward the messages to another silo. A reminder's tick that is on its way is
//!    waited for, briefly.
//!
//! No message is lost: senders may add to the mailbox in every step, and step 4 looks at the mailbox
//! under the table's lock. No write is lost to a successor: the key stays in the table, and the lease
//! is kept, until step 3 has seen the last commit end. Only an eviction removes the key sooner, and then
//! the record's revision fences this activation.
//!
//! An incarnation may fail before it handles any message. The queued calls are then refused, so that a
//! grain which cannot start does not reload for ever.

use std::{
    fmt::Display,
    future::poll_fn,
    pin::pin,
    sync::{Arc, atomic::Ordering::SeqCst},
    task::Poll,
    time::Duration,
};

use actors_core::{
    __private::host::{self, CallError, CellRef, Exit, Lifecycle, Position, Runner, start_error},
    ErrorKind, Failure, StopReason,
};
use futures::FutureExt;
use tokio::{
    task::coop,
    time::{sleep, timeout},
};

use super::{ActivationShared, turn_hooks::GrainTurnHooks};
use crate::{
    Grain, Stored,
    error::{evicted, left_this_silo, silo_stopped, stopped_while_committing},
    grain::restore,
    permit::Lease,
    persistence::BacklogEntry,
    remote::forward,
    shutdown::Phase,
    telemetry::{Count, count, log_grain, without_contents},
};

/// How long a call waits after a failed start, before the next try.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// The most queued calls that one failed start refuses. The rest wait for the next start. Without a limit,
/// callers that retry at once could delay that for ever.
const MOST_REFUSED: usize = 65_536;
/// A grain that has ended stays in the table for a tick that is on its way, for up to a second.
const TICK_POLL_INTERVAL: Duration = Duration::from_millis(4);
const MOST_TICK_POLLS: u8 = 250;

pub(crate) fn launch<G: Grain>(
    runner: Runner<G>,
    shared: Arc<ActivationShared<G>>,
    lease: Option<Arc<Lease>>,
) {
    let (cell_ref, loading) = (runner.cell_ref(), Some(shared.grain_type.silo.backlog.add()));
    host::launch(ActivationTask {
        at_start: Progress::of(&cell_ref, &shared),
        cell_ref,
        runner,
        shared,
        loading,
        load_error: None,
        lease,
        mailbox_first: false,
        must_reload: false,
        has_left_table: false,
    });
}

struct ActivationTask<G: Grain> {
    runner: Runner<G>,
    shared: Arc<ActivationShared<G>>,
    cell_ref: CellRef,
    at_start: Progress,
    /// Counts it in the backlog until its first load ends.
    loading: Option<BacklogEntry>,
    load_error: Option<Box<CallError>>,
    lease: Option<Arc<Lease>>,
    /// The last incarnation's feeds ended it before any message had a turn.
    mailbox_first: bool,
    /// The last incarnation left durable messages to go on with, or ended only to undo a transaction.
    must_reload: bool,
    has_left_table: bool,
}

/// How many messages were queued and handled at one moment.
struct Progress {
    end: Position,
    queued: i64,
    handled: u64,
    locks_granted: u64,
}

impl Progress {
    fn of<G: Grain>(cell_ref: &CellRef, shared: &ActivationShared<G>) -> Self {
        let (end, handled) = (cell_ref.end_position(), cell_ref.stats().handled());
        let locks_granted = shared.lock.get().map_or(0, |lock| lock.grants());
        Self { end, queued: cell_ref.queued_before(end), handled, locks_granted }
    }
}

/// How one incarnation ended.
enum Ending {
    Requested,
    Failed,
    /// Trying again at once would end the same way, so the calls that wait are failed with this.
    Refusing(CallError),
}

impl<G: Grain> Lifecycle for ActivationTask<G> {
    type Actor = G;

    fn runner(&mut self) -> &mut Runner<G> {
        &mut self.runner
    }

    async fn build(&mut self) -> Result<(), Exit> {
        (self.at_start, self.must_reload) = (Progress::of(&self.cell_ref, &self.shared), false);
        let exit = |reason| Exit { reason, has_started: false, is_final: false };
        if self.shared.has_repairs() {
            self.loading = None;
            Box::pin(self.shared.make_repairs()).await;
            // One would have a deleted grain loaded again, and its start hook run.
            self.runner.drop_withdrawn_ticks();
            return Err(exit(StopReason::Normal));
        }
        let stored = self.load().await.ok_or(exit(StopReason::Killed))?.map_err(|error| {
            let cause = error.to_string().into();
            self.load_error = Some(Box::new(error));
            let error = start_error(G::__NAME, Some(&self.shared.identity.name), cause);
            exit(StopReason::StartFailed(error))
        })?;
        let shared = &*self.shared;
        shared.tracker.begin_incarnation();
        let factory =
            shared.grain_type.factory.as_ref().expect("only a type with a factory is activated");
        self.runner.build_state(|cx| {
            let mut grain = factory(G::__wrap(stored), cx);
            match (shared.pipeline.get(), G::__stored(&mut grain)) {
                (Some(pipeline), Some(stored)) if !Stored::belongs_to(stored, pipeline) => {
                    Err("it must put the `Stored` that it is given in the `#[state]` field".into())
                }
                _ => Ok(grain),
            }
        })
    }

    fn started(&mut self) {
        count(Count::Activation, G::__NAME, "");
        self.shared.announce_start(&Ok(()));
        let hooks = GrainTurnHooks::new(self.shared.clone(), self.cell_ref.clone());
        self.runner.set_hooks(hooks, self.mailbox_first);
    }

    async fn stop(&mut self, exit: Exit) -> Option<StopReason> {
        let ending = if exit.has_started {
            self.end_incarnation(exit.reason).await
        } else {
            self.end_failed_start(exit.reason).await
        };
        let ending = if self.shared.is_evicted() { Ending::Refusing(evicted()) } else { ending };
        if let Ending::Refusing(error) = &ending {
            self.must_reload = false;
            self.refuse_queued(error).await;
        }
        self.has_left_table = self.leave_table().await;
        if self.has_left_table {
            return Some(StopReason::Normal);
        }
        self.shared.change_requests(|requests| requests.next_incarnation(&self.cell_ref));
        self.runner.next_incarnation(!matches!(ending, Ending::Requested));
        None
    }
}

impl<G: Grain> ActivationTask<G> {
    async fn end_failed_start(&mut self, reason: StopReason) -> Ending {
        let ending = if let StopReason::StartFailed(error) = reason {
            self.shared.announce_start(&Err(error.clone()));
            let start_failed = || CallError::not_run(ErrorKind::StartFailed).because(error);
            Ending::Refusing(self.load_error.take().map_or_else(start_failed, |error| *error))
        } else {
            Ending::Requested
        };
        self.discard(None).await;
        ending
    }

    /// `None` if it is killed meanwhile.
    async fn load(&mut self) -> Option<Result<Stored<G::State>, CallError>> {
        let (shared, _loading) = (&*self.shared, self.loading.take());
        let load = async {
            if shared.shutdown().has_reached(Phase::Stopped) {
                return Err(silo_stopped());
            }
            shared.permitted().await?;
            let task = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
            let Some(pipeline) = shared.pipeline.get().filter(|_| G::__GRAIN.has_state) else {
                match shared.pipeline.get() {
                    Some(pipeline) => pipeline.open(None, task),
                    None => _ = shared.task.set(task),
                }
                return Ok(Stored::new(Default::default()));
            };
            let record = pipeline.storage.load(shared.identity.id.clone()).await?;
            shared.permitted().await?;
            pipeline.open(record.as_ref().map(|record| record.revision()), task);
            let state = record.as_ref().map(restore::<G>).transpose()?;
            Ok(Stored::linked(state.unwrap_or_default(), pipeline))
        };
        let loaded = self.runner.wait_for(load.boxed()).await?;
        let panicked = |panic| Err(CallError::not_run(ErrorKind::StartFailed).because(panic));
        let loaded = loaded.unwrap_or_else(panicked);
        if let Err(error) = &loaded {
            count(Count::LoadFailure, G::__NAME, "");
            shared.identity.report_failure("load", without_contents(error.kind(), error));
            let (key, error) = (&*shared.identity.name, error.to_string());
            log_grain!(error, G::__GRAIN.name, key, error, "load failed");
        }
        Some(loaded)
    }

    /// Ends an incarnation that has started.
    async fn end_incarnation(&mut self, reason: StopReason) -> Ending {
        // A grain that fails before it takes any queued message would reload for ever, so its calls are
        // refused. If a feed's turn came first, the next incarnation gets one try with a message first. A
        // request for its lock counts as a message, since it has its place among them.
        let Progress { end, queued, handled, locks_granted } = self.at_start;
        let now = Progress::of(&self.cell_ref, &self.shared);
        let took_no_message = queued > 0
            && self.cell_ref.queued_before(end) == queued
            && now.locks_granted == locks_granted;
        self.mailbox_first = took_no_message && !self.mailbox_first && now.handled > handled;
        let is_stuck = took_no_message && !self.mailbox_first;

        count(Count::Passivation, G::__NAME, "");
        let stopped_itself = self.shared.requests.lock().begin_ending();
        let was_locked = self.shared.is_locked();
        let is_healthy = reason.is_normal()
            && !was_locked
            && self.shared.commit_failure().is_none()
            && !self.shared.is_evicted();
        let hook = if is_healthy { self.passivate().await } else { StopReason::Normal };
        self.discard(reason.failure().or(hook.failure())).await;

        // All that a locked grain loses is its transaction's, whose caller hears of that.
        let lost = self.shared.commit_failure().filter(|_| !was_locked);
        // A grain that runs durable messages is not stuck, and its inbox's pauses keep it from looping.
        let ran_messages = self.shared.review_inbox(&reason);
        let is_stuck = is_stuck && !ran_messages && !was_locked;
        let is_undoing =
            was_locked && reason.is_normal() && self.shared.grain_type.delivers_messages();
        self.must_reload = is_undoing || (ran_messages && self.shared.has_more_messages());
        // They would have it try the store again at once.
        if let Some(error) = lost.as_ref().filter(|error| error.kind() == ErrorKind::Storage) {
            self.refuse_lock_requests(error);
        }
        let shutdown = self.shared.shutdown();
        if let Some(error) = lost.as_ref().filter(|_| shutdown.has_reached(Phase::Draining)) {
            let first = || (self.shared.identity.error("save", error.clone()).to_string(), 0);
            shutdown.failed_commits.lock().get_or_insert_with(first).1 += 1;
        }
        let start_failed = || CallError::not_run(ErrorKind::StartFailed);
        Ending::Refusing(match (lost, reason.failure()) {
            (None, None) if !(is_stuck && stopped_itself) => return Ending::Requested,
            _ if !is_stuck => return Ending::Failed,
            (Some(error), _) => CallError::not_run(error.kind()).because(error.to_string()),
            (None, Some(failure)) => start_failed().because(failure.clone()),
            (None, None) => {
                start_failed().because("the grain stopped itself before its first call")
            }
        })
    }

    /// Stages the state, and runs the stop hook. What that changes is kept unless it panics or overruns.
    async fn passivate(&mut self) -> StopReason {
        self.stage();
        let limit = G::__GRAIN.on_stop_timeout;
        if self.shared.shutdown().has_reached(Phase::Draining) {
            self.shared.tracker.begin_stop_hook();
        }
        let reason = {
            let mut hook = pin!(self.runner.run_stop_steps(StopReason::Normal, true));
            if let Ok(reason) = timeout(limit, &mut hook).await {
                reason
            } else {
                let key = &*self.shared.identity.name;
                log_grain!(warn, G::__GRAIN.name, key, ?limit, "stop hook overran");
                self.cell_ref.abort();
                hook.await
            }
        };
        if !reason.is_normal() && self.shared.shutdown().has_reached(Phase::Draining) {
            let first = || (format!("{} {:?}: {reason}", G::__NAME, self.shared.identity.name), 0);
            self.shared.shutdown().failed_stop_hooks.lock().get_or_insert_with(first).1 += 1;
        }
        if reason.is_normal() || reason.failure().is_some_and(|failure| !failure.is_panic()) {
            self.stage();
        }
        reason
    }

    fn stage(&mut self) {
        if let Some(grain) = self.runner.state() {
            self.shared.stage(grain);
        }
    }

    /// Drops the grain, fails the replies that saw dirty changes, and waits for the staged ones.
    async fn discard(&mut self, failure: Option<&Failure>) {
        if let Some(lock) = self.shared.lock.get() {
            lock.revoke();
        }
        if let Some(pipeline) = self.shared.pipeline.get() {
            pipeline.close();
            // A turn that was killed is counted among the undone ones here. One that failed has been logged
            // already.
            if failure.is_none() {
                pipeline.dirty_turns.end_turn();
            }
            let why = failure.map_or(&"the grain was killed" as &dyn Display, |failure| failure);
            let cause = format!("its changes were undone because {why}");
            pipeline.undo(&CallError::maybe_run(ErrorKind::Aborted).because(cause));
        }
        // `false` skips the stop hook.
        self.runner.run_stop_steps(StopReason::Normal, false).await;
        self.runner.drop_state(StopReason::Normal);
        if let Some(pipeline) = self.shared.pipeline.get() {
            poll_fn(|_| pipeline.poll_committed()).await;
        }
        if let Some(receipts) = self.shared.receipts.get() {
            receipts.forget();
        }
    }

    fn refuse_lock_requests(&self, error: &CallError) {
        if let Some(lock) = self.shared.lock.get() {
            lock.refuse_waiting(error);
        }
    }

    /// Fails the calls in the mailbox, and pauses before the next incarnation.
    async fn refuse_queued(&mut self, error: &CallError) {
        self.refuse_lock_requests(error);
        for _ in 0..MOST_REFUSED {
            let Some(envelope) = self.runner.take_message() else { break };
            self.runner.refuse(envelope, error.clone());
            coop::consume_budget().await;
        }
        let _ends_early = timeout(RETRY_PAUSE, self.shared.shutdown().requested.cancelled()).await;
    }

    /// Leaves the table, unless there is more to do.
    async fn leave_table(&mut self) -> bool {
        let is_handing_off = self.shared.grain_type.is_handing_off();
        let mut tick_polls = 0;
        loop {
            let (mut has_more_to_do, mut awaits_tick) = (false, false);
            let has_left = self.shared.grain_type.remove_if(&self.shared, |is_being_sent_to| {
                let has_work = || self.must_reload || self.shared.has_queued_work(&self.cell_ref);
                has_more_to_do = (!is_handing_off && has_work())
                    || self.shared.has_repairs()
                    || !self.shared.requests.lock().awaiting_start.is_empty();
                awaits_tick =
                    self.shared.expects_tick() && !is_handing_off && tick_polls < MOST_TICK_POLLS;
                !has_more_to_do && !is_being_sent_to && !awaits_tick
            });
            if has_left && is_handing_off {
                self.hand_off();
            }
            if has_left || has_more_to_do {
                return has_left;
            }
            if awaits_tick {
                tick_polls += 1;
                Box::pin(sleep(TICK_POLL_INTERVAL)).await;
            } else {
                // A sender is about to put its message in.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Forwards the messages to the grain's next host. Leave the table first, or they would come back.
    fn hand_off(&mut self) {
        let Some(router) = self.shared.grain_type.router() else { return };
        while self.cell_ref.has_messages() {
            let Some(envelope) = self.runner.take_message() else { continue };
            // A silo that steps down activates grains only for calls from its own turns. So mark an ask
            // that may have come from a turn. Otherwise that turn would wait for ever.
            let (header, shared) = (&envelope.header, &self.shared);
            let is_callback =
                header.is_from_a_turn() || shared.may_get_remote_callbacks.load(SeqCst);
            let from_a_turn = shared.grain_type.steps_down() && header.is_ask() && is_callback;
            let key = self.shared.identity.id.key();
            if let Err((envelope, error)) = forward(router, key, envelope, from_a_turn) {
                self.runner.refuse(envelope, error);
            }
        }
    }
}

/// Also reached when the runtime shuts down under an activation.
impl<G: Grain> Drop for ActivationTask<G> {
    fn drop(&mut self) {
        if !self.has_left_table {
            self.shared.grain_type.remove_if(&self.shared, |_| true);
            self.shared.fail_commits(stopped_while_committing());
        }
        self.shared.requests.lock().awaiting_start.clear();
        self.shared.refuse_repairs(left_this_silo);
        if self.shared.has_lock_requests() {
            self.refuse_lock_requests(&left_this_silo());
        }
        self.runner.end(StopReason::Normal);
        // Only now that its state is saved and gone, and before the silo can see itself empty.
        self.lease = None;
        let (shutdown, dead_letters) =
            (self.shared.shutdown(), self.cell_ref.stats().dead_letters());
        // The shutdown counts those of the activations that it kills.
        if dead_letters > 0 && !shutdown.has_reached(Phase::Stopped) {
            shutdown.dead_letters.fetch_add(dead_letters, SeqCst);
        }
        shutdown.remove_activation();
    }
}
