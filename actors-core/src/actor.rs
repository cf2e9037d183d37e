//! The trait that `#[derive(Actor)]` implements.

mod context;
mod registry;
mod sender;
pub(crate) mod spawn;
mod supervised;
mod thread_bound;

use std::{fmt::Debug, hash::Hash, ops::Deref};

pub use self::{
    registry::{NameTaken, Registry},
    sender::{Direct, Indirect, Sender},
    supervised::{Built, Supervised},
    thread_bound::ThreadBound,
};
pub(crate) use self::{sender::send_through_route, supervised::Factory};
use crate::{ActorRef, Options, StopReason, WeakHandle, config::Settings, dispatch::Handlers};

/// What `#[handlers]` passes its block through, if `#[actor(..)]` renames no generated type.
#[doc(hidden)]
#[macro_export]
macro_rules! __default_names {
    ($($item:tt)*) => { $($item)* };
}

/// A type whose values can run as actors. Derive it, and give the type one `#[handlers]` block.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor, Default)]
/// #[actor(mailbox = 64, ask_timeout = "5s")]
/// struct Names(Vec<String>);
///
/// #[handlers]
/// impl Names {
///     fn add(&mut self, name: &str) -> usize {
///         self.0.push(name.to_uppercase());
///         self.0.len()
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let names: NamesHandle = Names::default().spawn();
/// assert_eq!(names.add("ada").await?, 1);
/// # Ok(()) }
/// ```
///
/// Implementing it by hand is not supported.
pub trait Actor: Handlers {
    /// The typed handle: `InventoryHandle` for `Inventory`.
    type Handle: Clone
        + Send
        + Sync
        + Debug
        + Eq
        + Hash
        + Deref<Target = ActorRef<Self>>
        + From<ActorRef<Self>>
        + 'static;

    #[doc(hidden)]
    type __Sender: Sender<Self, Message = Self::Message> + 'static;
    #[doc(hidden)]
    const __NAME: &'static str;
    #[doc(hidden)]
    const __SETTINGS: Settings;

    /// Starts the actor as a task of the current Tokio runtime. Calls can be made at once; they
    /// queue until `#[on_start]` has returned.
    ///
    /// # Panics
    ///
    /// Outside a runtime, or on one that was built without timers.
    #[track_caller]
    #[must_use = "an actor stops when its last handle is dropped"]
    fn spawn(self) -> Self::Handle {
        spawn::plain(&Options::new(), self)
    }

    /// Like [`spawn`](Self::spawn), with settings for this instance.
    ///
    /// # Panics
    ///
    /// As for `spawn`, though with [`Options::runtime`] it can be called from anywhere.
    #[track_caller]
    #[must_use = "an actor stops when its last handle is dropped"]
    fn spawn_with(self, options: Options) -> Self::Handle {
        spawn::plain(&options, self)
    }

    /// Spawns an actor whose state needs its own handle, or actors that refer to each other.
    ///
    /// `build` may upgrade the weak handle and make calls; they queue until the actor has started.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
    /// #[derive(Actor)]
    /// struct Node(WeakHandle<Node>);
    /// # #[handlers] impl Node {}
    ///
    /// let node = Node::spawn_cyclic(|me| Node(me.clone()));
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`spawn`](Self::spawn).
    #[track_caller]
    #[must_use = "an actor stops when its last handle is dropped"]
    fn spawn_cyclic(build: impl FnOnce(&WeakHandle<Self>) -> Self) -> Self::Handle {
        spawn::cyclic(build)
    }

    /// Spawns the actor, and also gives a future of its final state.
    ///
    /// The future gives the state after a normal stop and its hook, and otherwise the reason. It does
    /// not keep the actor alive.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Tally(u32);
    /// # #[handlers] impl Tally { fn add(&mut self, n: u32) -> u32 { self.0 += n; self.0 } }
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
    /// let (tally, state) = Tally(0).spawn_joinable();
    /// tally.add(2).tell().await?;
    /// tally.stop();
    /// assert_eq!(state.await.unwrap().0, 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`spawn`](Self::spawn).
    #[track_caller]
    #[must_use = "an actor stops when its last handle is dropped"]
    fn spawn_joinable(
        self,
    ) -> (Self::Handle, impl Future<Output = Result<Self, StopReason>> + Send + 'static) {
        spawn::joinable(self)
    }

    /// Prepares an actor that is built again from `factory` when it fails. See [`Supervised`].
    ///
    /// The factory returns `Self`, a `Result<Self, E>`, or a future of either.
    fn supervise<O: Built<Self, M>, M>(
        factory: impl FnMut() -> O + Send + 'static,
    ) -> Supervised<Self> {
        Supervised::new(factory, None)
    }

    /// Prepares `workers` supervised actors behind one mailbox and one handle.
    ///
    /// Each message goes to a worker that is free, so a pool keeps no order. Each worker has its own
    /// restart limit. A pool without a supervisor or parent ends with its last worker; under one, the
    /// first worker to pass its limit fails that supervisor or parent.
    ///
    /// ```
    /// use actors_core::prelude::*;
    ///
    /// #[derive(Actor)]
    /// struct Squarer;
    ///
    /// #[handlers]
    /// impl Squarer {
    ///     fn square(&mut self, n: u64) -> u64 { n * n }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), AskError> {
    /// let pool: SquarerHandle = Squarer::pool(4, || Squarer).spawn();
    /// assert_eq!(pool.square(12).await?, 144);
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// If `workers` is zero or above 65,536.
    #[track_caller]
    fn pool<O: Built<Self, M>, M>(
        workers: usize,
        factory: impl FnMut() -> O + Send + 'static,
    ) -> Supervised<Self> {
        assert!((1..=65_536).contains(&workers), "a pool has 1 to 65536 workers, not {workers}");
        Supervised::new(factory, Some(workers))
    }
}
