//! The trait that `#[derive(Grain)]` implements, and the settings that it carries.

mod key;
mod versions;

use std::{fmt::Debug, time::Duration};

use actors_core::{
    __private::{
        host::{BoxError, CallError},
        macros::Handler,
    },
    Actor,
};
use serde::{Serialize, de::DeserializeOwned};

pub use self::{
    key::read_key,
    versions::{Comparable, Downgraded, OldRecord, downgrade},
};
pub(crate) use self::{
    key::{decode_key, encode_key, identity_of, name_of},
    versions::{Migrate, restore, restore_row, state_format},
};
use crate::{Stored, codec::WireTable, error::unsupported, persistence::Downgrade};

/// An actor that is addressed by key and activated on demand. Derive it beside [`Actor`], and
/// register the type with [`SiloBuilder::grain`](crate::SiloBuilder::grain).
///
/// Implementing it by hand is not supported.
///
/// ```
/// use actors_grains::prelude::*;
///
/// #[derive(Actor, Grain)]
/// #[grain(name = "account", key = u64)]
/// struct Account {
///     #[state]
///     cents: Stored<i64>,
/// }
///
/// #[handlers]
/// impl Account {
///     fn deposit(&mut self, cents: i64) {
///         *self.cents += cents;
///     }
/// }
/// ```
pub trait Grain: Actor {
    /// The type of its keys, as set with `#[grain(key = ..)]`. The default is `String`.
    type Key: Serialize + DeserializeOwned + Debug + Send + Sync + 'static;
    /// The `T` of the `#[state]` field's `Stored<T>`, or `()`.
    type State: Serialize + DeserializeOwned + Default + Send + 'static;
    /// What the factory is given: the `#[state]` field's value, or `()`.
    type Stored;

    #[doc(hidden)]
    const __GRAIN: GrainSettings;
    #[doc(hidden)]
    const __WIRE: Option<WireTable<Self>>;
    #[doc(hidden)]
    const __DOWNGRADE: Option<Downgrade> = None;

    #[doc(hidden)]
    fn __wrap(stored: Stored<Self::State>) -> Self::Stored;

    #[doc(hidden)]
    fn __stored(_: &mut Self) -> Option<&mut Stored<Self::State>> {
        None
    }

    #[doc(hidden)]
    fn __migrate(old: OldRecord<'_>) -> Result<Self::State, BoxError> {
        old.decode()
    }
}

/// What you may pass for a key of the type `K`: a `K`, a `&K`, or a `&str` for a `String`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a key of this grain, whose key is `{K}`")]
pub trait IntoKey<K>: Serialize + sealed::Key<K> {}

impl<K: Serialize> IntoKey<K> for K {}
impl<K: Serialize> IntoKey<K> for &K {}
impl IntoKey<String> for &str {}

mod sealed {
    /// Only these are certain to be encoded as the key is.
    pub trait Key<K> {}

    impl<K> Key<K> for K {}
    impl<K> Key<K> for &K {}
    impl Key<String> for &str {}
}

/// Finds the `T` of a field's `Stored<T>`, through any alias.
#[diagnostic::on_unimplemented(
    message = "a `#[state]` field cannot be a `{Self}`",
    label = "write `Stored<{Self}>`"
)]
pub trait IsStored {
    /// The `T`.
    type Value;

    /// The field itself.
    fn stored(&mut self) -> &mut Stored<Self::Value>;
}

impl<T> IsStored for Stored<T> {
    type Value = T;

    #[inline]
    fn stored(&mut self) -> &mut Self {
        self
    }
}

/// The values of `#[grain(..)]` and `#[state(..)]`. The derive documents each.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GrainSettings {
    pub name: &'static str,
    pub idle_timeout: Option<Duration>,
    pub max_active: Option<usize>,
    pub on_stop_timeout: Duration,
    pub durability: Durability,
    pub checkpoint_turns: u32,
    pub checkpoint_interval: Duration,
    pub workers: Workers,
    pub version: u32,
    pub verify: bool,
    pub has_state: bool,
}

impl GrainSettings {
    /// The settings of a type that names none.
    pub const DEFAULT: Self = Self {
        name: "",
        idle_timeout: None,
        max_active: None,
        on_stop_timeout: Duration::from_secs(10),
        durability: Durability::Reply,
        checkpoint_turns: 1000,
        checkpoint_interval: Duration::from_secs(5),
        workers: Workers::One,
        version: 1,
        verify: true,
        has_state: false,
    };
}

/// Why a durable message or a call with an idempotency key cannot go to this handler, if it cannot. Its
/// turn must be exclusive, end with its answer, and be that of the key's only activation.
pub(crate) fn check_whole_turn<G: Grain>(handler: &Handler) -> Result<WireTable<G>, CallError> {
    let why = match G::__WIRE {
        None => "its grain is `local`, so its calls cannot be stored",
        _ if G::__GRAIN.workers != Workers::One => "its grain is a stateless worker",
        _ if handler.opens_reply => "it takes a `Reply`",
        _ if handler.may_overlap() => "it is `#[reentrant]` or `#[interleave]`",
        Some(wire) => return Ok(wire),
    };
    Err(unsupported(format!(
        "`{}::{}` cannot take a durable message or an idempotency key, because {why}",
        G::__NAME,
        handler.name
    )))
}

/// What code that is not generic needs to know of a grain type.
#[derive(Clone, Copy)]
pub(crate) struct GrainInfo {
    /// The name in the store and in the cluster.
    pub(crate) name: &'static str,
    /// The name of the Rust type, for errors and metrics.
    pub(crate) actor: &'static str,
    pub(crate) has_state: bool,
    pub(crate) has_reminders: bool,
    /// Other silos cannot call it.
    pub(crate) is_local: bool,
    /// An encoded key as text.
    pub(crate) name_of: fn(&[u8]) -> Option<String>,
}

impl GrainInfo {
    pub(crate) const fn of<G: Grain>() -> Self {
        let GrainSettings { name, has_state, .. } = G::__GRAIN;
        let (has_reminders, is_local) = (G::ON_REMINDER.is_some(), G::__WIRE.is_none());
        Self { name, actor: G::__NAME, has_state, has_reminders, is_local, name_of: name_of::<G> }
    }
}

/// When state is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Durability {
    /// Before any reply that saw it.
    Reply,
    /// Now and then.
    Checkpoint,
}

/// How many activations one key may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workers {
    /// One anywhere.
    One,
    /// One for each core of each silo.
    PerCore,
    /// This many on each silo.
    UpTo(usize),
}
