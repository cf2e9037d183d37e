//! The handle of a supervisor.

use std::{collections::BTreeMap, fmt, future::poll_fn, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
};

use super::{
    StopReport, Strategy, Supervised,
    driver::{Above, Driver, Request, Roster, Tree, first},
    leash::Leash,
    member::{Child, Member, Unit},
    policy::{Kind, Policy, RateLimit},
};
use crate::{
    Actor, ActorRef, Options, StartError, Stopping,
    deadlock::{Awaited, Waiting},
    guard::seat,
    snapshot::Parent,
    spawn::runtime_for,
    sync::Mutex,
    vitals::{Vitals, event},
};

/// Long enough for a child's default `stop_timeout`, and then its hook.
const STOP_DEADLINE: Duration = Duration::from_secs(35);

/// Restarts its children when they fail, and stops them in order.
///
/// It keeps its children alive, and dropping its last clone is a [`stop`](Self::stop). When a child
/// passes a restart limit, the supervisor fails: the one above restarts it with all its children,
/// and a root stops.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Audit;
///
/// #[handlers]
/// impl Audit {
///     fn record(&mut self, _line: String) {}
/// }
///
/// #[derive(Actor)]
/// struct Till(AuditHandle);
///
/// #[handlers]
/// impl Till {
///     #[on_stop]
///     async fn close(&mut self) -> Result<(), AskError> {
///         self.0.record("closed".into()).await
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), StartError> {
/// let root = Supervisor::new(Strategy::OneForOne);
/// let audit = root.child(Audit::supervise(|| Audit)).await?;
/// let till = root.child(Till::supervise(move || Till(audit.clone()))).await?;
///
/// let report = root.stop().await; // the till first, while the audit still answers
/// assert!(report.killed().is_empty() && till.stopped().await.is_normal());
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "a supervisor stops its children when its last clone is dropped"]
pub struct Supervisor(Arc<Owner>);

struct Owner(Arc<Tree>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.ask_to(Request::Stop);
    }
}

impl Supervisor {
    /// Starts a root supervisor on the current runtime.
    ///
    /// # Panics
    ///
    /// Outside a runtime, or on one that was built without timers.
    #[track_caller]
    pub fn new(strategy: Strategy) -> Self {
        let runtime = runtime_for("Supervisor", &Options::new());
        Self::start(strategy, runtime, Above::Nobody, Parent::supervisor(strategy, None))
    }

    /// The supervisor of an actor's own children.
    #[track_caller]
    pub(crate) fn of_actor(parent: &Arc<Vitals>) -> Self {
        let runtime = parent.runtime().cloned();
        let runtime = runtime.unwrap_or_else(|| runtime_for("Supervisor", &Options::new()));
        Self::start(
            Strategy::OneForOne,
            runtime,
            Above::Actor(Arc::downgrade(parent)),
            Parent::Actor(parent.id()),
        )
    }

    fn start(strategy: Strategy, runtime: Handle, above: Above, parent: Parent) -> Self {
        let (falls, fallen) = mpsc::unbounded_channel();
        let roster = Roster {
            members: BTreeMap::new(),
            dead_letters: 0,
            limit: None,
            stop_deadline: STOP_DEADLINE,
        };
        let (request, report) = (watch::Sender::new(Request::Run), watch::Sender::new(None));
        let tree = Arc::new(Tree {
            strategy,
            parent,
            runtime,
            falls,
            request,
            report,
            roster: Mutex::new(roster),
        });
        let driver =
            Driver { tree: Arc::clone(&tree), falls: fallen, above, report: StopReport::default() };
        tree.runtime.spawn(driver.run());
        Self(Arc::new(Owner(tree)))
    }

    fn tree(&self) -> &Arc<Tree> {
        &self.0.0
    }

    /// Allows at most `restarts` of all its children together in any `window`. By default only each
    /// child's own [limit](Supervised::limit) counts.
    ///
    /// Retries of a first start use none of that. Each child, and each worker of a pool, may have as
    /// many of its own. The limit does not reach the children of a supervisor below this one.
    pub fn limit(self, restarts: u32, window: Duration) -> Self {
        self.tree().roster.lock().limit = Some(RateLimit::new(restarts, window));
        self
    }

