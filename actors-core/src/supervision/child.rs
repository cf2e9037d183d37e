//! One child in a supervisor's table, and how it is stopped, killed or restarted.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::BoxFuture;

use super::{
    link::ChildLink,
    report::{KilledChild, StopReport},
    service::Service,
    shared::SupervisorShared,
    supervisor::Supervisor,
};
use crate::{
    __log_limited as log_limited, ActorId, ActorRef, StopReason,
    cell::{ActorCell, EndHook, ExitRequest, event},
    config::{Policy, RateLimit, RestartMode},
    error::Label,
    sys::{clock::timeout, sync::Mutex},
};

/// How long a supervisor waits for a killed child. Only blocking code outlasts a kill.
const AFTER_KILL: Duration = Duration::from_secs(1);

/// A strong handle of any type, or a group's [member](super::member::Member).
pub(super) trait AnyActor: Any + Send + Sync {
    fn identity(&self) -> (ActorId, Label);
    fn cell(&self) -> Option<Arc<ActorCell>>;
    fn dead_letters(&self) -> u64;
    fn stop(&self) -> BoxFuture<'static, ()>;
    fn kill(&self) -> BoxFuture<'static, ()>;
}

impl<A: 'static> AnyActor for ActorRef<A> {
    fn identity(&self) -> (ActorId, Label) {
        (self.id(), self.label())
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
        self.route().cell()
    }

    fn dead_letters(&self) -> u64 {
        self.stats().map_or(0, |stats| stats.dead_letters())
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.route().stop()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.route().kill()
    }
}

pub(super) enum ChildKind {
    Actor {
        actor: Box<dyn AnyActor>,
        deadline: Option<Duration>,
    },
    /// Or a group.
    Supervisor(Supervisor),
    Service(ActorId, Box<dyn Service>),
}

impl ChildKind {
    pub(super) fn identity(&self) -> (ActorId, Label) {
        let (id, type_name) = match self {
            Self::Actor { actor, .. } => return actor.identity(),
            Self::Supervisor(inner) => {
                (inner.shared().parent.id(), inner.shared().kind.type_name())
            }
            Self::Service(id, service) => (*id, service.type_name()),
        };
        (id, Label { actor: type_name.into(), name: None })
    }

    pub(super) fn has_ended(&self) -> bool {
        match self {
            Self::Actor { actor, .. } => actor.cell().is_some_and(|cell| cell.has_ended()),
            Self::Supervisor(inner) => inner.report_if_ended().is_some(),
            Self::Service(_, service) => service.has_ended(),
        }
    }

    fn as_killed(&self) -> KilledChild {
        let (id, label) = self.identity();
        KilledChild { id, label }
    }
}

/// What can be restarted: an actor, each worker of a pool, or a supervisor.
pub(super) struct RestartUnit {
    pub(super) link: Arc<ChildLink>,
    pub(super) policy: Mutex<Policy>,
    /// `None` for a supervisor.
    pub(super) cell: Option<Arc<ActorCell>>,
}

pub(super) struct ChildEntry {
    pub(super) child: ChildKind,
    pub(super) mode: RestartMode,
    /// Empty for an adopted actor.
    pub(super) units: Vec<RestartUnit>,
    /// Rises in the order of the children's start. In a group it is the actor's id, so nobody is in it twice.
    pub(super) order: u64,
    shared: Weak<SupervisorShared>,
    end_hook: OnceLock<Option<EndHook>>,
}

impl ChildEntry {
    pub(super) fn new(
        shared: &Arc<SupervisorShared>,
        child: ChildKind,
        mode: RestartMode,
        units: Vec<RestartUnit>,
    ) -> Self {
        static NEXT_ORDER: AtomicU64 = AtomicU64::new(0);
        let order = if shared.is_group() {
            child.identity().0.number()
        } else {
            NEXT_ORDER.fetch_add(1, Relaxed)
        };
        Self {
            child,
            mode,
            units,
            order,
            shared: Arc::downgrade(shared),
            end_hook: OnceLock::new(),
        }
    }

    /// Call once it is in its supervisor's table.
    pub(super) fn forget_at_end_of<A>(self: &Arc<Self>, actor: &ActorRef<A>) {
        let entry = Arc::downgrade(self);
        let forget = move || {
            if let Some(entry) = entry.upgrade() {
                entry.forget_if_ended();
            }
        };
        self.end_hook.get_or_init(|| actor.on_end(forget));
    }

