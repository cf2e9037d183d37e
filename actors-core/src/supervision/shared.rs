//! What a supervisor's handles and its task share: its table of children, and what it does to them.
//!
//! A group restarts one for one, acts on all its members at once where a supervisor keeps an order, and ends
//! only the member that passes a limit.

use std::{
    collections::BTreeMap,
    error::Error,
    fmt,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::future::{Either, join_all, select};
use tokio::{runtime::Handle, sync::mpsc, task::unconstrained};

use super::{child::ChildEntry, link::ChildExit, report::StopReport};
use crate::{
    __log_limited as log_limited, Failure, StopReason, Strategy,
    cell::{Parent, SupervisorKind},
    config::RateLimit,
    sys::{clock, sync::Mutex, watch::Watch},
};

/// What its handles have asked of a supervisor. It only ever moves down this list.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum DesiredState {
    Run,
    Stop,
    Kill,
}

/// What a supervisor's handles and its task share.
pub(super) struct SupervisorShared {
    pub(super) kind: SupervisorKind,
    /// The supervisor whose child it is, if any.
    pub(super) above: Weak<SupervisorShared>,
    /// What its children belong to: itself, or the actor whose own they are.
    pub(super) parent: Parent,
    pub(super) runtime: Handle,
    pub(super) exits: mpsc::UnboundedSender<ChildExit>,
    pub(super) desired: Watch<DesiredState>,
    pub(super) report: Watch<Option<StopReport>>,
    pub(super) table: Mutex<ChildTable>,
}

pub(super) struct ChildTable {
    /// By [`ChildEntry::order`].
    pub(super) entries: BTreeMap<u64, Arc<ChildEntry>>,
    /// Of children that ended and were forgotten.
    pub(super) dead_letters: u64,
    pub(super) limit: Option<RateLimit>,
    pub(super) stop_deadline: Duration,
}

impl SupervisorShared {
    pub(super) fn is_group(&self) -> bool {
        self.kind == SupervisorKind::Group
    }

    pub(super) fn strategy(&self) -> Strategy {
        match self.kind {
            SupervisorKind::Supervisor(strategy) => strategy,
            SupervisorKind::Group => Strategy::OneForOne,
        }
    }

    /// Whether it is stopping, or a stop above is going to reach it.
    pub(super) fn is_in_stopping_tree(&self) -> bool {
        *self.desired.borrow() != DesiredState::Run
            || self.above.upgrade().is_some_and(|above| above.is_in_stopping_tree())
    }

    pub(super) fn request(&self, desired: DesiredState) {
        // Under this lock, a new child is either in time for the stop or sees it.
        let _table = self.table.lock();
        self.desired.modify_if(|present| {
            let escalates = desired > *present;
            if escalates {
                *present = desired;
            }
            escalates
        });
    }

    pub(super) async fn requested(&self, desired: DesiredState) {
        self.desired.wait_for(|present| *present >= desired).await;
    }

    pub(super) fn entries(&self) -> Vec<Arc<ChildEntry>> {
        self.table.lock().entries.values().cloned().collect()
    }

    /// Those that restart with `exited`, and the `unfinished` of an earlier restart, in order.
    pub(super) fn affected(
        &self,
        exited: &Arc<ChildEntry>,
        unfinished: &[Arc<ChildEntry>],
    ) -> Vec<Arc<ChildEntry>> {
        let (first, last) = self.strategy().affected(exited.order).into_inner();
        let first = unfinished.first().map_or(first, |earliest| first.min(earliest.order));
        self.table.lock().entries.range(first..=last).map(|(_, child)| Arc::clone(child)).collect()
    }

    /// Lets go of a child that has ended. Call after its end, and after each release.
    pub(super) fn forget_if_ended(&self, entry: &ChildEntry) {
        let Some(dead_letters) = entry.dead_letters_if_ended() else { return };
        let mut table = self.table.lock();
        // A stop reports on the children that it found, and an exit that is yet to be seen needs its own.
        let is_needed =
            self.is_in_stopping_tree() || entry.units.iter().any(|unit| unit.link.is_held());
        // The caller's reference is the last, so nothing is dropped under the lock.
        if !is_needed && table.entries.remove(&entry.order).is_some() {
            table.dead_letters += dead_letters;
        }
    }

