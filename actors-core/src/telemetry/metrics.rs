//! What the runtime counts and measures, for an exporter to name and ship.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{
        Arc, LazyLock, OnceLock, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{INTEREST, Incident, METRICS};
use crate::{config::ActorType, error::catch_panic, sys::sync::Mutex};

/// Something that happened once.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Count {
    Timeout,
    DeadLetter,
    Panic,
    Restart,
    BlockedTurn,
    Deadlock,
    /// An ask that was refused because it could not have been answered in time.
    Shed,
    Activation,
    Passivation,
    LoadFailure,
    CommitFailure,
    TickFailure,
    /// A turn whose changes to a grain's state were lost.
    UndoneTurn,
    /// A grain that was killed at the deadline of its silo's shutdown.
    ShutdownKill,
    /// A call in a cluster whose silo did not know where the grain was.
    DirectoryMiss,
    /// A durable message that was committed to an inbox, or for later.
    MessageSent,
    /// A durable message whose handler returned an `Err`.
    MessageError,
    /// An inbox that stopped at a message which it could not deliver.
    InboxPause,
    /// A call with an idempotency key that was answered from its receipt.
    RepeatedCall,
    TransactionCommit,
    /// A transaction whose closure returned an `Err`.
    TransactionAbort,
    /// A transaction that ended with an `AskError`.
    TransactionFailure,
    /// An attempt of a transaction other than its first.
    TransactionRetry,
    /// A lock that was given up because nothing was heard of its transaction.
    LockExpiry,
}

/// A sample. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Measure {
    TurnTime,
    QueueTime,
    CommitTime,
    BatchSize,
    /// In bytes.
    StateSize,
    ReminderLag,
    MessageLag,
    TransactionTime,
    LockWait,
}

/// A value of the moment, of a silo.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Gauge {
    Members,
    /// 1 or 0.
    Permit,
    /// 1 or 0.
    Ready,
    /// In seconds.
    CertificateRemaining,
    /// In seconds.
    OldestMessage,
}

/// Is told of events as they happen, on any thread. `actor` is a type's name, and `handler` is empty
/// where there is none. Both come from the program's code, so there are few of them.
#[allow(missing_docs)]
pub trait Observer: Send + Sync + 'static {
    fn count(&self, what: Count, actor: &'static str, handler: &'static str, times: u64);
    fn measure(&self, what: Measure, actor: &'static str, handler: &'static str, value: f64);
    fn incident(&self, _: &Incident<'_>) {}
}

/// Something with gauges.
pub trait Gauges: Send + Sync {
    /// Each with the name of its cluster, or for `OldestMessage` of its grain type.
    fn read(&self) -> Vec<(Gauge, Arc<str>, u64)>;
}

/// Observers are never removed, so they form a list that can be read without a lock.
struct Observers(Box<dyn Observer>, OnceLock<Box<Observers>>);

static OBSERVERS: OnceLock<Box<Observers>> = OnceLock::new();
static GAUGES: LazyLock<Mutex<Vec<Weak<dyn Gauges>>>> = LazyLock::new(Mutex::default);

type TurnCounts = (&'static ActorType, &'static [AtomicU64]);

/// The turns of each handler of each type.
static TURN_COUNTS: LazyLock<Mutex<Vec<TurnCounts>>> = LazyLock::new(Mutex::default);

/// Adds an observer for the rest of the process's life.
pub fn add_observer(observer: impl Observer) {
    let (mut place, mut new) =
        (&OBSERVERS, Box::new(Observers(Box::new(observer), OnceLock::new())));
    while let Err(refused) = place.set(new) {
        (place, new) = (&place.wait().1, refused);
    }
    INTEREST.fetch_or(METRICS, Relaxed);
}

pub(super) fn tell_observers(tell: impl Fn(&dyn Observer)) {
    for Observers(observer, _) in
        std::iter::successors(OBSERVERS.get(), |node| node.1.get()).map(|node| &**node)
    {
        // An exporter that panics must not take an actor with it.
        let _ = catch_panic("observer", || tell(&**observer));
    }
}

/// Tells every observer.
pub fn count(what: Count, actor: &'static str, handler: &'static str) {
    count_many(what, actor, handler, 1);
}

/// As [`count`], for several at once.
pub fn count_many(what: Count, actor: &'static str, handler: &'static str, times: u64) {
    tell_observers(|observer| observer.count(what, actor, handler, times));
}

/// Tells every observer.
pub fn measure(what: Measure, actor: &'static str, handler: &'static str, value: f64) {
    tell_observers(|observer| observer.measure(what, actor, handler, value));
}

/// Lists `source` for as long as it lives.
pub fn add_gauges(source: Weak<dyn Gauges>) {
    let mut sources = GAUGES.lock();
    sources.retain(|source| source.strong_count() > 0);
    sources.push(source);
}

/// What every source reads now.
pub fn gauges() -> Vec<(Gauge, Arc<str>, u64)> {
    let sources: Vec<_> = GAUGES.lock().iter().filter_map(Weak::upgrade).collect();
    sources.iter().flat_map(|source| source.read()).collect()
}

/// Counts a turn. There are too many to tell an observer of each.
pub(super) fn count_turn(actor_type: &'static ActorType, handler: usize) {
    thread_local! {
        static RECENT: [Cell<Option<TurnCounts>>; 32] = const { [const { Cell::new(None) }; 32] };
    }

    let is_it = |(other, _): &TurnCounts| std::ptr::eq(*other, actor_type);
    let (_, turns) = RECENT.with(|recent| {
        let recent =
            &recent[std::ptr::from_ref(actor_type).addr() / size_of::<ActorType>() % recent.len()];
        recent.get().filter(is_it).unwrap_or_else(|| {
            let mut turn_counts = TURN_COUNTS.lock();
            let count_turn = turn_counts.iter().copied().find(is_it).unwrap_or_else(|| {
                let turns = actor_type.handlers.iter().map(|_| AtomicU64::new(0)).collect();
                turn_counts.push((actor_type, Vec::leak(turns)));
                turn_counts[turn_counts.len() - 1]
            });
            recent.set(Some(count_turn));
            count_turn
        })
    });
    turns[handler].fetch_add(1, Relaxed);
}

/// The turns begun since the first observer was added, by type and handler.
pub fn turn_counts() -> BTreeMap<(&'static str, &'static str), u64> {
    let mut sums = BTreeMap::new();
    for (actor_type, turns) in TURN_COUNTS.lock().iter() {
        for (handler, turns) in actor_type.handlers.iter().zip(*turns) {
            *sums.entry((actor_type.name, handler.name)).or_default() += turns.load(Relaxed);
        }
    }
    sums
}
