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
/// so before `stopped()` resolves. For an actor for each key that ends when it has nothing to do, use a
/// [`local` grain](crate::manual::groups#an-actor-for-each-key) instead.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Printer;
///
/// #[handlers]
/// impl Printer {}
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let printers = Registry::new();
/// let hall = printers.get_or_spawn("hall", || Printer.spawn());
/// assert_eq!(printers.get::<Printer>("hall"), Some(hall.clone()));
/// assert_eq!(printers.names::<Printer>(), ["hall"]);
/// hall.stop().await;
/// assert_eq!(printers.get::<Printer>("hall"), None);
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<Names>>);

type Names = HashMap<(TypeId, String), Arc<dyn AnyEntry>>;

/// One name. It has its own locks, so that spawning one actor holds up no other name.
struct NameEntry<A> {
    /// Held for each use of this name, and so while a user's closure spawns its actor. A listing does not
    /// wait for it.
    in_use: Mutex<()>,
    holder: Mutex<Option<WeakHandle<A>>>,
}

impl<A: Actor> NameEntry<A> {
    fn running(&self) -> Option<A::Handle> {
        let handle = self.holder.lock().as_ref()?.upgrade();
        handle.filter(|handle| handle.route().is_open())
    }
}

trait AnyEntry: Any + Send + Sync {
    fn is_free(&self) -> bool;
}

impl<A: Actor> AnyEntry for NameEntry<A> {
    fn is_free(&self) -> bool {
        self.running().is_none()
    }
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
        let entry = typed::<A>(&*entry);
        let _in_use = entry.in_use.lock();
        entry.running()
    }

    /// The names that running actors of this type have, sorted.
    pub fn names<A: Actor>(&self) -> Vec<String> {
        let all = self.0.lock();
        let taken = all.iter().filter(|((of, _), it)| *of == TypeId::of::<A>() && !it.is_free());
        let mut names: Vec<_> = taken.map(|((_, name), _)| name.clone()).collect();
        drop(all);
        names.sort_unstable();
        names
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
        let entry = typed::<A>(&*entry);
        let (_in_use, running) = (entry.in_use.lock(), entry.running());
        *entry.holder.lock() = None;
        running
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
        let unused = || NameEntry::<A> { in_use: Mutex::default(), holder: Mutex::default() };
        let entry = Arc::clone(entry.or_insert_with(|| Arc::new(unused())));
        drop(names);
        let entry = typed::<A>(&*entry);
        let _in_use = entry.in_use.lock();
        entry.running().unwrap_or_else(|| {
            let handle = make();
            *entry.holder.lock() = Some(ActorRef::downgrade(&handle));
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
