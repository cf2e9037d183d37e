//! What a grain's `cx` can do beyond any actor's.

use std::{
    any::Any,
    sync::{Arc, Weak},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actors_core::{
    __private::{
        host::{CallError, host_of},
        macros::Reminder,
    },
    AskError, Call, Context,
};

use super::{activation::ActivationShared, route};
use crate::{
    Grain, IntoKey, Participants, Schedule, Table, Transaction,
    error::{silo_stopped, unsupported},
    persistence::Identity,
    reminders::Reminders,
    sys::date,
    telemetry::log_grain,
};

/// What a grain can do with its `cx`: read its key, reach other grains, make tables and set reminders.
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

    /// The date by which reminders and delayed messages come due.
    ///
    /// It is `SystemTime::now()`, except in tests: it moves with a paused Tokio clock, and in a simulation it
    /// is the simulated date.
    fn now(&self) -> SystemTime;

    /// Keeps this activation in memory for `time` from now, even if it is idle or its type is past
    /// `max_active`. `Duration::MAX` is for good.
    ///
    /// It replaces the time of an earlier call, so `Duration::ZERO` undoes that. It does not hold off a stop,
    /// a failure or a shutdown, and the next activation does not inherit it. With `Context::detached()` it
    /// does nothing.
    fn keep_active(&self, time: Duration);

    /// The handle of another grain, as from [`Silo::grain`](crate::Silo::grain).
    fn grain<B: Grain>(&self, key: impl IntoKey<B::Key>) -> B::Handle;

    /// Sends `call` as a *durable message*: it is stored by this turn's commit, and takes effect exactly once.
    ///
    /// It does not wait, and there is no reply. If this turn is undone, nothing is sent, and nor is
    /// what `#[on_error]` sends after a panic. Messages from one grain
    /// to another run in the order in which they were sent, across crashes.
    ///
    /// ```
    /// # use actors_grains::prelude::*;
    /// # #[derive(Actor, Grain)] #[grain(key = u64)] struct Account { #[state] cents: Stored<u64> }
    /// #[handlers]
    /// impl Account {
    ///     fn transfer(&mut self, to: u64, cents: u64, cx: &Context<Self>) -> Result<(), String> {
    ///         *self.cents = self.cents.checked_sub(cents).ok_or("too little money")?;
    ///         cx.send(cx.grain::<Account>(to).deposit(cents));
    ///         Ok(())
    ///     }
    ///
    ///     fn deposit(&mut self, cents: u64) {
    ///         *self.cents += cents;
    ///     }
    /// }
    /// ```
    ///
    /// The receiver's changes to its state and tables, and its own sends, are committed once. Its handler may
    /// *run* again after a failure, so anything else that it does happens at least once. An `Err` from it
    /// consumes the message. A turn that is undone does not, as after a panic, `cx.fail()`, a failed read of a
    /// table, or a restart by `#[on_error]`. That pauses the receiver's inbox, and the message is tried again.
    ///
    /// If the message cannot be sent, this turn is undone and its caller gets:
    ///
    /// - `Unsupported`: the handler is reentrant or interleaved, takes a `Reply`, or is of a stateless worker
    ///   or a `local` grain. Or the store has no [groups](crate::Store::groups).
    /// - `Codec`: the arguments cannot be encoded, or have more than 1 MiB.
    ///
    /// With `Context::detached()` it sends nothing, so that a handler can be tested alone.
    fn send<B: Grain, R>(&self, call: Call<B, R>);

    /// As [`send`](Self::send), but the message runs no sooner than after `delay`.
    ///
    /// It keeps no order with other messages, and cannot be cancelled: let its handler find that there is
    /// nothing left to do.
    fn send_after<B: Grain, R>(&self, delay: Duration, call: Call<B, R>);

    /// Begins a [`Transaction`] over other grains, as [`Silo::transaction`](crate::Silo::transaction) does.
    ///
    /// This grain cannot be one of them, and what this turn changes is no part of the transaction.
    #[track_caller]
    fn transaction<Shape>(&self, grains: impl Participants<Shape>) -> Transaction;

    /// This grain's table of that name. Call it in the grain's factory, and keep the table in a field.
    ///
    /// The name has 1 to 128 bytes and no control characters. A stateless worker can have no table. If either
    /// does not hold, the grain's calls fail with `Unsupported`.
    ///
    /// With `Context::detached()` it gives a [detached](Table::detached) table.
    fn table<K, V>(&self, name: &str) -> Table<K, V>;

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

    fn now(&self) -> SystemTime {
        UNIX_EPOCH + date::since_epoch()
    }

    fn keep_active(&self, time: Duration) {
        if let Ok(shared) = shared(self) {
            shared.keep_active(time);
        }
    }

    fn grain<B: Grain>(&self, key: impl IntoKey<B::Key>) -> B::Handle {
        let silo = shared(self).map(|shared| &shared.grain_type.silo);
        let catalog = silo
            .and_then(|silo| silo.catalog.get().and_then(Weak::upgrade).ok_or_else(silo_stopped));
        let grain_type = catalog.and_then(|catalog| catalog.get::<B>());
        route::resolve(grain_type, &key, None)
    }

    fn send<B: Grain, R>(&self, call: Call<B, R>) {
        self.send_after(Duration::ZERO, call);
    }

    fn send_after<B: Grain, R>(&self, delay: Duration, call: Call<B, R>) {
        match shared(self) {
            Ok(shared) => shared.send(call, delay),
            Err(error) => {
                log_grain!(warn, G::__GRAIN.name, "", why = error.to_string(), "dead letter")
            }
        }
    }

    fn transaction<Shape>(&self, grains: impl Participants<Shape>) -> Transaction {
        Transaction::new(shared(self).map(|shared| &shared.grain_type.silo), None, grains)
    }

    fn table<K, V>(&self, name: &str) -> Table<K, V> {
        match shared(self) {
            Ok(shared) => Table::linked(name, shared.pipeline(), !shared.is_serving()),
            Err(_) => Table::detached(),
        }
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
