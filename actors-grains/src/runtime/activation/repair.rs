//! Repairs: an operator replaces a grain's state, or deletes all that it owns.
//!
//! # Protocol
//!
//! A repair is made by the activation's own task, between two incarnations. So it holds the key's place in the
//! table and its lease, no turn runs beside it, and the next turn starts from a new load.
//!
//! 1. The repair joins the activation's `Requests`, which passivates the grain after its current turn. A grain
//!    that was not active gets an activation that has the repair from its start, and so is never loaded for it.
//! 2. After [`OVERDUE`], the passivation stops waiting for open replies and reentrant turns. If it has still not
//!    begun after [`PATIENCE`], the incarnation is killed.
//! 3. Before the next load, the task claims the record, which fences any earlier activation, and writes.
//! 4. The grain is loaded again only if calls wait for it. Otherwise its start hook could undo a deletion.
//!
//! A repair that has not begun after [`DEADLINE`] is withdrawn, so that it cannot land long after its error.

use std::{sync::Arc, time::Duration};

use actors_core::{__private::host::CallError, ErrorKind};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::{sync::oneshot, time::timeout};

use super::{Activation, ActivationShared};
use crate::{
    Grain,
    error::{stopped_while_committing, unsupported},
    grain::restore,
    permit::Lease,
    runtime::GrainType,
    store::Record,
    sys,
    telemetry::log_change,
};

const OVERDUE: Duration = Duration::from_secs(4);
const PATIENCE: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(20);
/// The most that wait for one grain.
const MOST_WAITING: usize = 16;

/// The arguments of `$repair`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Repair {
    Replace { version: u32, data: ByteBuf },
    Delete,
}

impl Repair {
    fn action(&self) -> &'static str {
        match self {
            Self::Replace { .. } => "replace_state",
            Self::Delete => "delete",
        }
    }
}

type Outcome = Result<(), CallError>;

#[derive(Default)]
pub(super) struct Repairs {
    /// Those that have not begun, oldest first.
    waiting: Vec<(Arc<Repair>, oneshot::Sender<Outcome>)>,
    is_overdue: bool,
}

impl<G: Grain> GrainType<G> {
    /// Asks for a repair, which goes on if the future is dropped.
    pub(crate) fn repair(
        self: &Arc<Self>,
        key: &[u8],
        repair: Repair,
        lease: Option<&Arc<Lease>>,
    ) -> Result<impl Future<Output = Outcome> + Send + use<G>, CallError> {
        let storage = self.silo.storage()?;
        match &repair {
            Repair::Replace { .. } if !G::__GRAIN.has_state => {
                return Err(unsupported("it has no state"));
            }
            Repair::Replace { version, data } => {
                crate::codec::drop_caught(restore::<G>(&Record::new(0, *version, &data[..]))?);
            }
            Repair::Delete => storage.check_erasable()?,
        }
        let (repair, (done, outcome)) = (Arc::new(repair), oneshot::channel());
        let mut unasked = Some((Arc::clone(&repair), done));
        let mut ask = |activation: &Activation<G>| {
            if let Some(repair) = unasked.take() {
                activation.shared.add_repair(repair);
            }
        };
        let activation = match self.find(key) {
            Some(found) => found,
            None => self.activate_with(key, lease, false, &mut ask)?,
        };
        ask(&activation);
        let (shared, cell_ref) = (Arc::clone(&activation.shared), activation.route.cell_ref());
        cell_ref.wake();

        let watch = self.silo.runtime.spawn(async move {
            let mut outcome = outcome;
            if let Ok(outcome) = timeout(OVERDUE, &mut outcome).await {
                return outcome;
            }
            shared.mark_repairs_overdue();
            cell_ref.wake();
            if let Ok(outcome) = timeout(PATIENCE - OVERDUE, &mut outcome).await {
                return outcome;
            }
            if shared.holds_up(&repair) {
                shared.log_change("kill", None);
                cell_ref.abort();
            }
            if let Ok(outcome) = timeout(DEADLINE - PATIENCE, &mut outcome).await {
                return outcome;
            }
            if shared.withdraw_repair(&repair) {
                let cause = "the grain's turn blocks its thread, or its stop hook or last commit has not ended";
                let error = CallError::not_run(ErrorKind::Timeout).because(cause);
                shared.log_change(repair.action(), Some(&error));
                return Ok(Err(error));
            }
            outcome.await
        });
        Ok(async move {
            watch.await.ok().and_then(Result::ok).unwrap_or_else(|| Err(stopped_while_committing()))
        })
    }
}

