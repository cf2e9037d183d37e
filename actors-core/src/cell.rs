//! What an actor's task shares with its handles and with the diagnostics: the [`ActorCell`].
//!
//! The cell's last field is the mailbox, so the two are one allocation. Only senders and the reader know
//! that field's type: to all other code it is a `dyn CellMailbox`. The cell holds none of the user's state.
//! What most actors never need is in its [`ColdState`], which is allocated on first use so that an idle
//! actor stays small.

pub(crate) mod current;
mod end_hooks;
mod ending;
mod flags;
mod host;
mod loan;
#[cfg(all(test, actors_loom))]
mod models;
mod open_replies;
mod parent;
pub(crate) mod reply_channel;
mod stats;
mod suspension;
mod tasks;
mod turn_id;
pub(crate) mod waits;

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

use once_cell::race::OnceBox;
use tokio::runtime::Handle;

pub(crate) use self::{
    end_hooks::EndHook,
    flags::ExitRequest,
    loan::Loan,
    open_replies::{OpenReplies, reply_dropped},
    parent::{Children, Parent, SupervisorKind},
    tasks::{CountedOutput, CountedTask},
    turn_id::{TurnId, Work},
};
use self::{ending::Ending, stats::Counters, suspension::SuspendedSince, waits::Waits};
pub use self::{
    host::{ActorHost, HostLock, StateSeen, TurnStart, current_host, stateless_turn},
    stats::{Stats, sum_stats},
};
use crate::{
    Options,
    config::{ActorType, Settings},
    error::Label,
    mailbox::{MailboxControl, Shedders, WaiterId},
    sys::sync::{self, Mutex},
    telemetry,
};

/// Tells one actor from every other in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(NonZeroU64);

impl ActorId {
    pub(crate) fn new() -> Self {
        Self(NonZeroU64::MIN.saturating_add(Self::next()))
    }

    pub(crate) fn number(self) -> u64 {
        self.0.get()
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

/// What an instance has of its own, if it was spawned with options.
struct Overrides {
    name: Option<Arc<str>>,
    settings: Settings,
}

/// What a healthy, unobserved actor allocates only once asks queue up for it.
#[derive(Default)]
pub(crate) struct ColdState {
    ending: Ending,
    end_hooks: end_hooks::EndHooks,
    counters: Counters,
    exit_request: Mutex<Option<ExitRequest>>,
    own_waker: OnceLock<Waker>,
    overlapping_since: OnceBox<suspension::OverlappingSince>,
    pub(crate) waits: Waits,
    pub(crate) replies: OpenReplies,
    pub(crate) shedders: Mutex<Option<Box<Shedders>>>,
    /// `Feed<A>` values that the actor's task has yet to pick up.
    pub(crate) new_feeds: Mutex<Vec<Box<dyn Any + Send>>>,
    pub(crate) tasks: tasks::Tasks,
    pub(crate) children: Mutex<Option<Box<dyn Children>>>,
    pub(crate) parent: OnceLock<Parent>,
    /// The cell of a worker's pool, which is what the pool's handles reach.
    pub(crate) pool: OnceBox<Arc<ActorCell>>,
    pub(crate) host: OnceLock<Arc<dyn ActorHost>>,
}

/// The last field of a cell: the actor's mailbox, or a way to it.
pub trait CellMailbox: Any + Send + Sync {
    /// That mailbox.
    #[allow(private_interfaces, reason = "only the cell's type needs this trait to be public")]
    fn control(&self) -> &dyn MailboxControl;

    /// Takes a message that waits for room out of the wait list. False if it was admitted first.
    fn withdraw(&self, waiter_id: WaiterId) -> bool;
}

/// A pool's worker has the mailbox of its pool.
impl CellMailbox for Arc<ActorCell> {
    #[allow(private_interfaces)]
    fn control(&self) -> &dyn MailboxControl {
        self.mailbox()
    }

    fn withdraw(&self, waiter_id: WaiterId) -> bool {
        self.mailbox.withdraw(waiter_id)
    }
}

/// An actor's identity, settings, signals, counters and mailbox.
// The order keeps what callers read away from what each turn writes.
#[repr(C)]
pub struct ActorCell<M: ?Sized = dyn CellMailbox> {
    /// One below the id.
    id: AtomicU64,
    actor_type: &'static ActorType,
    own: Option<Box<Overrides>>,
    runtime: Option<Handle>,
    cold: OnceBox<ColdState>,
    pub(crate) list_index: ListIndex,
    flags: sync::atomic::AtomicU32,
    /// Only the one that has the state writes these four.
    serial: AtomicU32,
    suspended_since: SuspendedSince,
    turn_id: AtomicU64,
    handled: AtomicU64,
    pub(crate) mailbox: M,
}

impl<M> ActorCell<M> {
    #[inline]
    pub(crate) fn new(
        actor_type: &'static ActorType,
        options: &Options,
        mailbox: M,
        runtime: Option<Handle>,
    ) -> Self {
        telemetry::prepare();

        let settings = options.applied_to(&actor_type.settings);
        let own = (options.name.is_some() || settings != actor_type.settings)
            .then(|| Box::new(Overrides { name: options.name.clone(), settings }));
        Self {
            id: AtomicU64::new(ActorId::next()),
            actor_type,
            own,
            mailbox,
            runtime,
            flags: Default::default(),
            cold: OnceBox::new(),
            list_index: ListIndex(AtomicU32::new(ListIndex::NEVER_LISTED)),
            serial: AtomicU32::new(0),
            suspended_since: SuspendedSince::default(),
            turn_id: AtomicU64::new(0),
            handled: AtomicU64::new(0),
        }
    }
}

impl ActorCell {
    pub(crate) fn id(&self) -> ActorId {
        ActorId(NonZeroU64::MIN.saturating_add(self.id.load(SeqCst)))
    }

    /// Makes the next incarnation of a hosted actor a new actor to those who watch it.
    pub(crate) fn renew_id(&self) {
        self.id.store(ActorId::next(), SeqCst);
        self.wake_awaiters();
    }

    pub(crate) fn actor_type(&self) -> &'static ActorType {
        self.actor_type
    }

    pub(crate) fn type_name(&self) -> &'static str {
        self.actor_type.name
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.own.as_ref()?.name.as_deref()
    }

