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

use super::{Home, Leave, steward::Minder};
use crate::{
    Grain, Stored,
    backlog::Chore,
    cluster::{Lease, evicted, forward},
    site::{Phase, cut_off, gone},
    state::restore,
};

/// How long a call waits after a failed start, before the next try.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Callers that come back at once must not put off that try for ever.
const MOST_REFUSED: usize = 65_536;

pub(crate) fn launch<G: Grain>(runner: Runner<G>, home: Arc<Home<G>>, lease: Option<Arc<Lease>>) {
    let (cell_ref, loading) = (runner.cell_ref(), Some(home.kind.site.backlog.add()));
    host::launch(Life {
        at_start: Progress::of(&cell_ref),
        cell_ref,
        runner,
        home,
        loading,
        load_error: None,
        lease,
        mailbox_first: false,
        has_retired: false,
    });
}

struct Life<G: Grain> {
    runner: Runner<G>,
    home: Arc<Home<G>>,
    cell_ref: CellRef,
    at_start: Progress,
    loading: Option<Chore>,
    load_error: Option<Box<CallError>>,
    lease: Option<Arc<Lease>>,
    /// The last state's feeds ended it before any mail had a turn.
    mailbox_first: bool,
    has_retired: bool,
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
    Left,
    Failed,
    /// Trying again at once would end the same way, so the calls that wait are failed with this.
    Unable(CallError),
}

impl<G: Grain> Lifecycle for Life<G> {
    type Actor = G;

    fn runner(&mut self) -> &mut Runner<G> {
        &mut self.runner
    }

    async fn build(&mut self) -> Result<(), Exit> {
        self.at_start = Progress::of(&self.cell_ref);
        let not_started = |reason| Exit { reason, has_started: false, is_final: false };
        let stored =
            self.load().await.ok_or(not_started(StopReason::Killed))?.map_err(|error| {
                let cause = error.to_string().into();
                self.load_error = Some(Box::new(error));
                not_started(StopReason::StartFailed(start_error(
                    G::__NAME,
                    Some(&self.home.identity.name),
                    cause,
                )))
            })?;
        let home = &*self.home;
        home.tracker.begin_state();
        let factory = home.kind.factory.as_ref().expect("only a hosted type is activated");
        self.runner.build_state(|cx| {
            let mut grain = factory(G::__wrap(stored), cx);
            match (&home.journal, G::__stored(&mut grain)) {
                (Some(journal), Some(stored)) if !Stored::belongs_to(stored, journal) => {
                    Err("it must put the `Stored` that it is given in the `#[state]` field".into())
                }
                _ => Ok(grain),
            }
        })
    }

    fn started(&mut self) {
        count(Count::Activation, G::__NAME, "");
        self.home.announce_start(&Ok(()));
        let hooks = Minder::new(self.home.clone(), self.cell_ref.clone());
        self.runner.set_hooks(hooks, self.mailbox_first);
    }

    async fn stop(&mut self, exit: Exit) -> Option<StopReason> {
        let ending = if exit.has_started {
            self.wind_up(exit.reason).await
        } else {
            self.end_failed_start(exit.reason).await
        };
        let ending = if self.home.is_evicted() { Ending::Unable(evicted()) } else { ending };
        if let Ending::Unable(error) = &ending {
            self.turn_away(error).await;
        }
        self.has_retired = self.retire().await;
        if self.has_retired {
            return Some(StopReason::Normal);
        }
        self.home.change_requests(|requests| requests.renew(&self.cell_ref));
        self.runner.next_incarnation(!matches!(ending, Ending::Left));
        None
    }
}

impl<G: Grain> Life<G> {
    async fn end_failed_start(&mut self, reason: StopReason) -> Ending {
        let ending = if let StopReason::StartFailed(error) = reason {
            self.home.announce_start(&Err(error.clone()));
            let start_failed = || CallError::not_run(ErrorKind::StartFailed).because(error);
            Ending::Unable(self.load_error.take().map_or_else(start_failed, |error| *error))
        } else {
            Ending::Left
        };
        self.discard(None).await;
        ending
    }

