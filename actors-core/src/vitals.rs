//! The part of a running actor that has no type parameter, shared by its task, its handles and the
//! watchdog.

mod activity;
mod end_hooks;
mod ending;
mod signals;
mod stats;

use std::{
    any::Any,
    fmt,
    num::NonZeroU64,
    sync::{
        Arc, OnceLock,
        atomic::{
            AtomicU32, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::Waker,
};

use tokio::runtime::Handle;

pub use self::stats::{Stats, sum_stats};
pub(crate) use self::{
    activity::{Activity, Work},
    end_hooks::EndHook,
    signals::{Flag, Order},
};
use self::{ending::Ending, stats::Counters};
use crate::{
    Actor, Options, Supervisor,
    deadlock::Waits,
    dispatch::Handler,
    error::Label,
    mailbox::Door,
    options::Settings,
    overload::Shedders,
    reply::OpenReplies,
    resident::Residence,
    snapshot::{Parent, census::Place},
    sync::Mutex,
};

/// Tells one actor from every other in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(NonZeroU64);

impl ActorId {
    pub(crate) fn new() -> Self {
        Self(NonZeroU64::MIN.saturating_add(Self::next()))
    }

    fn next() -> u64 {
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        TAKEN.fetch_add(1, Relaxed)
    }
}

/// An id for a handle that outlives any one actor. No actor has it.
pub fn hashed_id(hash: u64) -> ActorId {
    ActorId(NonZeroU64::MIN.saturating_add(hash | 1 << 63))
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// What all actors of one type share.
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) handlers: &'static [Handler],
    settings: Settings,
}

/// What an instance has of its own, if it was spawned with options.
struct Own {
    name: Option<Arc<str>>,
    settings: Settings,
}

/// What a healthy, unobserved actor allocates only once asks queue up for it.
#[derive(Default)]
pub(crate) struct Rare {
    ending: Ending,
    end_hooks: end_hooks::EndHooks,
    counters: Counters,
    order: Mutex<Option<Order>>,
    own_waker: OnceLock<Waker>,
    pub(crate) waits: Waits,
    pub(crate) replies: OpenReplies,
    pub(crate) shedders: Mutex<Option<Box<Shedders>>>,
    /// `Feed<A>` values that the actor's task has yet to pick up.
    pub(crate) new_feeds: Mutex<Vec<Box<dyn Any + Send>>>,
    pub(crate) children: Mutex<Option<Supervisor>>,
    pub(crate) parent: OnceLock<Parent>,
    /// The front of a worker's pool, which is what the pool's handles reach.
    pub(crate) pool: OnceLock<Arc<Vitals>>,
    pub(crate) residence: OnceLock<Arc<dyn Residence>>,
}

/// An actor's identity, settings, signals and counters.
pub struct Vitals {
    /// One below the id.
    id: AtomicU64,
    kind: &'static Kind,
    own: Option<Box<Own>>,
    door: Arc<dyn Door>,
    runtime: Option<Handle>,
    flags: AtomicU32,
    rare: OnceLock<Box<Rare>>,
    pub(crate) place: Place,
    /// Only the actor's task writes these three.
    serial: AtomicU32,
    activity: AtomicU64,
    handled: AtomicU64,
}

impl Vitals {
    pub(crate) fn new<A: Actor>(
        options: &Options,
        door: Arc<dyn Door>,
        runtime: Option<Handle>,
    ) -> Arc<Self> {
        crate::observe::prepare();
        let kind =
            const { &Kind { name: A::__NAME, handlers: A::HANDLERS, settings: A::__SETTINGS } };
        let settings = options.applied_to(&kind.settings);
        let own = (options.name.is_some() || settings != kind.settings)
            .then(|| Box::new(Own { name: options.name.clone(), settings }));
        Arc::new(Self {
            id: AtomicU64::new(ActorId::next()),
            kind,
            own,
            door,
            runtime,
            flags: AtomicU32::new(0),
            rare: OnceLock::new(),
            place: Place::default(),
            serial: AtomicU32::new(0),
            activity: AtomicU64::new(0),
            handled: AtomicU64::new(0),
        })
    }

    pub(crate) fn id(&self) -> ActorId {
        ActorId(NonZeroU64::MIN.saturating_add(self.id.load(SeqCst)))
    }

    /// Makes the next state of a hosted actor a new actor to those who watch it.
    pub(crate) fn renew_id(&self) {
        self.id.store(ActorId::next(), SeqCst);
        self.wake_awaiters();
    }

    pub(crate) fn kind(&self) -> &'static Kind {
        self.kind
    }

    pub(crate) fn type_name(&self) -> &'static str {
        self.kind.name
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.own.as_ref()?.name.as_deref()
    }

    pub(crate) fn label(&self) -> Label {
        let name = self.own.as_ref().and_then(|own| own.name.clone());
        Label { actor: self.kind.name.into(), name }
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        self.own.as_ref().map_or(&self.kind.settings, |own| &own.settings)
    }

    pub(crate) fn runtime(&self) -> Option<&Handle> {
        self.runtime.as_ref()
    }

    pub(crate) fn door(&self) -> &dyn Door {
        &*self.door
    }

    pub(crate) fn rare(&self) -> &Rare {
        self.rare.get_or_init(Box::default)
    }

    /// The part that most actors never need, if this one has.
    #[inline]
    pub(crate) fn rare_if_any(&self) -> Option<&Rare> {
        self.rare.get().map(|rare| &**rare)
    }
}

impl fmt::Debug for Vitals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label(), self.id())
    }
}

/// A tracing event about an actor. Users' text goes in fields, which subscribers escape.
///
/// Above the debug level, its rate is limited for each type of actor.
macro_rules! event {
    (debug, $vitals:expr, $($rest:tt)*) => {
        tracing::debug!(
            target: "actors_core",
            actor = $vitals.type_name(),
            name = $vitals.name(),
            id = %$vitals.id(),
            $($rest)*
        )
    };
    ($level:ident, $vitals:expr, $($rest:tt)*) => {
        $crate::__log_limited!(
            $level,
            "actors_core",
            $vitals.type_name(),
            actor = $vitals.type_name(),
            name = $vitals.name(),
            id = %$vitals.id(),
            $($rest)*
        )
    };
}
pub(crate) use event;
