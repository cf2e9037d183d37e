//! The locks of one attempt, from the first request until each grain has heard the outcome.
//!
//! Every grain that was asked for its lock is told an outcome exactly once, by dropping [`Locks`]. Once the commit
//! has begun, whoever ends it owns them, so the caller may go.

use std::{future::poll_fn, sync::Arc, time::Duration};

use actors_core::{
    __private::host::{CallError, ReplyReceiver, current_host},
    ErrorKind,
};
use futures::future::Either;
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

use super::{
    attempts::Failure,
    participants::{Participant, Plan},
};
use crate::{
    error::{codec_error, stopped_while_committing},
    lock::{Attempt, LOCK_TIMEOUT, Lock},
    persistence::{Outcome, TransactionReceipt},
    remote::transaction::{LockRequest, RemoteGrain},
    runtime::silo_shared::RunningAttempt,
    store::groups::Group,
};

/// Below the limit on a call's arguments, so that the same transactions work from anywhere.
const LARGEST_GROUP: usize = 15 << 20;
/// A remote grain's refusal says what holds up its lock. It has this long to arrive.
const TIME_TO_REFUSE: Duration = Duration::from_millis(250);

pub(super) struct Locks {
    plan: Arc<Plan>,
    pub(super) attempt: Arc<Attempt>,
    /// For each of the first grains, its lock if that is in this silo.
    asked: Vec<Option<Arc<Lock>>>,
    predecessors: Vec<ReplyReceiver<()>>,
    outcome: Outcome,
    _running: RunningAttempt,
}

fn remote(grain: &Participant) -> RemoteGrain<'_> {
    grain.remote().expect("only a cluster has remote grains and coordinators without a store")
}

fn millis(time: Duration) -> u32 {
    time.as_micros().div_ceil(1000).try_into().unwrap_or(u32::MAX)
}

fn silent(limit: Duration) -> CallError {
    CallError::not_run(ErrorKind::Unreachable)
        .because(format!("its silo did not answer within {limit:?}"))
}

impl Locks {
    pub(super) fn new(plan: &Arc<Plan>, attempt: Attempt, running: RunningAttempt) -> Self {
        Self {
            plan: Arc::clone(plan),
            attempt: Arc::new(attempt),
            asked: Vec::with_capacity(plan.grains.len()),
            predecessors: Vec::new(),
            outcome: Outcome::Aborted,
            _running: running,
        }
    }

    /// Takes all the locks within `patience`. A turn of one grain may be waiting for another that is locked here.
    pub(super) async fn acquire(
        &mut self,
        patience: Duration,
        time_left: Duration,
    ) -> Result<(), Failure> {
        let (plan, began) = (Arc::clone(&self.plan), Instant::now());
        let is_from_a_turn = current_host().is_some();
        for (place, grain) in plan.grains.iter().enumerate() {
            let waited = if place == 0 { Duration::ZERO } else { began.elapsed() };
            let request = LockRequest {
                patience_ms: millis(patience.saturating_sub(waited)).max(1),
                time_left_ms: millis(time_left),
                is_follow_up: place > 0 || is_from_a_turn,
            };
            self.acquire_one(grain, request)
                .await
                .map_err(|error| Failure::of_lock(place, error))?;
        }
        Ok(())
    }

    async fn acquire_one(
        &mut self,
        grain: &Participant,
        request: LockRequest,
    ) -> Result<(), CallError> {
        let (key, attempt) = (grain.id.key(), Arc::clone(&self.attempt));
        if let Some((lock, locking)) =
            Arc::clone(&grain.grain_type).lock_here(key, (attempt, request))?
        {
            self.asked.push(Some(lock));
            self.predecessors.extend(locking.await?);
            return Ok(());
        }
        self.asked.push(None);
        let limit = request.patience() + TIME_TO_REFUSE;
        timeout(limit, remote(grain).lock(&self.attempt, request))
            .await
            .map_err(|_| silent(limit))??;
        // The cluster may have placed the grain here.
        let is_held = |lock: &Arc<Lock>| lock.holder().is_some_and(|it| it.id == self.attempt.id);
        let here = grain.grain_type.find_lock(key).filter(is_held);
        *self.asked.last_mut().expect("it was just asked") = here;
        Ok(())
    }