    /// Counts a restart against the limit of all children together, unless it would pass that.
    fn admit_restart(&self) -> bool {
        self.table.lock().limit.as_mut().is_none_or(|limit| limit.admit(clock::now()))
    }

    pub(super) fn stop_deadline(&self) -> Duration {
        self.table.lock().stop_deadline
    }

    /// The delay before the child's next start, unless that would pass a limit.
    pub(super) fn restart_delay(
        &self,
        entry: &ChildEntry,
        exit: &ChildExit,
    ) -> Result<Duration, Failure> {
        let delay = entry.units[exit.unit].policy.lock().delay_after(&exit.reason);
        delay.filter(|_| self.admit_restart()).ok_or_else(|| {
            let failure = passed_its_limit(entry.label(), exit.reason.clone());
            log_limited!(
                error,
                "actors_core",
                "",
                failure = failure.message(),
                "supervisor failure"
            );
            failure
        })
    }

    /// Restarts or ends a child, whatever the strategy.
    pub(super) fn restart_alone(&self, exit: &ChildExit) -> Option<Failure> {
        let entry = exited(exit)?;
        if self.is_group() {
            self.restart_member(&entry, exit);
            return None;
        }
        let (link, delay_or_failure) =
            (&entry.units[exit.unit].link, self.restart_delay(&entry, exit));
        match delay_or_failure {
            Ok(delay) => link.release(delay),
            Err(_) => link.end(exit.reason.clone()),
        }
        delay_or_failure.err()
    }

    /// Restarts or ends a group's member, which has logged its own failure.
    pub(super) fn restart_member(&self, entry: &ChildEntry, exit: &ChildExit) {
        let unit = &entry.units[exit.unit];
        let delay = unit.policy.lock().delay_after(&exit.reason);
        match delay {
            Some(delay) => unit.link.release(delay),
            None => unit.link.end(exit.reason.clone()),
        }
        self.forget_if_ended(entry);
    }

    /// Does something to each child: last first, or in a group all at once.
    pub(super) async fn for_each<'a, F: Future>(
        &self,
        entries: &'a [Arc<ChildEntry>],
        act: impl Fn(&'a ChildEntry) -> F,
    ) -> Vec<F::Output> {
        if self.is_group() {
            // Under Tokio's budget, all would be polled again for every 128 whose deadline has passed.
            return join_all(Vec::from_iter(entries.iter().map(|it| unconstrained(act(it))))).await;
        }
        let mut outputs = Vec::new();
        for entry in entries.iter().rev() {
            outputs.push(act(entry).await);
        }
        outputs
    }

    pub(super) async fn stop_all(&self, entries: &[Arc<ChildEntry>], report: &mut StopReport) {
        for stopped in self.for_each(entries, |entry| self.stop_one(entry)).await {
            report.absorb(stopped);
        }
    }

    async fn stop_one(&self, entry: &ChildEntry) -> StopReport {
        let mut report = StopReport::default();
        let stop = entry.stop(self.stop_deadline(), &mut report);
        if run_until(self.requested(DesiredState::Kill), stop).await.is_none() {
            entry.kill(&mut report).await;
        }
        report
    }
}

/// The child that exited, unless that has been dealt with.
pub(super) fn exited(exit: &ChildExit) -> Option<Arc<ChildEntry>> {
    exit.entry.upgrade().filter(|entry| entry.units[exit.unit].link.is_current(exit))
}

/// The value of `work`, unless `interruption` comes first.
pub(super) async fn run_until<T>(
    interruption: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> Option<T> {
    match select(pin!(interruption), pin!(work)).await {
        Either::Left(_) => None,
        Either::Right((value, _)) => Some(value),
    }
}

pub(super) fn passed_its_limit(child: String, reason: StopReason) -> Failure {
    #[derive(Debug)]
    struct PassedLimit(String, StopReason);

    impl fmt::Display for PassedLimit {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{} passed a restart limit: {}", self.0, self.1)
        }
    }

    impl Error for PassedLimit {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            self.1.failure()?.unquoted_source()
        }
    }

    Failure::error("child", Box::new(PassedLimit(child, reason)))
}