    /// `None` if it is killed meanwhile.
    async fn load(&mut self) -> Option<Result<Stored<G::State>, CallError>> {
        let (home, _loading) = (&*self.home, self.loading.take());
        let load = async {
            if home.kind.site.has_reached(Phase::Gone) {
                return Err(gone());
            }
            permitted(home).await?;
            let Some(journal) = &home.journal else { return Ok(Stored::new(Default::default())) };
            let record = journal.storage().load(home.identity.id.clone()).await?;
            permitted(home).await?;
            let task = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
            journal.open(record.as_ref().map(|record| record.revision()), task);
            let state = record.as_ref().map(restore::<G>).transpose()?;
            Ok(Stored::linked(state.unwrap_or_default(), journal))
        };
        let loaded = self.runner.wait_for(load.boxed()).await?;
        let loaded = loaded
            .unwrap_or_else(|panic| Err(CallError::not_run(ErrorKind::StartFailed).because(panic)));
        Some(loaded.inspect_err(|fault| {
            let (grain, key, error) = (G::__GRAIN.name, &*home.identity.name, fault.to_string());
            count(Count::LoadFailure, G::__NAME, "");
            log_limited!(error, "actors_grains", grain, grain, key, error, "load failed");
        }))
    }

    async fn wind_up(&mut self, reason: StopReason) -> Ending {
        let Progress { end, queued, handled } = self.at_start;
        let took_no_mail = queued > 0 && self.cell_ref.queued_before(end) == queued;
        self.mailbox_first =
            took_no_mail && !self.mailbox_first && self.cell_ref.stats().handled() > handled;
        let took_no_mail = took_no_mail && !self.mailbox_first;

        count(Count::Passivation, G::__NAME, "");
        self.home.requests.lock().has_started = false;
        let left_by_itself = matches!(self.home.request(), Some(Leave::Now));
        let failure = || self.home.journal.as_ref().and_then(|journal| journal.failure());
        let hook = match reason.is_normal() && failure().is_none() && !self.home.is_evicted() {
            true => self.passivate().await,
            false => StopReason::Normal,
        };
        self.discard(reason.failure().or(hook.failure())).await;

        let lost = self.home.journal.as_ref().and_then(|journal| journal.failure());
        let site = &self.home.kind.site;
        if let Some(fault) = lost.as_ref().filter(|_| site.has_reached(Phase::Draining)) {
            let first = || (self.home.identity.error("save", fault.clone()).to_string(), 0);
            site.losses.lock().get_or_insert_with(first).1 += 1;
        }
        let start_failed = || CallError::not_run(ErrorKind::StartFailed);
        match (lost, reason.failure()) {
            (Some(fault), _) if took_no_mail => {
                Ending::Unable(CallError::not_run(fault.kind()).because(fault.to_string()))
            }
            (_, Some(failure)) if took_no_mail => {
                Ending::Unable(start_failed().because(failure.clone()))
            }
            (None, None) if took_no_mail && left_by_itself => Ending::Unable(
                start_failed().because("the grain stopped itself before its first call"),
            ),
            (None, None) => Ending::Left,
            _ => Ending::Failed,
        }
    }

    fn undone(&self, failure: Option<&Failure>) -> CallError {
        let fault = CallError::maybe_run(ErrorKind::Aborted);
        match failure {
            Some(failure) => fault.because(format!("its changes were undone because {failure}")),
            None => fault.because("its changes were undone because the grain was killed"),
        }
    }

