//! A field that is not `Send`, in an actor that never changes threads.

use std::{
    any::type_name,
    ops::{Deref, DerefMut},
};

use send_wrapper::SendWrapper;

use crate::{__log_limited as log_limited, cell::current};

/// Lets an actor that has [its own thread](crate::Options::own_thread) hold a value that is not `Send`, such
/// as a Lua state, a GUI handle or an `Rc`.
///
/// Make it on that thread: in the actor's factory, a hook or a handler. It derefs to the value.
///
/// ```
/// use actors_core::{ThreadBound, prelude::*};
/// use std::{cell::Cell, rc::Rc};
///
/// #[derive(Actor)]
/// struct Script(ThreadBound<Rc<Cell<u32>>>);
///
/// #[handlers]
/// impl Script {
///     fn run(&mut self) -> u32 {
///         self.0.set(self.0.get() + 1);
///         self.0.get()
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), AskError> {
/// let script = Script::supervise(|| Script(ThreadBound::new(Rc::default())));
/// let script = script.options(Options::new().own_thread()).spawn();
/// assert_eq!(script.run().await?, 1);
/// # Ok(()) }
/// ```
///
/// An async handler can use the value, but cannot hold a reference to it across an await.
///
/// # Panics
///
/// If it is used on another thread than the one that made it, or by an actor although no actor made it. If
/// it is dropped on another thread, the value is leaked, and that is logged.
pub struct ThreadBound<T> {
    /// `None` only while it is dropped.
    value: Option<SendWrapper<T>>,
    is_from_actor: bool,
}

const ADVICE: &str = "make it in the factory of `A::supervise(..)`, with `Options::own_thread()`";

impl<T> ThreadBound<T> {
    /// Binds `value` to this thread. Code outside actors may do so too, as a unit test does.
    ///
    /// # Panics
    ///
    /// In an actor that has no thread of its own, since its next turn may run on another.
    #[track_caller]
    pub fn new(value: T) -> Self {
        let actor = current::current().map(|(actor, _)| actor);
        if let Some(actor) = actor.as_ref().filter(|actor| !actor.settings().own_thread) {
            panic!("{actor:?} has no thread of its own for a `ThreadBound`; {ADVICE}");
        }
        Self { value: Some(SendWrapper::new(value)), is_from_actor: actor.is_some() }
    }

    /// The second condition makes a mistake fail each time, and not only when the actor's task has moved.
    #[track_caller]
    fn check_thread(&self) {
        let is_here = self.value.as_ref().is_some_and(SendWrapper::valid);
        assert!(
            is_here && (self.is_from_actor || !current::is_in_actor()),
            "a `ThreadBound<{}>` is used away from where it was made; {ADVICE}",
            type_name::<T>()
        );
    }
}

impl<T> Deref for ThreadBound<T> {
    type Target = T;

    #[track_caller]
    fn deref(&self) -> &T {
        self.check_thread();
        self.value.as_ref().expect("it was checked")
    }
}

impl<T> DerefMut for ThreadBound<T> {
    #[track_caller]
    fn deref_mut(&mut self) -> &mut T {
        self.check_thread();
        self.value.as_mut().expect("it was checked")
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take_if(|value| !value.valid()) {
            std::mem::forget(value);
            let of = type_name::<T>();
            log_limited!(
                error,
                "actors_core",
                of,
                of,
                "a `ThreadBound` was dropped on another thread"
            );
        }
    }
}

crate::__opaque_debug!(ThreadBound<T>);
