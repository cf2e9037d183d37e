//! Makes attempts of a transaction until one ends it, or its deadline has passed.
//!
//! Another attempt follows a transient failure, but only if the last one certainly was not committed, or if a
//! receipt would show that it was.

use std::{future::poll_fn, pin::pin, sync::Arc, time::Duration};

use actors_core::{
    __private::{
        host::CallError,
        platform::{
            simulation::{self, Record},
            unique,
        },
    },
    AskError, ErrorKind,
};
use futures::future::join_all;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep, timeout},
};
use tracing::{
    Instrument, Span, debug_span,
    field::{Empty, display},
};

use super::{
    locks::Locks,
    participants::Plan,
    receipt::Keyed,
    tx::{Tx, check_caller},
    unlabelled,
};
use crate::{
    error::is_transient,
    lock::Attempt,
    remote::{Op, command},
    runtime::silo_shared::RunningAttempt,
    sys,
    telemetry::{Count, Measure, count, measure},
};

/// The target of the spans.
const TARGET: &str = "actors_grains::transaction";
/// How long the first attempt waits for its locks. The second and the third wait this much longer each, so that a
/// slow store shuts nobody out. All stay below the time after which a silent holder loses its lock.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a retry waits for a remote grain to be active.
const LONGEST_START: Duration = Duration::from_secs(15);

/// Why an attempt gave no value.
pub(super) struct Failure {
    /// The place of the grain at which it failed.
    grain: Option<usize>,
    /// It may have run if the transaction may have been committed.
    error: CallError,
    is_transient: bool,
}

impl Failure {
    pub(super) fn new(grain: Option<usize>, error: CallError) -> Self {
        Self { grain, is_transient: is_transient(error.kind()), error }
    }

    /// Of one of the transaction's own steps, whose timeouts are not the caller's.
    fn of_step(grain: Option<usize>, error: CallError) -> Self {
        let is_transient = is_transient(error.kind()) || error.kind() == ErrorKind::Timeout;
        Self { grain, error, is_transient }
    }

    /// Of locking or preparing a grain.
    pub(super) fn of_lock(grain: usize, error: CallError) -> Self {
        Self::of_step(Some(grain), error.into_not_run())
    }

    pub(super) fn of_call(grain: usize, error: &AskError) -> Self {
        let (handler, error) = (error.handler(), CallError::from(error.clone()));
        let cause = error.cause().map(|cause| format!(": {cause}")).unwrap_or_default();
        let error =
            CallError::not_run(error.kind()).because(format!("in its call to `{handler}`{cause}"));
        Self::new(Some(grain), error)
    }

    pub(super) fn conflict() -> Self {
        let cause = "the store refused it or a transaction before it, because a grain had been loaded again or an \
                     idempotency key had been used";
        Self::new(None, CallError::not_run(ErrorKind::Aborted).because(cause))
    }

    pub(super) fn for_later_calls(&self) -> CallError {
        let cause = format!("its transaction has failed already: {}", self.error);
        CallError::not_run(ErrorKind::Aborted).because(cause)
    }

    fn describe(&self, plan: &Plan) -> String {
        let Some(grain) = self.grain.map(|place| &plan.grains[place]) else {
            return self.error.to_string();
        };
        let info = grain.grain_type.info();
        let name = (info.name_of)(grain.id.key()).unwrap_or_default();
        format!("{} {name:?}: {}", info.actor, self.error)
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self::new(None, error)
    }
}

/// How a transaction has ended, if not with an error.
enum Ending<T, E> {
    Committed(T),
    /// An earlier run with its key was committed.
    Repeated(T),
    Aborted(E),
}

struct Attempts<T, C> {
    plan: Arc<Plan>,
    keyed: Option<Keyed<T>>,
    closure: C,
    began: Instant,
    timeout: Duration,
    first_id: Option<u64>,
    retries: u32,
    /// A commit is under way, or has had an unknown outcome.
    may_be_committed: bool,
    last_failure: Option<Failure>,
}

pub(super) async fn run<T, E, F: Future<Output = Result<T, E>>>(
    plan: Arc<Plan>,
    timeout: Duration,
    keyed: Option<Keyed<T>>,
    closure: impl Fn(Tx) -> F,
) -> Result<Result<T, E>, AskError> {
    let (grains, line) = (plan.grains.len(), display(plan.origin));
    let span = debug_span!(
        target: TARGET, "transaction", grains, line, attempts = Empty, outcome = Empty, otel.status_code = Empty
    );
    let silo = Arc::clone(&plan.silo);
    let mut running = pin!(async move {
        let (began, (first_id, retries, may_be_committed, last_failure)) =
            (Instant::now(), Default::default());
        Attempts {
            plan,
            keyed,
            closure,
            began,
            timeout,
            first_id,
            retries,
            may_be_committed,
            last_failure,
        }
        .run(&span)
        .await
    });
    poll_fn(|task| {
        // The caller need not be on a runtime.
        let _runtime = Handle::try_current().is_err().then(|| silo.runtime.enter());
        running.as_mut().poll(task)
    })
    .await
}