    /// Says how long each child may take to stop before it is killed. The default is 35 s.
    pub fn stop_deadline(self, deadline: Duration) -> Self {
        self.tree().roster.lock().stop_deadline = deadline;
        self
    }

    /// Starts a child now. The future gives its handle once it has started.
    ///
    /// # Errors
    ///
    /// If it did not start within its restart limit and this supervisor's, or this supervisor is
    /// stopping. Neither fails the supervisor.
    ///
    /// # Cancel safety
    ///
    /// The child belongs to the supervisor whether or not the future is awaited.
    pub fn child<A: Actor>(
        &self,
        mut child: Supervised<A>,
    ) -> impl Future<Output = Result<A::Handle, StartError>> + Send + 'static + use<A> {
        let tree = self.tree();
        child.options.runtime.get_or_insert_with(|| tree.runtime.clone());
        let (actor, lives) = child.assemble();
        let member = Arc::new_cyclic(|member| {
            let units = lives.iter().enumerate().map(|(unit, life)| Unit {
                leash: Leash::new(tree.falls.clone(), member.clone(), unit),
                policy: Mutex::new(child.policy.clone()),
                vitals: Some(Arc::clone(&life.cx.vitals)),
            });
            let (actor, deadline) = (Box::new(actor.clone()), child.stop_deadline);
            Member::new(tree, Child::Actor { actor, deadline }, child.kind, units.collect())
        });
        if !self.enrol(Arc::clone(&member)) {
            actor.kill();
        }
        member.forget_at_end_of(&actor);
        for (life, unit) in lives.into_iter().zip(&member.units) {
            child.launch(life, Some(Arc::clone(&unit.leash)));
        }
        async move { actor.started().await.map(|()| actor.into()) }
    }

    /// Takes over a running actor, to stop it in its order. It is never restarted, and its failure
    /// touches no sibling. If this supervisor is stopping, the actor is stopped at once.
    pub fn adopt<A: Actor, H: std::ops::Deref<Target = ActorRef<A>>>(&self, handle: H) -> H {
        let child = Child::Actor { actor: Box::new(ActorRef::clone(&handle)), deadline: None };
        let member = Arc::new(Member::new(self.tree(), child, Kind::Temporary, Vec::new()));
        if !self.enrol(Arc::clone(&member)) {
            ActorRef::stop(&handle);
        }
        member.forget_at_end_of(&handle);
        handle
    }

    /// Starts a supervisor as a child of this one. It is restarted with the default back-off and
    /// limit of [`Supervised`], and the handles of its children survive that. This one keeps it alive.
    pub fn supervisor(&self, strategy: Strategy) -> Self {
        let member = Arc::new_cyclic(|member| {
            let leash = Leash::new(self.tree().falls.clone(), member.clone(), 0);
            let above = Above::Supervisor(Arc::clone(&leash));
            let parent = Parent::supervisor(strategy, Some(self.tree().parent.clone()));
            let inner = Self::start(strategy, self.tree().runtime.clone(), above, parent);
            let units = vec![Unit { leash, policy: Mutex::new(Policy::default()), vitals: None }];
            Member::new(self.tree(), Child::Supervisor(inner), Kind::Transient, units)
        });
        let Child::Supervisor(inner) = &member.child else { unreachable!("it was just made one") };
        let inner = inner.clone();
        if !self.enrol(member) {
            inner.stop();
        }
        inner
    }

    /// False if it is too late.
    fn enrol(&self, member: Arc<Member>) -> bool {
        for actor in actors_of(&member) {
            actor.rare().parent.get_or_init(|| self.tree().parent.clone());
        }
        let mut roster = self.tree().roster.lock();
        if self.is_ending() {
            return false;
        }
        roster.members.insert(member.place, member);
        true
    }

    pub(crate) fn is_ending(&self) -> bool {
        *self.tree().request.borrow() != Request::Run
    }

    pub(super) fn report_if_ended(&self) -> Option<StopReport> {
        self.tree().report.borrow().clone()
    }

    /// Begins to stop the children, last first, and kills each that misses its deadline.
    ///
    /// In the turn of a child, or of an actor that a child waits for, the stop cannot end first. There
    /// the future resolves early, with a warning and an empty report, and the stop goes on.
    ///
    /// # Cancel safety
    ///
    /// The stop goes on if the future is dropped, and [`stopped`](Self::stopped) still gives the report.
    pub fn stop(&self) -> Stopping<StopReport> {
        self.tree().ask_to(Request::Stop);
        // A parent must outlast its children, so a cycle through it is broken at a child's wait.
        if let Parent::Actor(_) = self.tree().parent {
            return Stopping(Box::pin(self.stopped()));
        }
        let tree = Arc::clone(self.tree());
        Stopping(Box::pin(async move {
            first(closes_a_cycle(&tree), report_of(&tree)).await.unwrap_or_default()
        }))
    }

    /// Kills the children, last first.
    ///
    /// # Cancel safety
    ///
    /// As for [`stop`](Self::stop).
    pub fn kill(&self) -> Stopping<StopReport> {
        self.tree().ask_to(Request::Kill);
        Stopping(Box::pin(self.stopped()))
    }

    /// Calls [`stop`](Self::stop) when `signal` resolves, such as `token.cancelled_owned()` or
    /// `tokio::signal::ctrl_c()`.
    pub fn stop_on(&self, signal: impl Future + Send + 'static) {
        let (tree, stopped) = (Arc::clone(self.tree()), self.stopped());
        self.tree().runtime.spawn(async move {
            futures::future::select(pin!(signal), pin!(stopped)).await;
            tree.ask_to(Request::Stop);
        });
    }

    /// Resolves once the supervisor has stopped, on request or by a failure. The future does not keep
    /// it running.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does nothing to the supervisor.
    pub fn stopped(&self) -> impl Future<Output = StopReport> + Send + 'static + use<> {
        let tree = Arc::clone(self.tree());
        async move {
            let mut report = pin!(report_of(&tree));
            let mut waits: Option<Vec<_>> = None;
            poll_fn(|task| {
                // A turn that waits for a stopping tree waits for each actor in it.
                if *tree.request.borrow() == Request::Stop && (waits.is_some() || seat::is_taken())
                {
                    let unwatched = |actor| (actor, Waiting::default());
                    let all = || actors_in(&tree).into_iter().map(unwatched).collect();
                    for (actor, waiting) in waits.get_or_insert_with(all) {
                        waiting.watch(|| Some((Arc::clone(actor), Awaited::End)));
                    }
                }
                report.as_mut().poll(task)
            })
            .await
        }
    }
}