    /// Seals the state, and runs the hook. What a hook changes is kept unless it panics or overruns.
    async fn passivate(&mut self) -> StopReason {
        self.seal();
        let limit = G::__GRAIN.on_stop_timeout;
        if self.home.kind.site.has_reached(Phase::Draining) {
            self.home.tracker.begin_stop_hook();
        }
        let reason = {
            let mut hook = pin!(self.runner.shut_down(StopReason::Normal, true));
            match timeout(limit, &mut hook).await {
                Ok(reason) => reason,
                Err(_) => {
                    let (grain, key) = (G::__GRAIN.name, &*self.home.identity.name);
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
            self.seal();
        }
        reason
    }

    fn seal(&mut self) {
        let stored = self.runner.state().and_then(G::__stored);
        if let (Some(journal), Some(stored)) = (&self.home.journal, stored) {
            Stored::adopt(stored, journal);
            Stored::seal(stored, journal);
        }
    }

    /// Drops the state, fails the answers that saw unsealed changes, and waits for the sealed ones.
    async fn discard(&mut self, failure: Option<&Failure>) {
        if let Some(journal) = &self.home.journal {
            journal.close();
            // A turn that fails is reported as that, but nothing else tells of one that is killed.
            if failure.is_none() {
                journal.dirt.end_turn();
            }
            journal.undo(&self.undone(failure));
        }
        self.runner.shut_down(StopReason::Normal, false).await;
        self.runner.drop_state(StopReason::Normal);
        if let Some(journal) = &self.home.journal {
            poll_fn(|_| journal.poll_committed()).await;
        }
    }

    async fn turn_away(&mut self, fault: &CallError) {
        for _ in 0..MOST_REFUSED {
            let Some(envelope) = self.runner.take_message() else { break };
            self.runner.refuse(envelope, fault.clone());
            coop::consume_budget().await;
        }
        let site = &self.home.kind.site;
        let _ends_early = timeout(RETRY_PAUSE, site.asked_to_end.cancelled()).await;
    }

    /// Leaves the table, unless there is more to do.
    async fn retire(&mut self) -> bool {
        let hands_over = self.home.kind.hands_over();
        loop {
            let mut is_wanted = false;
            let has_left = self.home.kind.remove_if(&self.home, |is_held| {
                is_wanted = (!hands_over && self.cell_ref.has_messages())
                    || !self.home.requests.lock().awaiting_start.is_empty();
                !is_wanted && !is_held
            });
            if has_left && hands_over {
                self.hand_over();
            }
            if has_left || is_wanted {
                return has_left;
            }
            // A sender is about to put its message in.
            tokio::task::yield_now().await;
        }
    }

    /// Sends the mail to wherever the grain goes next. It must have left the table, or it would come back.
    fn hand_over(&mut self) {
        let Some(routes) = self.home.kind.routes() else { return };
        while self.cell_ref.has_messages() {
            let Some(envelope) = self.runner.take_message() else { continue };
            // A turn here that waits for it keeps the silo from stepping down.
            let from_a_turn = self.home.kind.steps_down()
                && envelope.header.is_ask()
                && (envelope.header.is_from_a_turn() || self.home.is_asked_by_far_turns());
            let key = self.home.identity.id.key();
            if let Err((envelope, fault)) = forward(routes, key, envelope, from_a_turn) {
                self.runner.refuse(envelope, fault);
            }
        }
    }
}

async fn permitted<G: Grain>(home: &Home<G>) -> Result<(), CallError> {
    while let Some(permit) = home.permit.as_ref().filter(|permit| !permit.holds()) {
        permit.regained().await.ok().filter(|holds| *holds).ok_or_else(evicted)?;
    }
    Ok(())
}

/// Also reached when the runtime shuts down under an activation.
impl<G: Grain> Drop for Life<G> {
    fn drop(&mut self) {
        if !self.has_retired {
            self.home.kind.remove_if(&self.home, |_| true);
            self.home.journal.iter().for_each(|journal| journal.fail(cut_off()));
        }
        self.home.requests.lock().awaiting_start.clear();
        self.runner.end(StopReason::Normal);
        // Only now that its state is saved and gone, and before the silo can see itself empty.
        self.lease = None;
        self.home.kind.site.leave();
    }
}
