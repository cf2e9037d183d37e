//! The handle of a supervisor.

use std::{
    collections::BTreeMap,
    fmt,
    future::poll_fn,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{runtime::Handle, sync::mpsc};

use super::{
    child::{AnyActor, ChildEntry, ChildKind, RestartUnit},
    link::ChildLink,
    member::Member,
    report::StopReport,
    shared::{ChildTable, DesiredState, SupervisorShared, run_until},
    task::{Escalation, SupervisorTask},
};
use crate::{
    Actor, ActorRef, Options, StartError, Stopping, Strategy, Supervised,
    actor::spawn::runtime_for,
    cell::{ActorCell, Parent, SupervisorKind, current, event, waits::Awaited},
    config::{Policy, RateLimit, RestartMode},
    diagnostics::WaitGuard,
    dispatch::CellRef,
    sys::{sync::Mutex, watch::Watch},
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

struct Owner(Arc<SupervisorShared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.request(DesiredState::Stop);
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
        Self::root(SupervisorKind::Supervisor(strategy))
    }

    #[track_caller]
    pub(super) fn root(kind: SupervisorKind) -> Self {
        let runtime = runtime_for(kind.type_name(), &Options::new());
        Self::start(kind, runtime, Escalation::Nowhere, Parent::supervisor(kind, None), Weak::new())
    }

    /// The supervisor of an actor's own children.
    #[track_caller]
    pub(crate) fn of_actor(parent: &Arc<ActorCell>) -> Self {
        let runtime = parent.runtime().cloned();
        let runtime = runtime.unwrap_or_else(|| runtime_for("Supervisor", &Options::new()));
        Self::start(
            SupervisorKind::Supervisor(Strategy::OneForOne),
            runtime,
            Escalation::Actor(Arc::downgrade(parent)),
            Parent::Actor(parent.id()),
            Weak::new(),
        )
    }

    fn start(
        kind: SupervisorKind,
        runtime: Handle,
        escalation: Escalation,
        parent: Parent,
        above: Weak<SupervisorShared>,
    ) -> Self {
        let (exits, exited) = mpsc::unbounded_channel();
        let table = ChildTable {
            entries: BTreeMap::new(),
            dead_letters: 0,
            limit: None,
            stop_deadline: STOP_DEADLINE,
        };
        let (desired, report) = (Watch::new(DesiredState::Run), Watch::new(None));
        let shared = Arc::new(SupervisorShared {
            kind,
            parent,
            above,
            runtime,
            exits,
            desired,
            report,
            table: Mutex::new(table),
        });
        let task = SupervisorTask {
            shared: Arc::clone(&shared),
            exits: exited,
            escalation,
            report: StopReport::default(),
        };
        shared.runtime.spawn(task.run());
        Self(Arc::new(Owner(shared)))
    }

    pub(super) fn shared(&self) -> &Arc<SupervisorShared> {
        &self.0.0
    }

    /// Allows at most `restarts` of all its children together in any `window`. By default only each
    /// child's own [limit](Supervised::limit) counts.
    ///
    /// Retries of a child's first start do not count. Instead each child, and each worker of a pool, may
    /// retry that start `restarts` times in `window`. The children of a supervisor below this one do
    /// not count either.
    pub fn limit(self, restarts: u32, window: Duration) -> Self {
        self.shared().table.lock().limit = Some(RateLimit::new(restarts, window));
        self
    }

    /// Says how long each child may take to stop before it is killed. The default is 35 s.
    pub fn stop_deadline(self, deadline: Duration) -> Self {
        self.shared().table.lock().stop_deadline = deadline;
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
        let shared = self.shared();
        child.options.runtime.get_or_insert_with(|| shared.runtime.clone());
        let (actor, runners) = child.assemble();
        let entry = Arc::new_cyclic(|entry| {
            let units = runners.iter().enumerate().map(|(unit, runner)| RestartUnit {
                link: ChildLink::new(shared.exits.clone(), entry.clone(), unit),
                policy: Mutex::new(child.policy.clone()),
                cell: Some(Arc::clone(&runner.cx.cell)),
            });
            let (actor, deadline) = (self.reference_to(&actor), child.stop_deadline);
            ChildEntry::new(
                shared,
                ChildKind::Actor { actor, deadline },
                child.mode,
                units.collect(),
            )
        });
        if !self.add_child(Arc::clone(&entry)) {
            actor.kill();
        }
        entry.forget_at_end_of(&actor);
        for (runner, unit) in runners.into_iter().zip(&entry.units) {
            child.launch(runner, Some(Arc::clone(&unit.link)));
        }
        async move { actor.started().await.map(|()| actor.into()) }
    }

    /// Takes over a running actor, to stop it with the other children, last added first.
    ///
    /// It is never restarted, and its failure restarts no sibling. If this supervisor is stopping, the
    /// actor is stopped at once.
    pub fn adopt<A: Actor, H: std::ops::Deref<Target = ActorRef<A>>>(&self, handle: H) -> H {
        let child = ChildKind::Actor { actor: self.reference_to(&handle), deadline: None };
        let entry =
            Arc::new(ChildEntry::new(self.shared(), child, RestartMode::Temporary, Vec::new()));
        if !self.add_child(Arc::clone(&entry)) {
            ActorRef::stop(&handle);
        }
        entry.forget_at_end_of(&handle);
        handle
    }

    /// Starts a supervisor as a child of this one. It is restarted with the default back-off and
    /// limit of [`Supervised`], and the handles of its children survive that. This one keeps it alive.
    pub fn supervisor(&self, strategy: Strategy) -> Self {
        self.nest(SupervisorKind::Supervisor(strategy))
    }

    pub(super) fn nest(&self, kind: SupervisorKind) -> Self {
        let entry = Arc::new_cyclic(|entry| {
            let link = ChildLink::new(self.shared().exits.clone(), entry.clone(), 0);
            let escalation = Escalation::Supervisor(Arc::clone(&link));
            let parent = Parent::supervisor(kind, Some(self.shared().parent.clone()));
            let (runtime, above) = (self.shared().runtime.clone(), Arc::downgrade(self.shared()));
            let inner = Self::start(kind, runtime, escalation, parent, above);
            let units =
                vec![RestartUnit { link, policy: Mutex::new(Policy::default()), cell: None }];
            ChildEntry::new(
                self.shared(),
                ChildKind::Supervisor(inner),
                RestartMode::Transient,
                units,
            )
        });
        let ChildKind::Supervisor(inner) = &entry.child else {
            unreachable!("it was just made one")
        };
        let inner = inner.clone();
        if !self.add_child(entry) {
            inner.stop();
        }
        inner
    }

    fn reference_to<A: Actor>(&self, actor: &ActorRef<A>) -> Box<dyn AnyActor> {
        if self.shared().is_group() {
            Box::new(Member::new(actor))
        } else {
            Box::new(actor.clone())
        }
    }

    /// False if it is too late.
    pub(super) fn add_child(&self, entry: Arc<ChildEntry>) -> bool {
        if let ChildKind::Actor { .. } = entry.child {
            for actor in actors_of(&entry) {
                actor.cold().parent.get_or_init(|| self.shared().parent.clone());
            }
        }
        let mut table = self.shared().table.lock();
        if self.is_ending() {
            return false;
        }
        table.entries.entry(entry.order).or_insert(entry);
        true
    }

    pub(crate) fn is_ending(&self) -> bool {
        *self.shared().desired.borrow() != DesiredState::Run
    }

    pub(super) fn report_if_ended(&self) -> Option<StopReport> {
        self.shared().report.borrow().clone()
    }

    /// Begins to stop the children, last first, and kills each that misses its deadline.
    ///
    /// Waiting for that would deadlock in a child's handler, or in an actor that a child waits for.
    /// There the future resolves early, with a warning and an empty report that is not clean, and the stop goes on.
    ///
    /// # Cancel safety
    ///
    /// The stop goes on if the future is dropped, and [`stopped`](Self::stopped) still gives the report.
    pub fn stop(&self) -> Stopping<StopReport> {
        self.shared().request(DesiredState::Stop);
        // A parent must outlast its children, so a cycle through it is broken at a child's wait.
        if let Parent::Actor(_) = self.shared().parent {
            return Stopping(Box::pin(self.stopped()));
        }
        let shared = Arc::clone(self.shared());
        Stopping(Box::pin(async move {
            run_until(closes_a_cycle(&shared), report_of(&shared))
                .await
                .unwrap_or_else(StopReport::early)
        }))
    }

    /// Kills the children, last first.
    ///
    /// # Cancel safety
    ///
    /// As for [`stop`](Self::stop).
    pub fn kill(&self) -> Stopping<StopReport> {
        self.shared().request(DesiredState::Kill);
        Stopping(Box::pin(self.stopped()))
    }

    /// Calls [`stop`](Self::stop) when `signal` resolves, such as `token.cancelled_owned()` or
    /// `tokio::signal::ctrl_c()`.
    pub fn stop_on(&self, signal: impl Future + Send + 'static) {
        let (shared, stopped) = (Arc::clone(self.shared()), self.stopped());
        self.shared().runtime.spawn(async move {
            futures::future::select(pin!(signal), pin!(stopped)).await;
            shared.request(DesiredState::Stop);
        });
    }

    /// Resolves once the supervisor has stopped, on request or by a failure. The future does not keep
    /// it running.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does nothing to the supervisor.
    pub fn stopped(&self) -> impl Future<Output = StopReport> + Send + 'static + use<> {
        let shared = Arc::clone(self.shared());
        async move {
            let mut report = pin!(report_of(&shared));
            let mut waits: Option<Vec<_>> = None;
            poll_fn(|task| {
                // A turn that waits for a stopping tree waits for each actor in it.
                if *shared.desired.borrow() == DesiredState::Stop
                    && (waits.is_some() || current::is_in_actor())
                {
                    let unwatched = |actor| (actor, WaitGuard::default());
                    let all = || actors_in(&shared).into_iter().map(unwatched).collect();
                    for (actor, waiting) in waits.get_or_insert_with(all) {
                        waiting.register(|| Some((Arc::clone(actor), Awaited::End)));
                    }
                }
                report.as_mut().poll(task)
            })
            .await
        }
    }
}

