//! An activation's task: load, start, serve, save, and again if there is more mail.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use actors_core::{
    __private::{
        host::{self, CallError, CellRef, Exit, Lifecycle, Position, Runner, start_error},
        telemetry::{Count, count, log_limited},
    },
    ErrorKind, Failure, StopReason,
};
use futures::FutureExt;
use tokio::{task::coop, time::timeout};

use super::{ActivationShared, requests::PassivationRequest, turn_hooks::GrainTurnHooks};
use crate::{
    Grain, Stored,
    error::{evicted, silo_stopped, store_cut_off},
    grain::restore,
    permit::Lease,
    persistence::BacklogEntry,
    remote::forward,
    runtime::silo_shared::Phase,
};

/// How long a call waits after a failed start, before the next try.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Callers that come back at once must not put off that try for ever.
const MOST_REFUSED: usize = 65_536;

pub(crate) fn launch<G: Grain>(
    runner: Runner<G>,
    shared: Arc<ActivationShared<G>>,
    lease: Option<Arc<Lease>>,
) {
    let (cell_ref, loading) = (runner.cell_ref(), Some(shared.grain_type.silo.backlog.add()));
    host::launch(ActivationTask {
        at_start: Progress::of(&cell_ref),
        cell_ref,
        runner,
        shared,
        loading,
        load_error: None,
        lease,
        mailbox_first: false,
        has_left_table: false,
    });
}

struct ActivationTask<G: Grain> {
    runner: Runner<G>,
    shared: Arc<ActivationShared<G>>,
    cell_ref: CellRef,
    at_start: Progress,
    loading: Option<BacklogEntry>,
    load_error: Option<Box<CallError>>,
    lease: Option<Arc<Lease>>,
    /// The last state's feeds ended it before any mail had a turn.
    mailbox_first: bool,
    has_left_table: bool,
}

/// How far the mailbox has been worked off.
struct Progress {
    end: Position,
    queued: i64,
    handled: u64,
}

impl Progress {
    fn of(cell_ref: &CellRef) -> Self {
        let end = cell_ref.end_position();
        Self { end, queued: cell_ref.queued_before(end), handled: cell_ref.stats().handled() }
    }
}

/// How one state ended.
enum Ending {
    /// On request.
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
        self.at_start = Progress::of(&self.cell_ref);
        let failed_to_start = |reason| Exit { reason, has_started: false, is_final: false };
        let stored =
            self.load().await.ok_or(failed_to_start(StopReason::Killed))?.map_err(|error| {
                let cause = error.to_string().into();
                self.load_error = Some(Box::new(error));
                failed_to_start(StopReason::StartFailed(start_error(
                    G::__NAME,
                    Some(&self.shared.identity.name),
                    cause,
                )))
            })?;
        let shared = &*self.shared;
        shared.tracker.begin_incarnation();
        let factory = shared.grain_type.factory.as_ref().expect("only a hosted type is activated");
        self.runner.build_state(|cx| {
            let mut grain = factory(G::__wrap(stored), cx);
            match (&shared.pipeline, G::__stored(&mut grain)) {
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
            self.refuse_queued(error).await;
        }
        self.has_left_table = self.leave_table().await;
        if self.has_left_table {
            return Some(StopReason::Normal);
        }
        self.shared.change_requests(|requests| requests.renew(&self.cell_ref));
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
            if shared.grain_type.silo.has_reached(Phase::Stopped) {
                return Err(silo_stopped());
            }
            permitted(shared).await?;
            let Some(pipeline) = &shared.pipeline else {
                return Ok(Stored::new(Default::default()));
            };
            let record = pipeline.storage().load(shared.identity.id.clone()).await?;
            permitted(shared).await?;
            let task = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
            pipeline.open(record.as_ref().map(|record| record.revision()), task);
            let state = record.as_ref().map(restore::<G>).transpose()?;
            Ok(Stored::linked(state.unwrap_or_default(), pipeline))
        };
        let loaded = self.runner.wait_for(load.boxed()).await?;
        let loaded = loaded
            .unwrap_or_else(|panic| Err(CallError::not_run(ErrorKind::StartFailed).because(panic)));
        Some(loaded.inspect_err(|error| {
            let (grain, key, error) = (G::__GRAIN.name, &*shared.identity.name, error.to_string());
            count(Count::LoadFailure, G::__NAME, "");
            log_limited!(error, "actors_grains", grain, grain, key, error, "load failed");
        }))
    }

    async fn end_incarnation(&mut self, reason: StopReason) -> Ending {
        let Progress { end, queued, handled } = self.at_start;
        let took_no_message = queued > 0 && self.cell_ref.queued_before(end) == queued;
        self.mailbox_first =
            took_no_message && !self.mailbox_first && self.cell_ref.stats().handled() > handled;
        let took_no_message = took_no_message && !self.mailbox_first;

        count(Count::Passivation, G::__NAME, "");
        self.shared.requests.lock().has_started = false;
        let stopped_itself =
            matches!(self.shared.passivation_request(), Some(PassivationRequest::Now));
        let failure = || self.shared.pipeline.as_ref().and_then(|pipeline| pipeline.failure());
        let hook = match reason.is_normal() && failure().is_none() && !self.shared.is_evicted() {
            true => self.passivate().await,
            false => StopReason::Normal,
        };
        self.discard(reason.failure().or(hook.failure())).await;

        let lost = self.shared.pipeline.as_ref().and_then(|pipeline| pipeline.failure());
        let silo = &self.shared.grain_type.silo;
        if let Some(error) = lost.as_ref().filter(|_| silo.has_reached(Phase::Draining)) {
            let first = || (self.shared.identity.error("save", error.clone()).to_string(), 0);
            silo.losses.lock().get_or_insert_with(first).1 += 1;
        }
        let start_failed = || CallError::not_run(ErrorKind::StartFailed);
        match (lost, reason.failure()) {
            (Some(error), _) if took_no_message => {
                Ending::Refusing(CallError::not_run(error.kind()).because(error.to_string()))
            }
            (_, Some(failure)) if took_no_message => {
                Ending::Refusing(start_failed().because(failure.clone()))
            }
            (None, None) if took_no_message && stopped_itself => Ending::Refusing(
                start_failed().because("the grain stopped itself before its first call"),
            ),
            (None, None) => Ending::Requested,
            _ => Ending::Failed,
        }
    }

