//! `once-{sqlite,postgres}`: `write-warm` with `.once` on every call, beside the `plain-write`.
//!
//! Each call has a new key of 32 random hexadecimal digits, as a request's UUID would be. The callers go
//! round 10,000 of the records, and write to each before the clock starts. Each contender has a database
//! of its own. Ours starts with no receipts, and none expires during the run.

use std::time::Duration;

use actors_grains::{Store, prelude::*};

use super::{
    CALLERS, Load, ROUNDS,
    backend::Backend,
    callers::long_round,
    scattered, wants_any,
    writers::{Grains, Writer},
};
use crate::{
    row::Row,
    run::{Result, Run},
    stage::{OpenRuntime, Threads},
    tally::Tally,
};

const PLAIN: &str = "plain-write";
const GRAINS: u64 = 10_000;

fn name_on<B: Backend>() -> String {
    format!("once-{}", B::NAME)
}

pub(super) fn is_wanted<B: Backend>(run: &Run) -> bool {
    [Keyed::NAME, PLAIN].iter().any(|contender| wants_any(run, &[name_on::<B>()], contender))
}

pub(super) fn measure<B: Backend>(run: &Run, backend: &B) -> Result {
    let (runtime, name, span) = (OpenRuntime::new(Threads::Two), name_on::<B>(), long_round(run));
    let (mut keyed, mut plain) = (None, None);
    let mut row = Row::new(run, &name, Threads::Two).max_rounds(ROUNDS);
    if row.wants(Keyed::NAME) {
        let (load, _) = keyed.insert(start::<Keyed, B>(&runtime, backend, "once"));
        row.add(Keyed::NAME, move |_| load.round(span, u64::MAX, key));
    }
    if row.wants(PLAIN) {
        let (load, _) = plain.insert(start::<Grains, B>(&runtime, backend, PLAIN));
        row.add(PLAIN, move |_| load.round(span, u64::MAX, key));
    }
    row.measure()?;
    if let Some((load, database)) = keyed {
        load.close_and_check(&database);
    }
    if let Some((load, database)) = plain {
        load.close_and_check(&database);
    }
    Ok(())
}

fn key(index: u64) -> u64 {
    scattered(index % GRAINS)
}

fn start<'a, W: Writer, B: Backend>(
    runtime: &'a OpenRuntime,
    backend: &B,
    database: &'static str,
) -> (Load<'a, W>, B) {
    let backend = backend.clone();
    let database = runtime.run(|_| async move { backend.create(database).await });
    let mut load = Load::start(runtime, &database);
    load.round(Duration::MAX, GRAINS / CALLERS, key);
    (load, database)
}

struct Keyed(Grains);

impl Writer for Keyed {
    const NAME: &str = Grains::NAME;
    const KIND: &str = Grains::KIND;
    const SHARES_A_KEY: bool = Grains::SHARES_A_KEY;

    async fn start(store: impl Store) -> Self {
        Self(Grains::start(store).await)
    }

    async fn load_every_key(&self) {
        self.0.load_every_key().await;
    }

    async fn add_one(&self, key: u64) {
        let (Grains(silo), request) = (&self.0, format!("{:032x}", fastrand::u128(..)));
        silo.grain::<Tally>(key).add_one().once(request).await.expect("the grain replies");
    }

    async fn close(&self) {
        self.0.close().await;
    }
}
