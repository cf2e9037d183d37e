//! What a grain's `cx` can do beyond any actor's.

use std::{
    any::Any,
    sync::{Arc, Weak},
};

use actors_core::{
    __private::{
        host::{CallError, host_of},
        macros::Reminder,
    },
    AskError, Context,
};

use super::{activation::ActivationShared, route};
use crate::{
    Grain, IntoKey, Schedule,
    error::{silo_stopped, unsupported},
    persistence::Identity,
    reminders::Reminders,
};

/// What a grain can do with its `cx`: read its key, call other grains, and set reminders.
///
/// A *reminder* is a timer that is kept in the store. When it is due, it activates the grain and calls
/// its `#[on_reminder]` method, even after a restart. Each such call is a *tick*.
///
/// A change to a reminder is committed on its own, apart from the turn's state. If the reminder relies
/// on that state, call [`Stored::save`](crate::Stored::save) first.
///
/// This trait is in the prelude, and only [`Context`] implements it.
///
/// ```
/// use actors_grains::prelude::*;
/// use std::time::Duration;
///
/// #[derive(Actor, Grain)]
/// struct Trial {
///     #[state]
///     expired: Stored<bool>,
/// }
///
/// #[handlers]
/// impl Trial {
///     async fn begin(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
///         cx.remind("expiry", Schedule::after(Duration::from_secs(30 * 86_400))).await
///     }
///
///     #[on_reminder]
///     fn due(&mut self, reminder: &Reminder, cx: &Context<Self>) {
///         println!("{} of {}", reminder.name(), cx.key());
///         *self.expired = true;
///     }
/// }
/// ```
pub trait GrainContext<G: Grain>: sealed::IsContext {
    /// This grain's key.
    ///
    /// # Panics
    ///
    /// If no silo runs the grain, as with `Context::detached()` or `spawn()`.
    fn key(&self) -> &G::Key;

    /// The handle of another grain, as from [`Silo::grain`](crate::Silo::grain).
    fn grain<B: Grain>(&self, key: impl IntoKey<B::Key>) -> B::Handle;

    /// Sets a reminder, and resolves once it is stored.
    ///
    /// It replaces any reminder of that name. If a tick of the old one has not started when this
    /// returns, it never will.
    ///
    /// Setting the same period or time again loses no tick, so `#[on_start]` can do that on every
    /// activation. A [delay](Schedule::after) counts from now, so setting it again postpones the tick.
    /// In `#[on_start]` and `#[on_stop]`, a tick that is already due is delivered before a new delay
    /// applies.
    ///
    /// # Errors
    ///
    /// - `Storage`: the store failed.
    /// - `Unsupported`: the grain has no `#[on_reminder]`, or the name is longer than 256 bytes.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, the change is made even if the future is dropped.
    fn remind(
        &self,
        name: impl Into<String>,
        schedule: Schedule,
    ) -> impl Future<Output = Result<(), AskError>> + Send;

    /// Removes a reminder, and says whether there was one.
    ///
    /// If its tick has not started when this returns, it never will.
    ///
    /// # Errors
    ///
    /// As for [`remind`](Self::remind).
    ///
    /// # Cancel safety
    ///
    /// As for `remind`.
    fn cancel_reminder(
        &self,
        name: impl Into<String>,
    ) -> impl Future<Output = Result<bool, AskError>> + Send;

    /// This grain's reminders, in the order of their names.
    ///
    /// # Errors
    ///
    /// As for [`remind`](Self::remind).
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    fn reminders(&self) -> impl Future<Output = Result<Vec<Reminder>, AskError>> + Send;
}

mod sealed {
    pub trait IsContext {}

    impl<G> IsContext for actors_core::Context<G> {}
}

fn shared<G: Grain>(cx: &Context<G>) -> Result<&ActivationShared<G>, CallError> {
    let shared = host_of(cx).and_then(|host| (host as &dyn Any).downcast_ref());
    shared.ok_or_else(|| unsupported("no silo runs this grain"))
}

/// Does something with the silo's reminders, and names the grain in any error.
async fn with_reminders<'a, G: Grain, T, F: Future<Output = Result<T, CallError>>>(
    cx: &'a Context<G>,
    action: &'static str,
    act: impl FnOnce(&'a Arc<Reminders>, &'a Identity) -> F,
) -> Result<T, AskError> {
    let ActivationShared { grain_type, identity, .. } =
        shared(cx).map_err(|error| error.into_error(G::__NAME, None, action))?;
    let outcome = match grain_type.silo.reminders.as_ref().filter(|_| G::ON_REMINDER.is_some()) {
        Some(reminders) => act(reminders, identity).await,
        None => Err(unsupported("this grain has no method marked `#[on_reminder]`")),
    };
    outcome.map_err(|error| identity.error(action, error))
}

impl<G: Grain> GrainContext<G> for Context<G> {
    #[track_caller]
    fn key(&self) -> &G::Key {
        match shared(self) {
            Ok(shared) => &shared.key,
            Err(_) => panic!("`{}` has no key, because no silo runs it", G::__NAME),
        }
    }

    fn grain<B: Grain>(&self, key: impl IntoKey<B::Key>) -> B::Handle {
        let silo = shared(self).map(|shared| &shared.grain_type.silo);
        let catalog = silo
            .and_then(|silo| silo.catalog.get().and_then(Weak::upgrade).ok_or_else(silo_stopped));
        let grain_type = catalog.and_then(|catalog| catalog.get::<B>());
        route::resolve(grain_type, &key, None)
    }

    fn remind(
        &self,
        name: impl Into<String>,
        schedule: Schedule,
    ) -> impl Future<Output = Result<(), AskError>> + Send {
        let name = name.into();
        let is_from_hook = shared(self).is_ok_and(|shared| !shared.is_serving());
        with_reminders(self, "remind", move |reminders, me| {
            reminders.set(&me.id, name, schedule, is_from_hook)
        })
    }

    fn cancel_reminder(
        &self,
        name: impl Into<String>,
    ) -> impl Future<Output = Result<bool, AskError>> + Send {
        let name = name.into();
        with_reminders(self, "cancel_reminder", move |reminders, me| reminders.cancel(&me.id, name))
    }

    fn reminders(&self) -> impl Future<Output = Result<Vec<Reminder>, AskError>> + Send {
        with_reminders(self, "reminders", |reminders, me| reminders.list(&me.id))
    }
}
