//! A supervisor's task: it carries out restarts, and at last the stop.

use std::{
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
    member::Member,
    policy::RateLimit,
};
use crate::{
    Failure, StopReason,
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
    pub(super) runtime: Handle,
    pub(super) falls: mpsc::UnboundedSender<Fall>,
    pub(super) request: watch::Sender<Request>,
    pub(super) report: watch::Sender<Option<StopReport>>,
    pub(super) roster: Mutex<Roster>,
}

pub(super) struct Roster {
    /// In the order of their start.
    pub(super) members: Vec<Arc<Member>>,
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

    fn members(&self) -> Vec<Arc<Member>> {
        self.roster.lock().members.clone()
    }

    fn stop_deadline(&self) -> Duration {
        self.roster.lock().stop_deadline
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
        let failure = first(tree.asked_to(Request::Stop), self.supervise()).await;
        tree.ask_to(Request::Stop);
        self.report.failure.clone_from(&failure);
        self.report.dead_letters = tree.roster.lock().dead_letters;
        for member in tree.members().iter().rev() {
            let stop = member.stop(tree.stop_deadline(), &mut self.report);
            if first(tree.asked_to(Request::Kill), stop).await.is_none() {
                member.kill(&mut self.report).await;
            }
        }
        if let (Above::Actor(parent), Some(failure)) = (&self.above, failure) {
            parent.upgrade().inspect(|parent| parent.order(Order::Fail(failure)));
        }
    }

    /// Returns only when a failure ends the supervisor for good.
    async fn supervise(&mut self) -> Failure {
        let Above::Supervisor(leash) = &self.above else {
            return self.restart_within_limits().await;
        };
        let leash = Arc::clone(leash);
        loop {
            leash.rise();
            let failure = first(leash.held(), self.restart_within_limits()).await;
            let members = self.tree.members();
            self.take_down(&members).await;
            leash.fall(&failure.map_or(StopReason::Restarting, StopReason::Failed));
            if let Err(reason) = leash.released(|| ()).await {
                let units = members.iter().flat_map(|member| &member.units);
                units.for_each(|unit| unit.leash.end(reason.clone()));
                return passed_its_limit("a supervisor".to_owned(), reason);
            }
            self.tree.roster.lock().limit.iter_mut().for_each(RateLimit::reset);
            let members = self.tree.members();
            members.iter().flat_map(|it| &it.units).for_each(|unit| unit.policy.lock().reset());
            first(leash.held(), self.bring_up(&members)).await;
        }
    }

    async fn restart_within_limits(&mut self) -> Failure {
        loop {
            let fall = self.falls.recv().await.expect("the tree holds a sender");
            let members = self.tree.members();
            let Some((index, unit)) = members.iter().enumerate().find_map(|(index, member)| {
                let is_it = |leash: &Arc<Leash>| Arc::as_ptr(leash) == fall.leash.as_ptr();
                let unit = member.units.iter().find(|unit| is_it(&unit.leash))?;
                unit.leash.is_current(&fall).then_some((index, unit))
            }) else {
                continue;
            };
            let delay = unit.policy.lock().delay_after(&fall.reason).filter(|_| {
                self.tree.roster.lock().limit.as_mut().is_none_or(|it| it.admit(Instant::now()))
            });
            let Some(delay) = delay else {
                // A supervisor above may yet restart this one, and with it the child.
                if !matches!(self.above, Above::Supervisor(_)) {
                    unit.leash.end(fall.reason.clone());
                }
                let failure = passed_its_limit(members[index].label(), fall.reason);
                tracing::error!(target: "actors_core", failure = failure.message(), "supervisor failure");
                return failure;
            };
            if self.tree.strategy == Strategy::OneForOne {
                // The child waits by itself, so that it holds up no other.
                unit.leash.release(delay);
            } else {
                let group = &members[self.tree.strategy.affected(index, members.len())];
                self.take_down(group).await;
                pause(delay).await;
                self.bring_up(group).await;
            }
        }
    }

    async fn take_down(&self, group: &[Arc<Member>]) {
        for member in group.iter().rev() {
            member.take_down(self.tree.stop_deadline()).await;
        }
    }

    async fn bring_up(&self, group: &[Arc<Member>]) {
        for member in group {
            // Its fall is on its way, and will restart those after it too.
            if !member.bring_up().await && self.tree.strategy != Strategy::OneForOne {
                return;
            }
        }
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
    }
}

/// The value of `work`, unless `interruption` comes first.
async fn first<T>(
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
            Some(self.1.failure()?)
        }
    }

    Failure::error("child", Box::new(PassedLimit(child, reason)))
}