    pub(super) fn forget_if_ended(&self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.forget_if_ended(self);
        }
    }

    /// Its supervisor's limit, with nothing counted yet.
    pub(super) fn fresh_restart_limit(&self) -> Option<RateLimit> {
        self.shared.upgrade()?.table.lock().limit.as_ref().map(RateLimit::unused)
    }

    pub(super) fn label(&self) -> String {
        match &self.child {
            ChildKind::Supervisor(_) => "a supervisor".to_owned(),
            child => child.identity().1.to_string(),
        }
    }

    /// Its dead letters, if it is an actor that has ended.
    pub(super) fn dead_letters_if_ended(&self) -> Option<u64> {
        match &self.child {
            ChildKind::Actor { actor, .. } => {
                actor.cell()?.has_ended().then(|| actor.dead_letters())
            }
            ChildKind::Supervisor(inner) => Some(inner.report_if_ended()?.dead_letters),
            // It stays, so that the report says how it ended.
            ChildKind::Service(..) => None,
        }
    }

    /// Ends its incarnation, after the running turn or else at the deadline, and keeps its mailbox.
    pub(super) async fn stop_for_restart(&self, default_deadline: Duration) {
        if self.mode == RestartMode::Temporary && !self.units.is_empty() {
            return self.stop(default_deadline, &mut StopReport::default()).await;
        }
        let actors = || self.units.iter().filter_map(|unit| unit.cell.as_ref());
        for unit in &self.units {
            unit.link.hold();
        }
        for actor in actors() {
            actor.request_exit(ExitRequest::Restart);
        }
        // A start may be waiting for the sibling that failed, and its state would go unused.
        for unit in &self.units {
            unit.link.if_starting(|| unit.cell.iter().for_each(|actor| actor.abort()));
        }
        let all_stopped = || async {
            for unit in &self.units {
                unit.link.wait_stopped().await;
            }
        };
        let ChildKind::Actor { deadline, .. } = &self.child else { return all_stopped().await };
        if timeout(deadline.unwrap_or(default_deadline), all_stopped()).await.is_err() {
            for actor in actors() {
                event!(warn, actor, "a child missed its deadline to end for a restart");
                actor.abort();
            }
            // Two incarnations must never run at once. Its task ensures that, even if this wait times out.
            let _still_blocked = timeout(AFTER_KILL, all_stopped()).await;
        }
    }

    /// Lets it start again.
    pub(super) fn release(&self) {
        for unit in &self.units {
            unit.link.release(Duration::ZERO);
        }
        self.forget_if_ended();
    }

    /// Lets it start again, and waits for that. False if it failed again.
    pub(super) async fn restart(&self) -> bool {
        self.release();
        let mut up = true;
        for unit in &self.units {
            up &= unit.link.wait_started().await;
        }
        up
    }

    pub(super) async fn stop(&self, default_deadline: Duration, report: &mut StopReport) {
        match &self.child {
            ChildKind::Supervisor(inner) => report.absorb(inner.stop().await),
            ChildKind::Service(_, service) => {
                report.add_service(self.child.as_killed(), service.stop().await);
            }
            ChildKind::Actor { actor, deadline } => {
                if timeout(deadline.unwrap_or(default_deadline), actor.stop()).await.is_ok() {
                    report.dead_letters += actor.dead_letters();
                    let reason = actor.cell().and_then(|cell| cell.end_reason());
                    if let Some(failure) = reason.as_ref().and_then(StopReason::failure) {
                        report.add_stop_failure(actor.identity(), failure);
                    }
                } else {
                    let (id, label) = actor.identity();
                    let (actor, name) = (&*label.actor, label.name.as_deref());
                    log_limited!(warn, "actors_core", actor, actor, name, %id, "a child missed its deadline to stop");
                    self.kill(report).await;
                }
            }
        }
    }

    pub(super) async fn kill(&self, report: &mut StopReport) {
        match &self.child {
            ChildKind::Supervisor(inner) => report.absorb(inner.kill().await),
            ChildKind::Service(_, service) => {
                report.add_service(self.child.as_killed(), service.kill().await);
            }
            ChildKind::Actor { actor, .. } => {
                let was_running = self.dead_letters_if_ended().is_none();
                let _still_blocked = timeout(AFTER_KILL, actor.kill()).await;
                report.killed.extend(was_running.then(|| self.child.as_killed()));
                report.dead_letters += actor.dead_letters();
            }
        }
    }
}
