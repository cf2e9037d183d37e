//! One transaction or plain call, and what its caller learns.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use actors_cluster::Client;
use actors_grains::{Participants, Transaction, Tx, prelude::*};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{
    gate::{self, Step},
    lists::{InState, InTable},
};

/// Set in the id that an operation's durable message adds.
pub(crate) const MESSAGE: u64 = 1 << 32;
/// Longer than a lock lasts.
const STALL: Duration = Duration::from_secs(6);

/// A transaction or a plain call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// No other has it, except a repeat.
    pub id: u64,
    /// Each is to another key. A plain call has one.
    pub accesses: Vec<Access>,
    /// How it is run.
    pub style: Style,
}

/// How an operation is run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Style {
    /// A call outside any transaction.
    Plain,
    /// A transaction.
    Commits,
    /// One with an idempotency key, which may be repeated.
    Once,
    /// One whose closure returns an `Err` after its calls.
    Aborts,
    /// One whose first attempt keeps silent until its locks have expired.
    Stalls,
}

/// A call that reads a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub(crate) key: u64,
    /// It first adds the operation's id.
    pub(crate) adds: bool,
    /// The even key of a list that it has add an id, by a durable message.
    pub(crate) sends_to: Option<u64>,
    /// The step at which the gate can hold its handler.
    pub(crate) step: Option<Step>,
    pub(crate) mishap: Option<Mishap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mishap {
    Dawdle,
    Panic,
    Stop,
}

/// What the caller of an operation has learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// With the list that each access saw.
    Committed(Vec<Vec<u64>>),
    /// Likewise, and it has had no effect.
    Aborted(Vec<Vec<u64>>),
    /// It has had no effect.
    Failed(String),
    /// It may have had all of its effects.
    Unknown(String),
}

/// Where an operation is run from.
pub trait Origin: Sync {
    /// As `Silo::grain`.
    fn handle<G: Grain<Key = u64>>(&self, key: u64) -> G::Handle;
    /// As `Silo::transaction`.
    fn begin<Shape>(&self, grains: impl Participants<Shape>) -> Transaction;
}

/// Implements [`Origin`] for a type that has `grain` and `transaction`, or for a wrapper of one in a field.
#[macro_export]
macro_rules! impl_origin {
    ($type:ty $(, $field:tt)?) => {
        impl $crate::Origin for $type {
            fn handle<G: actors_grains::Grain<Key = u64>>(&self, key: u64) -> G::Handle {
                self$(.$field)?.grain::<G>(key)
            }

            fn begin<Shape>(&self, grains: impl actors_grains::Participants<Shape>) -> actors_grains::Transaction {
                self$(.$field)?.transaction(grains)
            }
        }
    };
}

impl_origin!(Silo);
impl_origin!(Client);
impl_origin!(Context<crate::Teller>);

impl Access {
    /// One that does nothing else.
    pub fn new(key: u64, adds: bool) -> Self {
        Self { key, adds, sends_to: None, step: None, mishap: None }
    }

    /// Lets the gate hold its handler.
    pub fn at(self, step: Step) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Has it send a durable message too.
    pub fn sending_to(self, key: u64) -> Self {
        Self { sends_to: Some(key), ..self }
    }

    async fn make(
        &self,
        id: u64,
        origin: &impl Origin,
        tx: Option<&Tx>,
    ) -> Result<Vec<u64>, AskError> {
        async fn ask<G: Grain, R: Send + 'static>(
            call: Call<G, R>,
            tx: Option<&Tx>,
        ) -> Result<R, AskError> {
            if let Some(tx) = tx { tx.call(call).await } else { call.await }
        }

        if self.key.is_multiple_of(2) {
            ask(origin.handle::<InState>(self.key).access(id, self.clone()), tx).await?
        } else {
            ask(origin.handle::<InTable>(self.key).access(id, self.clone()), tx).await?
        }
    }
}

impl Operation {
    /// A plain call that only reads.
    pub fn read(id: u64, key: u64) -> Self {
        Self { id, accesses: vec![Access::new(key, false)], style: Style::Plain }
    }

    /// `keys` begins with an even one.
    pub fn random(id: u64, keys: Range<u64>, random: &mut Rng) -> Self {
        let style = match random.u8(..100) {
            ..35 => Style::Plain,
            35..50 => Style::Once,
            50..62 => Style::Aborts,
            62 => Style::Stalls,
            _ => Style::Commits,
        };
        let count = if style == Style::Plain { 1 } else { random.usize(1..=4) };
        let mut chosen = random.choose_multiple(keys.clone(), count);
        random.shuffle(&mut chosen);
        let mut accesses = Vec::from_iter(chosen.into_iter().map(|key| {
            let mishap = match random.u8(..100) {
                0 => Some(Mishap::Panic),
                1..3 => Some(Mishap::Stop),
                3..15 => Some(Mishap::Dawdle),
                _ => None,
            };
            Access { mishap, ..Access::new(key, random.u8(..5) < 3) }
        }));
        accesses[0].sends_to = (random.u8(..5) == 0).then(|| random.u64(keys) & !1);
        Self { id, accesses, style }
    }

    /// Runs it once.
    pub async fn run(&self, origin: &impl Origin) -> Outcome {
        let outcome = match self.style {
            Style::Plain => self.accesses[0]
                .make(self.id, origin, None)
                .await
                .map(|ids| Outcome::Committed(vec![ids])),
            _ => self.run_transaction(origin).await,
        };
        gate::pass(Step::Answered, self.id).await;
        outcome.unwrap_or_else(|error| {
            (if error.may_have_run() { Outcome::Unknown } else { Outcome::Failed })(
                error.to_string(),
            )
        })
    }

    async fn run_transaction(&self, origin: &impl Origin) -> Result<Outcome, AskError> {
        let keys =
            |parity| self.accesses.iter().map(|it| it.key).filter(move |key| key % 2 == parity);
        let in_state = keys(0).map(|key| origin.handle::<InState>(key));
        let transaction =
            origin.begin((in_state, keys(1).map(|key| origin.handle::<InTable>(key))));
        let stalls = AtomicBool::new(self.style == Style::Stalls);
        let closure = async |tx: Tx| {
            let mut seen = Vec::new();
            for access in &self.accesses {
                gate::pass(
                    if seen.is_empty() { Step::Locked } else { Step::BetweenCalls },
                    self.id,
                )
                .await;
                let ids = access.make(self.id, origin, Some(&tx)).await;
                seen.push(ids.map_err(|error| Outcome::Failed(error.to_string()))?);
                if stalls.swap(false, Relaxed) {
                    tokio::time::sleep(STALL).await;
                }
            }
            gate::pass(Step::Called, self.id).await;
            if self.style == Style::Aborts { Err(Outcome::Aborted(seen)) } else { Ok(seen) }
        };
        let value = match self.style {
            Style::Once => transaction.once(self.id).run(closure).await?,
            _ => transaction.run(closure).await?,
        };
        Ok(value.map_or_else(|outcome| outcome, Outcome::Committed))
    }
}
