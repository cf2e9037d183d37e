//! A supervisor's task: it carries out restarts, and at last the stop.

use std::{
    collections::BTreeMap,
    error::Error,
    fmt,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::future::{Either, select};
use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
    time::Instant,
};

use super::{
    StopReport, Strategy,
    keeper::pause,
    leash::{Fall, Leash},
    member::{Member, Unit},
    policy::RateLimit,
};
use crate::{
    __private::log_limited,
    Failure, StopReason,
    snapshot::Parent,
    sync::Mutex,
    vitals::{Order, Vitals},
};

/// Where a failure past the limit goes.
pub(super) enum Above {
    Nobody,
    Actor(Weak<Vitals>),
    Supervisor(Arc<Leash>),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Request {
    Run,
    Stop,
    Kill,
}

/// What a supervisor's handles and its task share.
pub(super) struct Tree {
    pub(super) strategy: Strategy,
    /// What its children belong to: itself, or the actor whose own they are.
    pub(super) parent: Parent,
    pub(super) runtime: Handle,
    pub(super) falls: mpsc::UnboundedSender<Fall>,
    pub(super) request: watch::Sender<Request>,
    pub(super) report: watch::Sender<Option<StopReport>>,
    pub(super) roster: Mutex<Roster>,
}

pub(super) struct Roster {
    /// By [`Member::place`].
    pub(super) members: BTreeMap<u64, Arc<Member>>,
    /// Of children that ended and were forgotten.
    pub(super) dead_letters: u64,
    pub(super) limit: Option<RateLimit>,
    pub(super) stop_deadline: Duration,
}

impl Tree {
    pub(super) fn ask_to(&self, request: Request) {
        // Under this lock, a new member is either in time for the stop or sees it.
        let _roster = self.roster.lock();
        self.request.send_if_modified(|present| {
            let escalates = request > *present;
            if escalates {
                *present = request;
            }
            escalates
        });
    }

    async fn asked_to(&self, request: Request) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self.request.subscribe().wait_for(|present| *present >= request).await;
    }

    pub(super) fn members(&self) -> Vec<Arc<Member>> {
        self.roster.lock().members.values().cloned().collect()
    }

    /// Those that restart with `fallen`, and the `unfinished` of an earlier group, in order.
    fn group(&self, fallen: &Arc<Member>, unfinished: &[Arc<Member>]) -> Vec<Arc<Member>> {
        let (first, last) = self.strategy.affected(fallen.place).into_inner();
        let first = unfinished.first().map_or(first, |earliest| first.min(earliest.place));
        self.roster.lock().members.range(first..=last).map(|(_, it)| Arc::clone(it)).collect()
    }

    /// Lets go of a child that has ended. Call after its end, and after each release.
    pub(super) fn forget_if_ended(&self, member: &Member) {
        let Some(dead_letters) = member.dead_letters_if_ended() else { return };
        let mut roster = self.roster.lock();
        // A stop reports on the members that it found, and a fall that is yet to be seen needs its own.
        let is_needed = *self.request.borrow() != Request::Run
            || member.units.iter().any(|unit| unit.leash.is_held());
        // The caller's reference is the last, so nothing is dropped under the lock.
        if !is_needed && roster.members.remove(&member.place).is_some() {
            roster.dead_letters += dead_letters;
        }
    }

    /// Counts a restart against the limit of all children together, unless it would pass that.
    fn admit_restart(&self) -> bool {
        self.roster.lock().limit.as_mut().is_none_or(|limit| limit.admit(Instant::now()))
    }

    fn stop_deadline(&self) -> Duration {
        self.roster.lock().stop_deadline
    }

