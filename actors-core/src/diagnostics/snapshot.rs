//! Looking at every live actor from outside.

mod tree;

use super::live_actors;
use crate::{
    ActorId,
    cell::{ActorCell, Parent},
    error::Label,
};

/// The actors and grains of this process at about one moment. It prints as a tree.
///
/// Taking one needs no actor's help and no runtime, so it works while they are stuck. It keeps none
/// alive. It takes time in proportion to their number.
///
/// ```
/// use actors_core::{Snapshot, prelude::*};
///
/// #[derive(Actor)]
/// struct Door;
///
/// #[handlers]
/// impl Door {
///     async fn open(&mut self) { std::future::pending().await }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let door = Door.spawn();
/// door.open().try_tell().unwrap();
/// door.open().try_tell().unwrap();
/// tokio::task::yield_now().await;
///
/// let snapshot = Snapshot::take();
/// let stuck = snapshot.get(door.id()).unwrap();
/// assert_eq!((stuck.running(), stuck.mailbox_depth()), (Some("open"), 1));
/// print!("{snapshot}"); // Door #1: 1 queued, in `open`
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    actors: Vec<ActorSnapshot>,
}

/// One actor, grain activation or worker of a pool in a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct ActorSnapshot {
    id: ActorId,
    label: Label,
    parent: Option<Parent>,
    mailbox_depth: usize,
    running: Option<&'static str>,
    is_restarting: bool,
    waits: Vec<(Label, ActorId)>,
    lock_holder: Option<String>,
    lock_waiters: Vec<String>,
}

impl Snapshot {
    /// Looks at each actor in turn.
    pub fn take() -> Self {
        let mut actors: Vec<_> = live_actors::all().map(|cell| ActorSnapshot::of(&cell)).collect();
        actors.sort_unstable_by_key(|actor| actor.id);
        Self { actors }
    }

    /// The actors, oldest first.
    pub fn actors(&self) -> &[ActorSnapshot] {
        &self.actors
    }

    /// The actor with this id. For a pool's worker or a grain, pass `cx.id()`: its handle has another id.
    pub fn get(&self, id: ActorId) -> Option<&ActorSnapshot> {
        Some(&self.actors[self.actors.binary_search_by_key(&id, |actor| actor.id).ok()?])
    }
}

impl ActorSnapshot {
    fn of(cell: &ActorCell) -> Self {
        let cold = cell.cold_if_any();
        let lock = cell.host().and_then(|host| host.lock());
        let (lock_holder, lock_waiters) =
            lock.map(|it| it.holder_and_waiters()).unwrap_or_default();
        Self {
            id: cell.id(),
            label: cell.label(),
            parent: cold.and_then(|cold| cold.parent.get().cloned()),
            mailbox_depth: cell.mailbox().depth(),
            running: cell.running(),
            is_restarting: cell.is_restarting(),
            waits: cell.awaited().iter().map(|target| (target.label(), target.id())).collect(),
            lock_holder,
            lock_waiters,
        }
    }

    /// What its `cx.id()` gives.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The name of its type.
    pub fn actor(&self) -> &str {
        &self.label.actor
    }

    /// Its `Options::name`, or a grain's key.
    pub fn name(&self) -> Option<&str> {
        self.label.name.as_deref()
    }

    /// The id of its supervisor, or of the actor whose child it is.
    pub fn supervisor(&self) -> Option<ActorId> {
        self.parent.as_ref().map(Parent::id)
    }

    /// The messages whose turn has not started. The workers of a pool share theirs.
    pub fn mailbox_depth(&self) -> usize {
        self.mailbox_depth
    }

    /// The handler or hook that has its state now, or of several interleaved ones the last to run.
    pub fn running(&self) -> Option<&str> {
        self.running
    }

    /// The actors of this process that its turns wait for: for a reply, for room, for a lock, or to start or stop.
    pub fn waiting_for(&self) -> impl Iterator<Item = ActorId> {
        self.waits.iter().map(|(_, id)| *id)
    }

    /// The transaction that has locked this grain, as in `5f0c91e2 from src/checkout.rs:41`.
    ///
    /// That is a number for its attempt, which is the same on every silo, and the line that began it.
    pub fn lock_holder(&self) -> Option<&str> {
        self.lock_holder.as_deref()
    }

    /// The transactions that wait to lock this grain, the next one first.
    pub fn lock_waiters(&self) -> impl Iterator<Item = &str> {
        self.lock_waiters.iter().map(String::as_str)
    }
}