    /// Unlocks the grains. Fails if the attempt has seen changes of transactions that were not committed after all.
    pub(super) async fn abort(mut self) -> Result<(), Failure> {
        let predecessors = std::mem::take(&mut self.predecessors);
        drop(self);
        for mut committed in predecessors {
            poll_fn(|task| committed.poll(task.waker())).await.map_err(|_| Failure::conflict())?;
        }
        Ok(())
    }

    /// Gathers the grains' changes.
    pub(super) async fn prepare(&self) -> Result<Group, Failure> {
        let attempt = self.attempt.id;
        let ask = |(grain, lock): (&Participant, &Option<Arc<Lock>>)| match lock {
            Some(lock) => Either::Left(lock.prepare(attempt)),
            None => {
                let prepared = timeout(LOCK_TIMEOUT, remote(grain).prepare(attempt));
                Either::Right(Box::pin(async { prepared.await.map_err(|_| silent(LOCK_TIMEOUT))? }))
            }
        };
        let parts = Vec::from_iter(self.plan.grains.iter().zip(&self.asked).map(ask));
        let mut group = Group::default();
        for (place, part) in parts.into_iter().enumerate() {
            let Group { changes, sends } =
                part.await.map_err(|error| Failure::of_lock(place, error))?;
            group.changes.extend(changes);
            group.sends.extend(sends);
        }
        if group.size() > LARGEST_GROUP {
            return Err(Failure::new(
                None,
                codec_error("its changes are larger than the limit of 15 MiB"),
            ));
        }
        Ok(group)
    }

    /// Begins the commit now. The future says whether it was made, and an error that may have run that this is
    /// unknown.
    pub(super) fn commit(
        self,
        group: Group,
        receipt: Option<TransactionReceipt>,
    ) -> impl Future<Output = Result<bool, CallError>> + Send + use<> {
        let (plan, attempt, (tell, told)) =
            (Arc::clone(&self.plan), self.attempt.id, oneshot::channel());
        let here = Vec::from_iter(self.asked.iter().flatten().cloned());
        let end = self.into_ending(tell);
        match &plan.silo.storage {
            Some(storage) => {
                let unknown = |error| CallError::maybe_run(ErrorKind::Storage).because(error);
                storage.commit_transaction(group, receipt, move |made| end(made.map_err(unknown)));
                here.iter().for_each(|lock| lock.pass_on(attempt));
            }
            None => {
                let made = remote(&plan.grains[0]).commit(&group, receipt.as_ref());
                plan.silo.runtime.spawn(async move { end(made.await) });
            }
        }
        async { told.await.unwrap_or_else(|_| Err(stopped_while_committing())) }
    }

    /// What tells the grains, and then the caller, how the commit has ended.
    fn into_ending(
        mut self,
        caller: oneshot::Sender<Result<bool, CallError>>,
    ) -> impl FnOnce(Result<bool, CallError>) + Send + use<> {
        self.outcome = Outcome::Unknown;
        move |made| {
            let mut locks = self;
            locks.outcome = match &made {
                Ok(true) => Outcome::Committed,
                Err(error) if error.may_have_run() => Outcome::Unknown,
                Ok(false) | Err(_) => Outcome::Aborted,
            };
            drop(locks);
            let _caller_has_gone = caller.send(made);
        }
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        for (grain, lock) in self.plan.grains.iter().zip(&self.asked) {
            match lock {
                Some(lock) => _ = lock.release(self.attempt.id, self.outcome),
                None => remote(grain).release(self.attempt.id, self.outcome),
            }
        }
    }
}