    fn undone(&self, failure: Option<&Failure>) -> CallError {
        let error = CallError::maybe_run(ErrorKind::Aborted);
        match failure {
            Some(failure) => error.because(format!("its changes were undone because {failure}")),
            None => error.because("its changes were undone because the grain was killed"),
        }
    }

    /// Seals the state, and runs the hook. What a hook changes is kept unless it panics or overruns.
    async fn passivate(&mut self) -> StopReason {
        self.stage();
        let limit = G::__GRAIN.on_stop_timeout;
        if self.shared.grain_type.silo.has_reached(Phase::Draining) {
            self.shared.tracker.begin_stop_hook();
        }
        let reason = {
            let mut hook = pin!(self.runner.shut_down(StopReason::Normal, true));
            match timeout(limit, &mut hook).await {
                Ok(reason) => reason,
                Err(_) => {
                    let (grain, key) = (G::__GRAIN.name, &*self.shared.identity.name);
                    log_limited!(
                        warn,
                        "actors_grains",
                        grain,
                        grain,
                        key,
                        ?limit,
                        "stop hook overran"
                    );
                    self.cell_ref.abort();
                    hook.await
                }
            }
        };
        if reason.is_normal() || reason.failure().is_some_and(|failure| !failure.is_panic()) {
            self.stage();
        }
        reason
    }

    fn stage(&mut self) {
        let stored = self.runner.state().and_then(G::__stored);
        if let (Some(pipeline), Some(stored)) = (&self.shared.pipeline, stored) {
            Stored::attach(stored, pipeline);
            Stored::stage(stored, pipeline);
        }
    }

    /// Drops the state, fails the answers that saw unsealed changes, and waits for the sealed ones.
    async fn discard(&mut self, failure: Option<&Failure>) {
        if let Some(pipeline) = &self.shared.pipeline {
            pipeline.close();
            // A turn that fails is reported as that, but nothing else tells of one that is killed.
            if failure.is_none() {
                pipeline.dirty_turns.end_turn();
            }
            pipeline.undo(&self.undone(failure));
        }
        self.runner.shut_down(StopReason::Normal, false).await;
        self.runner.drop_state(StopReason::Normal);
        if let Some(pipeline) = &self.shared.pipeline {
            poll_fn(|_| pipeline.poll_committed()).await;
        }
    }

    async fn refuse_queued(&mut self, error: &CallError) {
        for _ in 0..MOST_REFUSED {
            let Some(envelope) = self.runner.take_message() else { break };
            self.runner.refuse(envelope, error.clone());
            coop::consume_budget().await;
        }
        let silo = &self.shared.grain_type.silo;
        let _ends_early = timeout(RETRY_PAUSE, silo.shutdown_requested.cancelled()).await;
    }

    /// Leaves the table, unless there is more to do.
    async fn leave_table(&mut self) -> bool {
        let hands_off = self.shared.grain_type.hands_off();
        loop {
            let mut is_wanted = false;
            let has_left = self.shared.grain_type.remove_if(&self.shared, |is_held| {
                is_wanted = (!hands_off && self.cell_ref.has_messages())
                    || !self.shared.requests.lock().awaiting_start.is_empty();
                !is_wanted && !is_held
            });
            if has_left && hands_off {
                self.hand_off();
            }
            if has_left || is_wanted {
                return has_left;
            }
            // A sender is about to put its message in.
            tokio::task::yield_now().await;
        }
    }

    /// Sends the mail to wherever the grain goes next. It must have left the table, or it would come back.
    fn hand_off(&mut self) {
        let Some(routes) = self.shared.grain_type.routes() else { return };
        while self.cell_ref.has_messages() {
            let Some(envelope) = self.runner.take_message() else { continue };
            // A turn here that waits for it keeps the silo from stepping down.
            let from_a_turn = self.shared.grain_type.steps_down()
                && envelope.header.is_ask()
                && (envelope.header.is_from_a_turn() || self.shared.is_asked_by_remote_turns());
            let key = self.shared.identity.id.key();
            if let Err((envelope, error)) = forward(routes, key, envelope, from_a_turn) {
                self.runner.refuse(envelope, error);
            }
        }
    }
}

async fn permitted<G: Grain>(shared: &ActivationShared<G>) -> Result<(), CallError> {
    while let Some(permit) = shared.permit.as_ref().filter(|permit| !permit.holds()) {
        permit.regained().await.ok().filter(|holds| *holds).ok_or_else(evicted)?;
    }
    Ok(())
}

/// Also reached when the runtime shuts down under an activation.
impl<G: Grain> Drop for ActivationTask<G> {
    fn drop(&mut self) {
        if !self.has_left_table {
            self.shared.grain_type.remove_if(&self.shared, |_| true);
            self.shared.pipeline.iter().for_each(|pipeline| pipeline.fail(store_cut_off()));
        }
        self.shared.requests.lock().awaiting_start.clear();
        self.runner.end(StopReason::Normal);
        // Only now that its state is saved and gone, and before the silo can see itself empty.
        self.lease = None;
        self.shared.grain_type.silo.leave();
    }
}
