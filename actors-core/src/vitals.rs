//! The part of a running actor that has no type parameter, shared by its task, its handles and the
//! watchdog.

mod activity;
mod ending;
mod stats;

use std::{
    fmt,
    num::NonZeroU64,
    sync::{
        Arc, OnceLock,
        atomic::{
            AtomicU32, AtomicU64,
            Ordering::{AcqRel, Acquire, Relaxed},
        },
    },
    task::Waker,
};

use tokio::runtime::Handle;

pub(crate) use self::activity::{Activity, Work};
pub use self::stats::Stats;
use self::{ending::Ending, stats::Counters};
use crate::{Actor, Options, dispatch::Handler, error::Label, mailbox::Door, options::Settings};

/// Tells one actor from every other in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(NonZeroU64);

impl ActorId {
    fn next() -> Self {
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(TAKEN.fetch_add(1, Relaxed)))
    }
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

// Each flag is set by an `AcqRel` read-modify-write. So of two that race, the later sees the earlier.
/// `waker` is set.
const POLLED: u32 = 1;
/// The first start succeeded.
const STARTED: u32 = 1 << 1;
/// Somebody waits for the start.
const START_AWAITED: u32 = 1 << 2;
const KILLED: u32 = 1 << 3;

/// What all actors of one type share.
struct Kind {
    name: &'static str,
    handlers: &'static [Handler],
    settings: Settings,
}

/// What an instance has of its own, if it was spawned with options.
struct Own {
    name: Option<Arc<str>>,
    settings: Settings,
}

/// What a healthy, unobserved actor never allocates.
#[derive(Default)]
struct Rare {
    ending: Ending,
    counters: Counters,
}

/// An actor's identity, settings, signals and counters.
pub struct Vitals {
    id: ActorId,
    kind: &'static Kind,
    own: Option<Box<Own>>,
    door: Arc<dyn Door>,
    runtime: Option<Handle>,
    flags: AtomicU32,
    waker: OnceLock<Waker>,
    rare: OnceLock<Box<Rare>>,
    /// Only the actor's task writes these two.
    activity: AtomicU64,
    handled: AtomicU64,
}

impl Vitals {
    pub(crate) fn new<A: Actor>(
        options: &Options,
        door: Arc<dyn Door>,
        runtime: Option<Handle>,
    ) -> Arc<Self> {
        let kind =
            const { &Kind { name: A::__NAME, handlers: A::HANDLERS, settings: A::__SETTINGS } };
        let settings = options.applied_to(&kind.settings);
        let own = (options.name.is_some() || settings != kind.settings)
            .then(|| Box::new(Own { name: options.name.clone(), settings }));
        Arc::new(Self {
            id: ActorId::next(),
            kind,
            own,
            door,
            runtime,
            flags: AtomicU32::new(0),
            waker: OnceLock::new(),
            rare: OnceLock::new(),
            activity: AtomicU64::new(0),
            handled: AtomicU64::new(0),
        })
    }

    pub(crate) fn id(&self) -> ActorId {
        self.id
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

    fn rare(&self) -> &Rare {
        self.rare.get_or_init(Box::default)
    }

    /// Called at the task's first poll. A Tokio task keeps one waker for life.
    pub(crate) fn set_waker(&self, waker: &Waker) {
        self.waker.get_or_init(|| waker.clone());
        self.flags.fetch_or(POLLED, AcqRel);
    }

    fn signal(&self, flag: u32) {
        if self.flags.fetch_or(flag, AcqRel) & POLLED != 0 {
            self.waker.wait().wake_by_ref();
        }
    }

    pub(crate) fn stop(&self) {
        self.door.close();
    }

    pub(crate) fn kill(&self) {
        // First, so that the actor cannot take the close for a normal stop.
        self.signal(KILLED);
        self.door.close();
    }

    #[inline]
    pub(crate) fn is_killed(&self) -> bool {
        self.flags.load(Acquire) & KILLED != 0
    }
}

impl fmt::Debug for Vitals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label(), self.id)
    }
}

/// A tracing event about an actor. Users' text goes in fields, which subscribers escape.
macro_rules! event {
    ($level:ident, $vitals:expr, $($rest:tt)*) => {
        tracing::$level!(
            target: "actors_core",
            actor = $vitals.type_name(),
            name = $vitals.name(),
            id = %$vitals.id(),
            $($rest)*
        )
    };
}
pub(crate) use event;
