//! The trait that `#[derive(Actor)]` implements.

use std::{fmt::Debug, hash::Hash, ops::Deref};

use crate::{ActorRef, Options, dispatch::Handlers, options::Settings, task};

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
        task::spawn(self, &Options::new())
    }

    /// Like [`spawn`](Self::spawn), with settings for this instance.
    ///
    /// # Panics
    ///
    /// As for `spawn`, though with [`Options::runtime`] it can be called from anywhere.
    #[track_caller]
    #[must_use = "an actor stops when its last handle is dropped"]
    fn spawn_with(self, options: Options) -> Self::Handle {
        task::spawn(self, &options)
    }
}