    pub(crate) fn label(&self) -> Label {
        let name = self.own.as_ref().and_then(|own| own.name.clone());
        Label { actor: self.actor_type.name.into(), name }
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        self.own.as_ref().map_or(&self.actor_type.settings, |own| &own.settings)
    }

    pub(crate) fn runtime(&self) -> Option<&Handle> {
        self.runtime.as_ref()
    }

    pub(crate) fn mailbox(&self) -> &dyn MailboxControl {
        self.mailbox.control()
    }

    pub(crate) fn cold(&self) -> &ColdState {
        self.cold.get_or_init(Box::default)
    }

    /// The part that most actors never need, if this one has.
    #[inline]
    pub(crate) fn cold_if_any(&self) -> Option<&ColdState> {
        self.cold.get()
    }
}

impl fmt::Debug for ActorCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label(), self.id())
    }
}

/// A tracing event about an actor. Users' text goes in fields, which subscribers escape.
///
/// Above the debug level, its rate is limited for each type of actor.
macro_rules! event {
    (debug, $cell:expr, $($rest:tt)*) => {
        tracing::debug!(
            target: "actors_core",
            actor = $cell.type_name(),
            name = $cell.name(),
            id = %$cell.id(),
            $($rest)*
        )
    };
    ($level:ident, $cell:expr, $($rest:tt)*) => {
        $crate::__log_limited!(
            $level,
            "actors_core",
            $cell.type_name(),
            actor = $cell.type_name(),
            name = $cell.name(),
            id = %$cell.id(),
            $($rest)*
        )
    };
}
pub(crate) use event;

/// Where an actor is listed: its index times the number of shards, plus its shard. It changes only
/// under that shard's lock, and the shard never does.
pub(crate) struct ListIndex(pub(crate) AtomicU32);

impl ListIndex {
    pub(crate) const NEVER_LISTED: u32 = u32::MAX;
}
