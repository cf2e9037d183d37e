//! Finding actors by name.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    error::Error,
    fmt,
    ops::Deref,
    sync::{Arc, LazyLock},
};

use super::Actor;
use crate::{ActorRef, WeakHandle, sys::sync::Mutex};

/// Names for actors. Clones share their names, and each actor type has its own set of them.
///
/// A registry keeps no actor alive. A name is free from the moment that its actor's mailbox closes,
/// so before `stopped()` resolves.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Room;
///
/// #[handlers]
/// impl Room {}
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let rooms = Registry::new();
/// let lobby = rooms.get_or_spawn("lobby", || Room.spawn());
/// assert_eq!(rooms.get::<Room>("lobby"), Some(lobby.clone()));
/// lobby.stop().await;
/// assert_eq!(rooms.get::<Room>("lobby"), None);
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<Names>>);

type Names = HashMap<(TypeId, String), Arc<dyn AnyEntry>>;

/// One name. It has its own lock, so that spawning one actor holds up no other name.
struct NameEntry<A>(Mutex<Option<WeakHandle<A>>>);

trait AnyEntry: Any + Send + Sync {
    fn is_free(&self) -> bool;
}

impl<A: Actor> AnyEntry for NameEntry<A> {
    fn is_free(&self) -> bool {
        holder(&self.0.lock()).is_none()
    }
}

fn holder<A: Actor>(entry: &Option<WeakHandle<A>>) -> Option<A::Handle> {
    entry.as_ref()?.upgrade().filter(|handle| handle.route().is_open())
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// The registry that the whole process shares.
    pub fn global() -> &'static Self {
        static GLOBAL: LazyLock<Registry> = LazyLock::new(Registry::new);
        &GLOBAL
    }

    /// The running `A` that has this name.
    pub fn get<A: Actor>(&self, name: &str) -> Option<A::Handle> {
        let entry = self.0.lock().get(&(TypeId::of::<A>(), name.to_owned())).cloned()?;
        holder(&typed::<A>(&*entry).0.lock())
    }

    /// Gives `actor` a name. An actor may have several.
    ///
    /// # Errors
    ///
    /// If another running actor of its type has that name.
    pub fn register<A: Actor>(&self, name: &str, actor: &ActorRef<A>) -> Result<(), NameTaken> {
        if *self.get_or_insert::<A>(name, || actor.clone().into()) == *actor {
            Ok(())
        } else {
            Err(NameTaken { actor: A::__NAME, name: name.to_owned() })
        }
    }

    /// The running actor that has this name, or else the one that `spawn` makes, which gets it.
    ///
    /// Of several callers at once, only one runs `spawn`. It may use the registry, but not this name.
    #[must_use = "the registry keeps no actor alive"]
    pub fn get_or_spawn<A, H>(&self, name: &str, spawn: impl FnOnce() -> H) -> H
    where
        A: Actor<Handle = H>,
        H: Deref<Target = ActorRef<A>>,
    {
        self.get_or_insert::<A>(name, spawn)
    }

    /// Frees a name, and gives the running actor that had it.
    pub fn unregister<A: Actor>(&self, name: &str) -> Option<A::Handle> {
        let entry = self.0.lock().get(&(TypeId::of::<A>(), name.to_owned())).cloned()?;
        holder(&typed::<A>(&*entry).0.lock().take())
    }

    fn get_or_insert<A: Actor>(&self, name: &str, make: impl FnOnce() -> A::Handle) -> A::Handle {
        let mut names = self.0.lock();
        // Free names are forgotten whenever the map would have to grow. A slot that only the map
        // holds is locked by nobody.
        if names.len() == names.capacity() {
            names.retain(|_, entry| Arc::strong_count(entry) > 1 || !entry.is_free());
            let room = names.len();
            names.shrink_to(2 * room);
            names.reserve(room);
        }
        let entry = names.entry((TypeId::of::<A>(), name.to_owned()));
        let entry = Arc::clone(entry.or_insert_with(|| Arc::new(NameEntry::<A>(Mutex::new(None)))));
        drop(names);
        let mut entry = typed::<A>(&*entry).0.lock();
        holder(&entry).unwrap_or_else(|| {
            let handle = make();
            *entry = Some(ActorRef::downgrade(&handle));
            handle
        })
    }
}

fn typed<A: Actor>(entry: &dyn AnyEntry) -> &NameEntry<A> {
    (entry as &dyn Any).downcast_ref().expect("the type is part of the key")
}

crate::__opaque_debug!(Registry);

/// Another running actor has the name, in [`Registry::register`].
#[derive(Clone, Debug)]
pub struct NameTaken {
    actor: &'static str,
    name: String,
}

impl fmt::Display for NameTaken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "another running {} is registered as {:?}", self.actor, self.name)
    }
}

impl Error for NameTaken {}