async fn report_of(tree: &Tree) -> StopReport {
    let mut reports = tree.report.subscribe();
    let report = reports.wait_for(Option::is_some).await;
    report.ok().and_then(|report| report.clone()).unwrap_or_default()
}

/// Resolves only if an actor in the stopping tree cannot end before the turn that polls this does.
async fn closes_a_cycle(tree: &Tree) {
    let actors = if seat::is_taken() { actors_in(tree) } else { Vec::new() };
    if let Some(itself) = actors.iter().find(|actor| seat::is_taken_by(actor)) {
        let cycle = format!("{itself:?} -> its supervisor -> {itself:?}");
        event!(warn, itself, cycle, broken = true, "deadlock");
        return;
    }
    let ended = |actor: Arc<Vitals>| async move {
        Arc::clone(&actor).gone().await;
        actor.has_ended()
    };
    let mut waits: FuturesUnordered<_> = actors.into_iter().map(ended).collect();
    while let Some(has_ended) = waits.next().await {
        if !has_ended {
            return;
        }
    }
    std::future::pending().await
}

fn actors_in(tree: &Tree) -> Vec<Arc<Vitals>> {
    tree.members().iter().flat_map(|member| actors_of(member)).collect()
}

fn actors_of(member: &Member) -> Vec<Arc<Vitals>> {
    match &member.child {
        Child::Supervisor(inner) => actors_in(inner.tree()),
        Child::Actor { actor, .. } if member.units.is_empty() => Vec::from_iter(actor.vitals()),
        Child::Actor { .. } => member.units.iter().filter_map(|it| it.vitals.clone()).collect(),
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor")
            .field("strategy", &self.tree().strategy)
            .finish_non_exhaustive()
    }
}
