//! A supervisor's task. It reads its children's exits and restarts them, and in the end it stops them.
//!
//! For each exit it asks the child's policy for a delay. Under `OneForOne` it releases the child with that
//! delay. Otherwise it stops the affected children, last first, waits, and starts them again in order. An
//! exit past a restart limit fails the supervisor itself, and that failure goes to its [`Escalation`].
//!
//! A group has the same task. It restarts one for one, acts on all its members at once where a supervisor
//! keeps an order, and ends only the member that passes a limit.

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

use super::{
    child::{ChildEntry, RestartUnit},
    link::{ChildExit, ChildLink},
    report::StopReport,
    restarter::pause,
};
use crate::{
    __log_limited as log_limited, Failure, StopReason, Strategy,
    cell::{ActorCell, ExitRequest, Parent, SupervisorKind},
    config::RateLimit,
    sys::{clock, sync::Mutex, watch::Watch},
};

/// Where a failure past the limit goes.
pub(super) enum Escalation {
    Nowhere,
    Actor(Weak<ActorCell>),
    Supervisor(Arc<ChildLink>),
}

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

    async fn requested(&self, desired: DesiredState) {
        self.desired.wait_for(|present| *present >= desired).await;
    }

    pub(super) fn entries(&self) -> Vec<Arc<ChildEntry>> {
        self.table.lock().entries.values().cloned().collect()
    }

    /// Those that restart with `exited`, and the `unfinished` of an earlier restart, in order.
    fn affected(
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
    fn restart_delay(&self, entry: &ChildEntry, exit: &ChildExit) -> Result<Duration, Failure> {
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
    fn restart_alone(&self, exit: &ChildExit) -> Option<Failure> {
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
    fn restart_member(&self, entry: &ChildEntry, exit: &ChildExit) {
        let unit = &entry.units[exit.unit];
        let delay = unit.policy.lock().delay_after(&exit.reason);
        match delay {
            Some(delay) => unit.link.release(delay),
            None => unit.link.end(exit.reason.clone()),
        }
        self.forget_if_ended(entry);
    }

    /// Does something to each child: last first, or in a group all at once.
    async fn for_each<'a, F: Future>(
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

    async fn stop_all(&self, entries: &[Arc<ChildEntry>], report: &mut StopReport) {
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

pub(super) struct SupervisorTask {
    pub(super) shared: Arc<SupervisorShared>,
    pub(super) exits: mpsc::UnboundedReceiver<ChildExit>,
    pub(super) escalation: Escalation,
    pub(super) report: StopReport,
}

impl SupervisorTask {
    pub(super) async fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        let failure =
            run_until(shared.requested(DesiredState::Stop), self.supervise()).await.flatten();
        shared.request(DesiredState::Stop);
        let later = self.stop_children().await;
        self.report.failure = failure.clone().or(later);
        if let (Escalation::Actor(parent), Some(failure)) = (&self.escalation, failure)
            && let Some(parent) = parent.upgrade()
        {
            parent.request_exit(ExitRequest::Fail(failure));
        }
    }

    /// Gives the first failure past a limit, if there is one meanwhile.
    ///
    /// A child may need earlier ones in order to finish, so those are restarted until their turn.
    async fn stop_children(&mut self) -> Option<Failure> {
        let Self { shared, exits, escalation, report } = self;
        let entries = shared.entries();
        report.dead_letters = shared.table.lock().dead_letters;
        let mut failure = None;
        if let Escalation::Supervisor(link) = escalation
            && let Some(reason) = link.ending()
        {
            for unit in units(&entries) {
                unit.link.end(reason.clone());
            }
            shared.stop_all(&entries, report).await;
            return Some(passed_its_limit("a supervisor".to_owned(), reason));
        }
        let mut restart_exited = |exit| failure = failure.take().or(shared.restart_alone(&exit));
        std::iter::from_fn(|| exits.try_recv().ok()).for_each(&mut restart_exited);
        for unit in units(&entries).filter(|unit| unit.link.is_held()) {
            unit.link.release(unit.policy.lock().shortest);
        }
        let restart = async {
            while let Some(exit) = exits.recv().await {
                restart_exited(exit);
            }
        };
        run_until(restart, shared.stop_all(&entries, report)).await;
        failure
    }

    /// Returns when the supervisor ends for good: by a failure, or on the word of the one above.
    async fn supervise(&mut self) -> Option<Failure> {
        let Escalation::Supervisor(link) = &self.escalation else {
            return Some(self.restart_within_limits().await);
        };
        let (link, mut stopped) = (Arc::clone(link), Vec::new());
        loop {
            let run = async {
                if let Err(failure) = self.restart(stopped, Duration::ZERO).await {
                    return failure;
                }
                link.report_started();
                self.restart_within_limits().await
            };
            let failure = run_until(link.held(), run).await;
            self.stop_for_restart(&self.shared.entries()).await;
            link.report_exit(&failure.map_or(StopReason::Restarting, StopReason::Failed));
            link.released(|| ()).await.ok()?;
            if let Some(limit) = &mut self.shared.table.lock().limit {
                limit.reset();
            }
            stopped = self.shared.entries();
            for unit in units(&stopped) {
                unit.policy.lock().reset();
            }
        }
    }

    async fn restart_within_limits(&mut self) -> Failure {
        loop {
            let restart = async {
                let (entry, delay) = self.next_joint_restart().await?;
                let affected = self.shared.affected(&entry, &[]);
                self.stop_for_restart(&affected).await;
                self.restart(affected, delay).await
            };
            if let Err(failure) = restart.await {
                return failure;
            }
        }
    }

    /// Handles exits until one needs siblings restarted. Gives that child and its delay.
    async fn next_joint_restart(&mut self) -> Result<(Arc<ChildEntry>, Duration), Failure> {
        loop {
            let exit = self.exits.recv().await.expect("the tree holds a sender");
            let Some(entry) = exited(&exit) else { continue };
            if self.shared.is_group() {
                self.shared.restart_member(&entry, &exit);
                continue;
            }
            let link = &entry.units[exit.unit].link;
            match self.shared.restart_delay(&entry, &exit) {
                Err(failure) => {
                    // A supervisor above may yet restart this one, and with it the child.
                    if !matches!(self.escalation, Escalation::Supervisor(_)) {
                        link.end(exit.reason);
                    }
                    return Err(failure);
                }
                // The child waits by itself, so that it holds up no other.
                Ok(delay) if self.shared.strategy() == Strategy::OneForOne => {
                    link.release(delay);
                    self.shared.forget_if_ended(&entry);
                }
                Ok(delay) => return Ok((entry, delay)),
            }
        }
    }

    async fn stop_for_restart(&self, entries: &[Arc<ChildEntry>]) {
        let shared = &self.shared;
        shared.for_each(entries, |entry| entry.stop_for_restart(shared.stop_deadline())).await;
    }

    /// Starts `affected` in order, after `delay`. It goes on reading exits, because a start may be
    /// waiting for the child that exited.
    async fn restart(
        &mut self,
        mut affected: Vec<Arc<ChildEntry>>,
        mut delay: Duration,
    ) -> Result<(), Failure> {
        if self.shared.is_group() {
            // Members come and go, so no later sibling can depend on their start.
            affected.iter().for_each(|member| member.release());
            return Ok(());
        }
        let is_one_for_one = self.shared.strategy() == Strategy::OneForOne;
        while !affected.is_empty() {
            let (since, mut up) = (clock::now(), 0);
            let starts = async {
                pause(delay).await;
                // After a failed start, its exit is on its way, and restarts those after it too.
                while up < affected.len() && (affected[up].restart().await || is_one_for_one) {
                    up += 1;
                }
            };
            let Some(next) = run_until(starts, self.next_joint_restart()).await else { break };
            let (entry, its_delay) = next?;
            delay = delay.saturating_sub(clock::now() - since).max(its_delay);
            affected = self.shared.affected(&entry, &affected[up..]);
            self.stop_for_restart(&affected).await;
        }
        Ok(())
    }
}

impl Drop for SupervisorTask {
    /// Also when the runtime shuts down.
    fn drop(&mut self) {
        self.shared.request(DesiredState::Stop);
        let entries = std::mem::take(&mut self.shared.table.lock().entries);
        drop(entries);
        if let Escalation::Supervisor(link) = &self.escalation {
            link.report_ended();
        }
        self.shared.report.set(Some(std::mem::take(&mut self.report)));
        if let Escalation::Supervisor(link) = &self.escalation
            && let Some(entry) = link.entry()
        {
            entry.forget_if_ended();
        }
    }
}

/// The child that exited, unless that has been dealt with.
fn exited(exit: &ChildExit) -> Option<Arc<ChildEntry>> {
    exit.entry.upgrade().filter(|entry| entry.units[exit.unit].link.is_current(exit))
}

fn units(entries: &[Arc<ChildEntry>]) -> impl Iterator<Item = &RestartUnit> {
    entries.iter().flat_map(|entry| &entry.units)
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

fn passed_its_limit(child: String, reason: StopReason) -> Failure {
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