    /// The delay before the child's next start, unless that would pass a limit.
    fn judge(&self, member: &Member, fall: &Fall) -> Result<Duration, Failure> {
        let delay = member.units[fall.unit].policy.lock().delay_after(&fall.reason);
        delay.filter(|_| self.admit_restart()).ok_or_else(|| {
            let failure = passed_its_limit(member.label(), fall.reason.clone());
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
    fn settle_alone(&self, fall: &Fall) -> Option<Failure> {
        let member = fallen(fall)?;
        let (leash, verdict) = (&member.units[fall.unit].leash, self.judge(&member, fall));
        match verdict {
            Ok(delay) => leash.release(delay),
            Err(_) => leash.end(fall.reason.clone()),
        }
        verdict.err()
    }

    async fn stop_in_reverse(&self, members: &[Arc<Member>], report: &mut StopReport) {
        for member in members.iter().rev() {
            let stop = member.stop(self.stop_deadline(), report);
            if first(self.asked_to(Request::Kill), stop).await.is_none() {
                member.kill(report).await;
            }
        }
    }
}

pub(super) struct Driver {
    pub(super) tree: Arc<Tree>,
    pub(super) falls: mpsc::UnboundedReceiver<Fall>,
    pub(super) above: Above,
    pub(super) report: StopReport,
}

impl Driver {
    pub(super) async fn run(mut self) {
        let tree = Arc::clone(&self.tree);
        let failure = first(tree.asked_to(Request::Stop), self.supervise()).await.flatten();
        tree.ask_to(Request::Stop);
        let later = self.stop_children().await;
        self.report.failure = failure.clone().or(later);
        if let (Above::Actor(parent), Some(failure)) = (&self.above, failure) {
            parent.upgrade().inspect(|parent| parent.order(Order::Fail(failure)));
        }
    }

    /// Gives the first failure past a limit, if there is one meanwhile.
    ///
    /// A child may need earlier ones in order to finish, so those are restarted until their turn.
    async fn stop_children(&mut self) -> Option<Failure> {
        let Self { tree, falls, above, report } = self;
        let members = tree.members();
        report.dead_letters = tree.roster.lock().dead_letters;
        let mut failure = None;
        if let Above::Supervisor(leash) = above
            && let Some(reason) = leash.ending()
        {
            units(&members).for_each(|unit| unit.leash.end(reason.clone()));
            tree.stop_in_reverse(&members, report).await;
            return Some(passed_its_limit("a supervisor".to_owned(), reason));
        }
        let mut settle = |fall| failure = failure.take().or(tree.settle_alone(&fall));
        std::iter::from_fn(|| falls.try_recv().ok()).for_each(&mut settle);
        for unit in units(&members).filter(|unit| unit.leash.is_held()) {
            unit.leash.release(unit.policy.lock().shortest);
        }
        let restart = async {
            while let Some(fall) = falls.recv().await {
                settle(fall);
            }
        };
        first(restart, tree.stop_in_reverse(&members, report)).await;
        failure
    }

    /// Returns when the supervisor ends for good: by a failure, or on the word of the one above.
    async fn supervise(&mut self) -> Option<Failure> {
        let Above::Supervisor(leash) = &self.above else {
            return Some(self.restart_within_limits().await);
        };
        let (leash, mut resting) = (Arc::clone(leash), Vec::new());
        loop {
            let life = async {
                if let Err(failure) = self.bring_up(resting, Duration::ZERO).await {
                    return failure;
                }
                leash.rise();
                self.restart_within_limits().await
            };
            let failure = first(leash.held(), life).await;
            self.take_down(&self.tree.members()).await;
            leash.fall(&failure.map_or(StopReason::Restarting, StopReason::Failed));
            leash.released(|| ()).await.ok()?;
            self.tree.roster.lock().limit.iter_mut().for_each(RateLimit::reset);
            resting = self.tree.members();
            units(&resting).for_each(|unit| unit.policy.lock().reset());
        }
    }

    async fn restart_within_limits(&mut self) -> Failure {
        loop {
            let restart = async {
                let (member, delay) = self.next_group_restart().await?;
                let group = self.tree.group(&member, &[]);
                self.take_down(&group).await;
                self.bring_up(group, delay).await
            };
            if let Err(failure) = restart.await {
                return failure;
            }
        }
    }

    /// Judges falls until one needs a group restarted. Gives that child and its delay.
    async fn next_group_restart(&mut self) -> Result<(Arc<Member>, Duration), Failure> {
        loop {
            let fall = self.falls.recv().await.expect("the tree holds a sender");
            let Some(member) = fallen(&fall) else { continue };
            let leash = &member.units[fall.unit].leash;
            match self.tree.judge(&member, &fall) {
                Err(failure) => {
                    // A supervisor above may yet restart this one, and with it the child.
                    if !matches!(self.above, Above::Supervisor(_)) {
                        leash.end(fall.reason);
                    }
                    return Err(failure);
                }
                // The child waits by itself, so that it holds up no other.
                Ok(delay) if self.tree.strategy == Strategy::OneForOne => {
                    leash.release(delay);
                    self.tree.forget_if_ended(&member);
                }
                Ok(delay) => return Ok((member, delay)),
            }
        }
    }

    async fn take_down(&self, group: &[Arc<Member>]) {
        for member in group.iter().rev() {
            member.take_down(self.tree.stop_deadline()).await;
        }
    }

    /// Starts `group` in order, after `delay`. It goes on reading falls, because a start may be
    /// waiting for the child that fell.
    async fn bring_up(
        &mut self,
        mut group: Vec<Arc<Member>>,
        mut delay: Duration,
    ) -> Result<(), Failure> {
        let is_one_for_one = self.tree.strategy == Strategy::OneForOne;
        while !group.is_empty() {
            let (since, mut up) = (Instant::now(), 0);
            let starts = async {
                pause(delay).await;
                // After a failed start, its fall is on its way, and restarts those after it too.
                while up < group.len() && (group[up].bring_up().await || is_one_for_one) {
                    up += 1;
                }
            };
            let Some(next) = first(starts, self.next_group_restart()).await else { break };
            let (member, its_delay) = next?;
            delay = delay.saturating_sub(since.elapsed()).max(its_delay);
            group = self.tree.group(&member, &group[up..]);
            self.take_down(&group).await;
        }
        Ok(())
    }
}

impl Drop for Driver {
    /// Also when the runtime shuts down.
    fn drop(&mut self) {
        self.tree.ask_to(Request::Stop);
        let members = std::mem::take(&mut self.tree.roster.lock().members);
        drop(members);
        if let Above::Supervisor(leash) = &self.above {
            leash.cut();
        }
        self.tree.report.send_replace(Some(std::mem::take(&mut self.report)));
        if let Above::Supervisor(leash) = &self.above {
            leash.member().inspect(|member| member.forget_if_ended());
        }
    }
}

/// The child that fell, unless that has been dealt with.
fn fallen(fall: &Fall) -> Option<Arc<Member>> {
    fall.member.upgrade().filter(|member| member.units[fall.unit].leash.is_current(fall))
}

fn units(members: &[Arc<Member>]) -> impl Iterator<Item = &Unit> {
    members.iter().flat_map(|member| &member.units)
}

/// The value of `work`, unless `interruption` comes first.
pub(super) async fn first<T>(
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
