//! Records of another version than the state's type: reading older ones, and writing one.

use std::{
    cmp::Ordering,
    error::Error,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use actors_core::{
    __private::host::{BoxError, CallError},
    ErrorKind,
};
use serde::{Serialize, de::DeserializeOwned};

use super::Grain;
use crate::{
    codec,
    persistence::StateFormat,
    store::{Record, groups::Row},
};

/// Stored state in an older format, which a `migrate` function turns into the current one.
///
/// When the type of a grain's state changes, raise its `#[state(version = ..)]` and name a `migrate`
/// function. That is called whenever a record of an earlier version is loaded.
///
/// ```
/// use actors_grains::prelude::*;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Deserialize)]
/// struct InEuros { euros: i64 }
///
/// #[derive(Default, Serialize, Deserialize)]
/// struct Ledger { cents: i64 }
///
/// fn upgrade(old: OldRecord<'_>) -> Result<Ledger, Box<dyn std::error::Error + Send + Sync>> {
///     Ok(Ledger { cents: old.decode::<InEuros>()?.euros * 100 })
/// }
///
/// #[derive(Actor, Grain)]
/// struct Account {
///     #[state(version = 2, migrate = upgrade)]
///     ledger: Stored<Ledger>,
/// }
/// # #[handlers] impl Account { fn cents(&self) -> i64 { self.ledger.cents } }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct OldRecord<'a>(&'a Record);

impl OldRecord<'_> {
    /// The `#[state(version = ..)]` that it was written with.
    pub fn version(&self) -> u32 {
        self.0.version()
    }

    /// Decodes it as a `T`, which should be the state's type at that version.
    ///
    /// # Errors
    ///
    /// If the record does not hold a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Box<dyn Error + Send + Sync>> {
        codec::decode(self.0.data())
    }
}

/// The value that a row holds, in a table whose schema version is `known`.
pub(crate) fn restore_row<V: DeserializeOwned>(
    row: Row,
    known: u32,
    migrate: Option<Migrate<V>>,
) -> Result<V, BoxError> {
    match (row.version.cmp(&known), migrate) {
        (Ordering::Greater, _) => {
            Err(format!("this program knows only up to version {known}").into())
        }
        (Ordering::Less, Some(migrate)) => {
            let record = Record::new(0, row.version, row.data);
            codec::catching("its migration", || migrate(OldRecord(&record)))
        }
        _ => codec::decode(&row.data),
    }
}

pub(crate) type Migrate<V> = fn(OldRecord<'_>) -> Result<V, BoxError>;

/// The state that a record holds.
pub(crate) fn restore<G: Grain>(record: &Record) -> Result<G::State, CallError> {
    let (stored, known) = (record.version(), G::__GRAIN.version);
    let migrate = || catch_unwind(AssertUnwindSafe(|| G::__migrate(OldRecord(record))));
    let state = match stored.cmp(&known) {
        Ordering::Equal => codec::decode(record.data()),
        Ordering::Less => migrate().unwrap_or_else(|_| Err("its migration panicked".into())),
        Ordering::Greater => Err(format!(
            "this program knows only up to version {known}; run a release with \
             `#[state(version = {stored}, write_version = {known}, downgrade = ..)]`, \
             which reads it and writes what this one can read"
        )
        .into()),
    };
    state.map_err(|cause| {
        CallError::not_run(ErrorKind::Codec)
            .because(format!("its record, of version {stored}, cannot be read: {cause}"))
    })
}

/// The body of a `Downgrade`. It starts from bytes, so that fields which are never stored do not
/// count.
pub fn downgrade<G: Grain>(
    data: &[u8],
    version: u32,
    encode_older: fn(&G::State) -> Result<Vec<u8>, BoxError>,
    is_equal: fn(&G::State, &G::State) -> bool,
) -> Result<(u32, Arc<[u8]>), BoxError> {
    codec::catching("`downgrade` or `migrate`", || {
        let state = codec::decode(data)?;
        let older = Arc::<[u8]>::from(encode_older(&state)?);
        let back = G::__migrate(OldRecord(&Record::new(0, version, Arc::clone(&older))))
            .map_err(|cause| format!("what `downgrade` gave would not load: {cause}"))?;
        // Neither test is enough: a NaN is unequal to itself, and equal hash maps encode differently.
        if is_equal(&state, &back) || codec::encode(&back)? == data {
            Ok((version, older))
        } else {
            Err("what `downgrade` gave would load as a different state".into())
        }
    })
}

/// What a `downgrade` function returns.
#[diagnostic::on_unimplemented(
    message = "a `downgrade` function cannot return `{Self}`",
    label = "return an `Option` of the older type, which must be `Serialize`",
    note = "`None` says that the older version cannot hold this state"
)]
pub trait Downgraded {
    /// The older record's data.
    fn encode(self) -> Result<Vec<u8>, BoxError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Downgraded for Option<T> {
    fn encode(self) -> Result<Vec<u8>, BoxError> {
        codec::encode_state(&self.ok_or("`downgrade` gave `None`")?)
    }
}

/// `PartialEq`, with an error that says why it is needed.
#[diagnostic::on_unimplemented(
    message = "a state with `downgrade` must be `PartialEq`",
    label = "add `#[derive(PartialEq)]` to `{Self}`",
    note = "each write is compared with the state, to check that the older version loses nothing"
)]
pub trait Comparable {
    /// `==`.
    fn is_equal(&self, other: &Self) -> bool;
}

#[diagnostic::do_not_recommend]
impl<T: PartialEq> Comparable for T {
    fn is_equal(&self, other: &Self) -> bool {
        self == other
    }
}

pub(crate) fn state_format<G: Grain>() -> &'static StateFormat {
    &const {
        StateFormat {
            version: G::__GRAIN.version,
            verify: if G::__GRAIN.verify { Some(codec::verify::<G::State>) } else { None },
            downgrade: G::__DOWNGRADE,
        }
    }
}