async fn report_of(shared: &SupervisorShared) -> StopReport {
    shared.report.find(Option::clone).await
}

/// Resolves only if an actor in the stopping tree cannot end before the turn that polls this does.
async fn closes_a_cycle(shared: &SupervisorShared) {
    let actors = if current::is_in_actor() { actors_in(shared) } else { Vec::new() };
    if let Some(itself) = actors.iter().find(|actor| current::is_running(actor)) {
        let cycle = format!("{itself:?} -> its supervisor -> {itself:?}");
        event!(warn, itself, cycle, broken = true, "deadlock");
        return;
    }
    let ended = |actor: Arc<ActorCell>| async move {
        let id = actor.id();
        Arc::clone(&actor).wait_for_end_of(id).await;
        actor.has_ended_as(id)
    };
    let mut waits: FuturesUnordered<_> = actors.into_iter().map(ended).collect();
    while let Some(has_ended) = waits.next().await {
        if !has_ended {
            return;
        }
    }
    std::future::pending().await
}

fn actors_in(shared: &SupervisorShared) -> Vec<Arc<ActorCell>> {
    shared.entries().iter().flat_map(|entry| actors_of(entry)).collect()
}

fn actors_of(entry: &ChildEntry) -> Vec<Arc<ActorCell>> {
    match &entry.child {
        ChildKind::Supervisor(inner) => actors_in(inner.shared()),
        ChildKind::Service(_, service) => {
            service.actors().into_iter().map(CellRef::into_cell).collect()
        }
        ChildKind::Actor { actor, .. } if entry.units.is_empty() => Vec::from_iter(actor.cell()),
        ChildKind::Actor { .. } => {
            entry.units.iter().filter_map(|unit| unit.cell.clone()).collect()
        }
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor")
            .field("strategy", &self.shared().strategy())
            .finish_non_exhaustive()
    }
}