impl<T, E, F: Future<Output = Result<T, E>>, C: Fn(Tx) -> F> Attempts<T, C> {
    async fn run(mut self, span: &Span) -> Result<Result<T, E>, AskError> {
        let ending = timeout(self.timeout, self.repeat()).instrument(span.clone()).await;
        let ending = ending.unwrap_or_else(|_| Err(self.timed_out()));
        let (outcome, what, value) = match ending {
            Ok(Ending::Committed(value)) => ("committed", Count::TransactionCommit, Ok(Ok(value))),
            Ok(Ending::Repeated(value)) => ("repeated", Count::RepeatedCall, Ok(Ok(value))),
            Ok(Ending::Aborted(error)) => ("aborted", Count::TransactionAbort, Ok(Err(error))),
            Err(failure) => ("failed", Count::TransactionFailure, Err(self.error(failure))),
        };
        count(what, self.actor(), "");
        measure(Measure::TransactionTime, self.actor(), "", self.began.elapsed().as_secs_f64());
        let status = value.is_err().then_some("ERROR");
        span.record("attempts", self.retries + 1)
            .record("outcome", outcome)
            .record("otel.status_code", status);
        value
    }

    /// The type that metrics name.
    fn actor(&self) -> &'static str {
        self.plan.grains[0].grain_type.info().actor
    }

    fn timed_out(&self) -> Failure {
        let mut cause = format!("it did not end within {:?}", self.timeout);
        if let Some(last) = &self.last_failure {
            cause += &format!(
                ", and attempt {} failed with {}",
                self.retries,
                last.describe(&self.plan)
            );
        }
        CallError::not_run(ErrorKind::Timeout).because(cause).into()
    }

    fn error(&self, Failure { grain, error, .. }: Failure) -> AskError {
        let error = if self.may_be_committed { error.into_maybe_run() } else { error };
        let error = match grain {
            Some(place) => self.plan.grains[place].error(error),
            None => unlabelled(error),
        };
        simulation::record(Record::Other, || error.to_string());
        error
    }

    async fn repeat(&mut self) -> Result<Ending<T, E>, Failure> {
        check_caller(&self.plan)?;
        if self.plan.silo.storage.is_some() || self.plan.grains[0].remote().is_none() {
            self.plan.silo.group_storage()?;
        }
        loop {
            let running = RunningAttempt::new(&self.plan.silo);
            self.plan.silo.shutdown.admit()?;
            let failure = match self.attempt(running).await {
                Ok(ending) => return Ok(ending),
                Err(failure) => failure,
            };
            let pause = sys::retry_pause(self.retries);
            let is_safe = !self.may_be_committed || self.keyed.is_some();
            if !(failure.is_transient && is_safe && self.began.elapsed() + pause < self.timeout) {
                return Err(failure);
            }
            count(Count::TransactionRetry, self.actor(), "");
            simulation::record(Record::Other, || {
                format!("a transaction tries again after {}", failure.describe(&self.plan))
            });
            (self.retries, self.last_failure) = (self.retries + 1, Some(failure));
            sleep(pause).await;
            self.await_grains().await;
        }
    }

    /// Waits until each remote grain is active, so that no lock is held while one loads or finds a new silo.
    async fn await_grains(&self) {
        let remote =
            self.plan.grains.iter().filter(|it| it.grain_type.find_lock(it.id.key()).is_none());
        let left = Some(self.timeout.saturating_sub(self.began.elapsed()).min(LONGEST_START));
        let starts = remote.filter_map(|grain| grain.remote());
        let starts = Vec::from_iter(
            starts.map(|it| command(it.router, it.key, Op::Start, String::new(), left)),
        );
        // The next attempt meets any error again.
        let _ = timeout(LONGEST_START, join_all(starts)).await;
    }

    async fn stored(&self) -> Result<Option<Ending<T, E>>, Failure> {
        let Some(keyed) = &self.keyed else { return Ok(None) };
        let stored = keyed.stored(&self.plan).await.map_err(|error| Failure::of_step(None, error));
        Ok(stored?.map(if self.may_be_committed { Ending::Committed } else { Ending::Repeated }))
    }

    async fn attempt(&mut self, running: RunningAttempt) -> Result<Ending<T, E>, Failure> {
        if let Some(ending) = self.stored().await? {
            return Ok(ending);
        }
        let Plan { origin, digests, .. } = &*self.plan;
        let (file, line) = (origin.file().into(), origin.line());
        let id = unique();
        let first = *self.first_id.get_or_insert(id);
        let attempt = Attempt { id, first, file, line, grains: digests.clone() };
        let span = debug_span!(target: TARGET, "lock", attempt = attempt.short_id());
        let mut locks = Locks::new(&self.plan, attempt, running);
        let (patience, left) = (
            PATIENCE * (self.retries + 1).min(3),
            self.timeout.saturating_sub(self.began.elapsed()),
        );
        locks.acquire(patience, left).instrument(span).await?;

        let uncommitted = match Tx::run(&self.plan, &locks.attempt, &self.closure).await {
            Ok(Ok(value)) => {
                let committed = self.commit(locks, value);
                return committed.instrument(debug_span!(target: TARGET, "commit")).await;
            }
            Ok(Err(error)) => Ok(Ending::Aborted(error)),
            Err(failure) => Err(failure),
        };
        locks.abort().await?;
        // What the closure refused may be what an earlier run with its key has done.
        self.stored().await?.map_or(uncommitted, Ok)
    }

    async fn commit(&mut self, locks: Locks, value: T) -> Result<Ending<T, E>, Failure> {
        let receipt =
            self.keyed.as_ref().map(|keyed| keyed.receipt(&self.plan, &value)).transpose()?;
        let group = locks.prepare().await?;
        let was_in_doubt = std::mem::replace(&mut self.may_be_committed, true);
        let made = locks.commit(group, receipt).await;
        self.may_be_committed = was_in_doubt || made.as_ref().is_err_and(CallError::may_have_run);
        if made? { Ok(Ending::Committed(value)) } else { Err(Failure::conflict()) }
    }
}