impl<G: Grain> ActivationShared<G> {
    fn add_repair(&self, (repair, done): (Arc<Repair>, oneshot::Sender<Outcome>)) {
        self.change_requests(|requests| {
            let waiting = &mut requests.repairs.get_or_insert_default().waiting;
            if waiting.len() < MOST_WAITING {
                return waiting.push((repair, done));
            }
            let cause = format!("{MOST_WAITING} repairs wait for this grain");
            let _received = done.send(Err(CallError::not_run(ErrorKind::Full).because(cause)));
        });
    }

    fn log_change(&self, action: &str, error: Option<&CallError>) {
        log_change(G::__GRAIN.name, &self.identity.name, action, error);
    }

    /// Whether the repair waits for a start or a turn to end.
    fn holds_up(&self, repair: &Arc<Repair>) -> bool {
        let requests = self.requests.lock();
        let mut waiting = requests.repairs.iter().flat_map(|repairs| &repairs.waiting);
        !requests.is_ending && waiting.any(|(other, _)| Arc::ptr_eq(other, repair))
    }

    /// Removes the first repair that is `wanted`.
    fn take_repair(
        &self,
        wanted: impl Fn(&Arc<Repair>) -> bool,
    ) -> Option<(Arc<Repair>, oneshot::Sender<Outcome>)> {
        self.change_requests(|requests| {
            let waiting = &mut requests.repairs.as_deref_mut()?.waiting;
            let taken = waiting.remove(waiting.iter().position(|(repair, _)| wanted(repair))?);
            requests.repairs.take_if(|left| left.waiting.is_empty());
            Some(taken)
        })
    }

    fn withdraw_repair(&self, repair: &Arc<Repair>) -> bool {
        self.take_repair(|other| Arc::ptr_eq(other, repair)).is_some()
    }

    pub(super) fn has_repairs(&self) -> bool {
        self.has_request() && self.requests.lock().repairs.is_some()
    }

    fn mark_repairs_overdue(&self) {
        self.requests.lock().repairs.iter_mut().for_each(|repairs| repairs.is_overdue = true);
    }

    pub(super) fn has_overdue_repair(&self) -> bool {
        self.requests.lock().repairs.as_ref().is_some_and(|repairs| repairs.is_overdue)
    }

    /// Fails those that wait, since the activation is gone.
    pub(super) fn refuse_repairs(&self, error: impl Fn() -> CallError) {
        while let Some((_, done)) = self.take_repair(|_| true) {
            let _abandoned = done.send(Err(error()));
        }
    }

    /// Call only from the activation's task, while there is no incarnation.
    pub(super) async fn make_repairs(&self) {
        // There is nothing left to kill.
        self.requests.lock().is_ending = true;
        while let Some((repair, done)) = self.take_repair(|_| true) {
            let outcome = self.make_repair(&repair).await;
            self.log_change(repair.action(), outcome.as_ref().err());
            self.grain_type.pauses.remove(self.identity.id.key());
            let _abandoned = done.send(outcome);
        }
    }

    async fn make_repair(&self, repair: &Repair) -> Outcome {
        let (silo, grain) = (&self.grain_type.silo, &self.identity.id);
        let storage = silo.storage()?;
        self.permitted().await?;
        let claimed = storage.load(grain.clone()).await?;
        self.permitted().await?;
        if let Repair::Replace { version, data } = repair {
            let record = Record::new(sys::new_revision(), *version, &data[..]);
            return storage.overwrite(grain, claimed, Some(record)).await;
        }
        // The record goes last, so that a grain whose deletion has failed can still be found.
        match &silo.reminders {
            Some(reminders) => {
                let all = reminders.list(grain).await?;
                try_join_all(all.iter().map(|it| reminders.cancel(grain, it.name().to_owned())))
                    .await?;
            }
            None => storage.erase_reminders(grain).await?,
        }
        storage.erase(grain).await?;
        storage.overwrite(grain, claimed, None).await
    }
}
