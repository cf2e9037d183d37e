//! A changing set of actors that stop together.
//!
//! A group is a supervisor that refers to its children weakly (`member.rs`), acts on all of them at once,
//! and does not fail when one of them does (`shared.rs`).

use std::{any::Any, fmt, marker::PhantomData, ops::Deref, time::Duration};

use super::{child::ChildKind, member::Member, report::StopReport, supervisor::Supervisor};
use crate::{Actor, ActorRef, StartError, Stopping, Supervised, cell::SupervisorKind};

/// A changing set of actors of one type, such as one for each connection, that stop together.
///
/// It keeps no member alive: an actor leaves the group by ending, as when its last handle is dropped. A
/// member's failure affects nobody else. Make a group with [`Supervisor::group`], so that it stops with
/// the rest of the program.
///
/// ```
/// use actors_core::{Group, prelude::*};
///
/// #[derive(Actor)]
/// struct Session;
///
/// #[handlers]
/// impl Session {}
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let root = Supervisor::new(Strategy::OneForOne);
/// let sessions: Group<Session> = root.group();
/// let (first, second) = (sessions.adopt(Session.spawn()), sessions.adopt(Session.spawn()));
///
/// first.stop().await;
/// assert_eq!(sessions.members(), [second.clone()]);
/// root.stop().await;
/// assert!(second.stopped().await.is_normal());
/// # }
/// ```
#[must_use = "a group without a supervisor stops its members when its last clone is dropped"]
pub struct Group<A>(Supervisor, PhantomData<fn(A) -> A>);

impl Supervisor {
    /// Starts an empty [`Group`] as a child of this supervisor, which keeps it alive.
    ///
    /// When a sibling's failure restarts the group, the members that have a factory restart at once.
    pub fn group<A: Actor>(&self) -> Group<A> {
        Group(
            self.nest(SupervisorKind::Group).stop_deadline(self.shared().stop_deadline()),
            PhantomData,
        )
    }
}

impl<A: Actor> Group<A> {
    /// Starts a group without a supervisor. Dropping its last clone is a [`stop`](Self::stop).
    ///
    /// # Panics
    ///
    /// Outside a runtime, or on one that was built without timers.
    #[track_caller]
    #[allow(clippy::new_without_default, reason = "it starts a task, as `Supervisor::new` does")]
    pub fn new() -> Self {
        Self(Supervisor::root(SupervisorKind::Group), PhantomData)
    }

    /// Says how long the members may take to stop before they are killed. The default is that of the
    /// group's supervisor, or else 35 s.
    pub fn stop_deadline(self, deadline: Duration) -> Self {
        Self(self.0.stop_deadline(deadline), PhantomData)
    }

    /// Makes a running actor a member, unless it is one already. If the group is stopping, the actor is
    /// stopped at once, so it accepts no call.
    ///
    /// # Panics
    ///
    /// If it is a grain, which never ends and belongs to its silo.
    #[track_caller]
    #[must_use = "a group keeps no actor alive"]
    pub fn adopt<H: Deref<Target = ActorRef<A>>>(&self, handle: H) -> H {
        assert!(
            handle.lasting_cell().is_some(),
            "{:?} is a grain, so it cannot be in a group; put its silo in the tree with `start_under`",
            *handle
        );
        self.0.adopt(handle)
    }

    /// Starts a member that is restarted from its factory when it fails. Past its restart limit it ends,
    /// and the group goes on. The future gives its handle once it has started.
    ///
    /// # Errors
    ///
    /// If it did not start within its restart limit, or the group is stopping.
    ///
    /// # Cancel safety
    ///
    /// The future has the only handle, so dropping it stops the member.
    pub fn child(
        &self,
        member: Supervised<A>,
    ) -> impl Future<Output = Result<A::Handle, StartError>> + Send + 'static + use<A> {
        self.0.child(member)
    }

    /// How many members have not ended. That includes those that are stopping.
    pub fn len(&self) -> usize {
        let entries = &self.0.shared().table.lock().entries;
        // A stop keeps those that have ended, for its report.
        if self.0.shared().is_in_stopping_tree() {
            return entries.values().filter(|entry| !entry.child.has_ended()).count();
        }
        entries.len()
    }

    /// Whether every member has ended.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The members that still accept calls, oldest first.
    pub fn members(&self) -> Vec<A::Handle> {
        let handle_of = |child: &ChildKind| {
            let ChildKind::Actor { actor, .. } = child else { return None };
            let member = (&**actor as &dyn Any).downcast_ref::<Member<A>>()?;
            member.handle.upgrade().filter(|handle| handle.route().is_open())
        };
        self.0.shared().entries().iter().filter_map(|entry| handle_of(&entry.child)).collect()
    }

    /// Begins to stop all members at once, and kills those that miss the deadline. It also waits for the
    /// members whose last handle is gone. The group takes no new members after that.
    ///
    /// # Cancel safety
    ///
    /// As for [`Supervisor::stop`].
    pub fn stop(&self) -> Stopping<StopReport> {
        self.0.stop()
    }

    /// Kills all members at once.
    ///
    /// # Cancel safety
    ///
    /// As for [`Supervisor::stop`].
    pub fn kill(&self) -> Stopping<StopReport> {
        self.0.kill()
    }

    /// Resolves once the group has stopped. The future does not keep it running.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does nothing to the group.
    pub fn stopped(&self) -> impl Future<Output = StopReport> + Send + 'static + use<A> {
        self.0.stopped()
    }
}

impl<A> Clone for Group<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<A: Actor> fmt::Debug for Group<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("actor", &A::__NAME).field("len", &self.len()).finish()
    }
}
