//! Transactions, as their *coordinator* runs them: the task that awaits [`Transaction::run`].
//!
//! # Protocol
//!
//! Every silo shares one store, so one group commits all the grains, and nobody votes or keeps a log. An *attempt*:
//!
//! 1. Locks the grains in the order of their ids, so that no two attempts wait for each other (`locks.rs`).
//! 2. Runs the closure. Its calls change the grains only in memory (`tx.rs`).
//! 3. Gathers each grain's change, and commits them as one group. Each expects the revision that its grain had when
//!    it was locked, even if it changes nothing.
//! 4. Tells the grains the outcome, which unlocks them.
//!
//! A grain that loses its lock, its silo or its coordinator replaces its revision before it serves anybody. So the
//! group was either made before that, and is loaded, or can never be made.
//!
//! `attempts.rs` decides when to make another attempt. The grains' side begins in the crate's `lock.rs`.

mod attempts;
mod locks;
mod participants;
mod receipt;
mod tx;

use std::{panic::Location, sync::Arc, time::Duration};

use actors_core::{
    __private::host::{CallError, TRANSACTION, opaque_debug},
    AskError,
};
use serde::{Serialize, de::DeserializeOwned};

pub(super) use self::tx::{check_handler, check_plain_call, refuses_send};
pub use self::{participants::Participants, tx::Tx};
use self::{
    participants::{Declared, Plan},
    receipt::Keyed,
};
use super::{SiloOwner, SiloShared};
use crate::{codec, error::codec_error};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Checks and changes several grains, so that all of the changes are made or none is.
///
/// Made by [`Silo::transaction`](crate::Silo::transaction) or
/// [`cx.transaction`](crate::GrainContext::transaction). It locks the grains, runs a closure that calls their
/// ordinary handlers, and commits their states, tables and durable messages together. Nobody else sees anything
/// in between.
///
/// ```
/// use actors_grains::prelude::*;
///
/// #[derive(Actor, Grain)]
/// #[grain(key = u64)]
/// struct Account(#[state] Stored<u64>);
///
/// #[handlers]
/// impl Account {
///     fn withdraw(&mut self, cents: u64) -> Result<(), String> {
///         *self.0 = self.0.checked_sub(cents).ok_or("too little money")?;
///         Ok(())
///     }
///
///     fn deposit(&mut self, cents: u64) {
///         *self.0 += cents;
///     }
/// }
///
/// # type Error = Box<dyn std::error::Error + Send + Sync>;
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
/// # let silo = Silo::builder().store(MemoryStore::new()).grain(|cents, _| Account(cents)).start().await?;
/// let (from, to) = (silo.grain::<Account>(1), silo.grain::<Account>(2));
/// from.deposit(1000).await?;
///
/// silo.transaction((&from, &to))
///     .run(async |tx| {
///         tx.call(from.withdraw(250)).await??; // An `Err` aborts.
///         tx.call(to.deposit(250)).await?;
///         Ok::<_, Error>(())
///     })
///     .await??;
/// assert_eq!(silo.peek::<Account>(2).await?, Some(250));
/// # Ok(()) }
/// ```
#[must_use = "a transaction does nothing until it is run"]
pub struct Transaction {
    plan: Result<Arc<Plan>, AskError>,
    timeout: Duration,
}

/// A [`Transaction`] with an idempotency key. Made by [`Transaction::once`].
#[must_use = "a transaction does nothing until it is run"]
pub struct OnceTransaction {
    transaction: Transaction,
    key: Result<Box<[u8]>, CallError>,
}

/// The error of a transaction that is about no grain in particular.
fn unlabelled(error: CallError) -> AskError {
    error.into_error("", None, TRANSACTION)
}

impl Transaction {
    #[track_caller]
    pub(crate) fn new<Shape>(
        silo: Result<&Arc<SiloShared>, CallError>,
        owner: Option<Arc<SiloOwner>>,
        grains: impl Participants<Shape>,
    ) -> Self {
        let origin = Location::caller();
        let plan = silo.map_err(unlabelled).and_then(|silo| {
            let mut declared = Declared::new(silo);
            grains.__declare(&mut declared)?;
            declared.into_plan(origin, owner)
        });
        Self { plan, timeout: DEFAULT_TIMEOUT }
    }

    /// Limits all waiting, over all attempts. The default is 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Gives the transaction an *idempotency key*, so that it is committed once however often it is run.
    ///
    /// The commit stores the closure's `Ok` value, and a repeat gets that. An abort stores nothing, so its key can
    /// be tried again. With a key, the transaction also tries again by itself if the outcome of its commit is unknown.
    ///
    /// The key is as for [a call](crate::GrainCall::once), and is kept as long. But all transactions share one set of
    /// keys. Only the grains are compared with those of the first run, and not what the closure does with them.
    pub fn once(self, key: impl Serialize) -> OnceTransaction {
        let key = codec::encode_idempotency_key(&key).map_err(codec_error);
        OnceTransaction { transaction: self, key }
    }

    /// Runs the closure with the grains locked. Commits if it gives `Ok`, and aborts if it gives `Err`.
    ///
    /// Either value is returned as the inner `Result`, an `Ok` only once the commit is durable.
    ///
    /// **The closure may run more than once**, after an attempt that certainly was not committed. So do nothing in it
    /// but [`Tx::call`] and compute. Write it as `async |tx| { .. }`: an `async move` closure that owns what it uses
    /// does not compile here.
    ///
    /// # Errors
    ///
    /// [`may_have_run`](AskError::may_have_run) says whether the transaction may have been committed. If it was, then
    /// all of it was.
    ///
    /// - `Timeout`: the deadline passed. The error says what the last attempt met.
    /// - `Storage` or `Unreachable`: the commit's outcome is unknown, or such failures lasted until the deadline.
    /// - `Unsupported`: a misuse, which the error names. Or the store has no [groups](crate::Store::groups).
    /// - `Codec`: a state cannot be stored, or all the changes have more than 15 MiB.
    /// - `Deadlock`: a turn runs this transaction, and one of the grains is waiting for that turn.
    /// - `Full`: the store or a grain is overloaded.
    /// - The error of any call that failed, such as `Panicked`, whatever the closure has made of it.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future aborts the transaction, unless its commit has begun. The grains are unlocked either way.
    pub async fn run<T, E, F>(self, closure: impl Fn(Tx) -> F) -> Result<Result<T, E>, AskError>
    where
        F: Future<Output = Result<T, E>>,
    {
        attempts::run(self.plan?, self.timeout, None, closure).await
    }
}

impl OnceTransaction {
    /// As [`Transaction::timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { transaction: self.transaction.timeout(timeout), ..self }
    }

    /// As [`Transaction::run`], unless a transaction with this key has been committed. Then it gives that one's value.
    ///
    /// # Errors
    ///
    /// As for [`Transaction::run`]. After any error, it is safe to run it again with the same key. Also:
    ///
    /// - `Unsupported`: the key has been used with other grains.
    /// - `Codec`: the key is too long or empty, or the value has more than 1 MiB.
    ///
    /// # Cancel safety
    ///
    /// As for [`Transaction::run`].
    pub async fn run<T, E, F>(self, closure: impl Fn(Tx) -> F) -> Result<Result<T, E>, AskError>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T, E>>,
    {
        let Transaction { plan, timeout } = self.transaction;
        attempts::run(plan?, timeout, Some(Keyed::new(self.key.map_err(unlabelled)?)), closure)
            .await
    }
}

opaque_debug!(Transaction);
opaque_debug!(OnceTransaction);
