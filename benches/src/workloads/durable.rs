//! `write-{cold,warm,hot}-{sqlite,postgres}`: 200 callers each await one durable write after another.
//!
//! Each contender starts with 100,000 records, each a count of zero. Every caller has 500 keys of its own,
//! scattered over the table, and goes round them adding one. The figure is for one answered write.
//!
//! Ours calls a grain. `one-transaction` makes a conditional `Store::write` of one row for each call,
//! on the same kind of store with the same settings, which for PostgreSQL means its pool of
//! connections. It remembers revisions, and so calls `Store::claim` only where a grain would load.
//!
//! - `cold`: every write is the first to its key, so it includes an activation or a claim. A round
//!   ends early if its share of the keys runs out.
//! - `warm`: every key has been loaded before the clock starts.
//! - `hot`: as `warm`, but all of our callers write to one grain. `one-transaction` keeps its keys,
//!   because its conditional writes to one row would only refuse each other.
//!
//! A round starts calls for six times the usual length, so that it holds many commits, and is timed
//! until the last is answered. At the end the store is opened again, and its counts must add up to the
//! answered writes. Each contender has a SQLite file in the run's folder. They share a PostgreSQL
//! server on loopback, which shares the cores. The ratios depend on how long the disk takes to flush.
//!
//! The modules `transfers`, `orders`, `once` and `table` have further workloads on the same stores.

mod backend;
mod baseline;
mod callers;
mod once;
mod one_caller;
mod orders;
mod rows;
mod silos;
pub(super) mod table;
mod transfers;
mod writers;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use actors_grains::Store;
use futures::future::join_all;

use self::{
    backend::{Backend, Postgres, Sqlite},
    writers::{Grains, OneTransaction, Writer},
};
use crate::{
    figure::{Cell, Cost},
    row::Row,
    run::{Result, Run, setting},
    stage::{OpenRuntime, Threads},
};

const CALLERS: u64 = 200;
const KEYS: u64 = 100_000;
const KEYS_EACH: u64 = KEYS / CALLERS;
/// Has no factor in common with [`KEYS`], so its multiples reach every key once.
const STRIDE: u64 = 61_803;
const ROUNDS: usize = 7;

pub(super) fn measure(run: &Run) -> Result {
    let folder = run.scratch_folder()?;
    let sqlite = Sqlite(folder.path().into());
    let postgres = needs_postgres(run).then(|| setting("ACTORS_TEST_POSTGRES"));
    let postgres = postgres.transpose()?.map(Postgres);
    measure_on(run, &sqlite)?;
    postgres.iter().try_for_each(|postgres| measure_on(run, postgres))?;
    Threads::ALL.into_iter().try_for_each(|threads| one_caller::measure(run, threads))?;
    measure_groups_on(run, &sqlite)?;
    postgres.iter().try_for_each(|postgres| measure_groups_on(run, postgres))
}

pub(super) fn needs_postgres(run: &Run) -> bool {
    is_wanted::<Postgres, Grains>(run)
        || is_wanted::<Postgres, OneTransaction>(run)
        || transfers::is_wanted::<Postgres>(run)
        || orders::is_wanted::<Postgres>(run)
        || once::is_wanted::<Postgres>(run)
        || table::is_wanted::<Postgres>(run)
}

fn measure_groups_on(
    run: &Run,
    backend: &(impl transfers::HasBaseline + orders::HasBaseline),
) -> Result {
    transfers::measure(run, backend)?;
    orders::measure(run, backend)?;
    once::measure(run, backend)?;
    table::measure(run, backend)
}

fn wants_any(run: &Run, workloads: &[String], contender: &str) -> bool {
    workloads.iter().any(|name| run.wants(&Cell::new(name, Threads::Two, contender)))
}

#[derive(Clone, Copy, PartialEq)]
enum Heat {
    Cold,
    Warm,
    Hot,
}

fn rows_on<B: Backend>() -> [(Heat, String); 3] {
    [(Heat::Cold, "cold"), (Heat::Warm, "warm"), (Heat::Hot, "hot")]
        .map(|(heat, name)| (heat, format!("write-{name}-{}", B::NAME)))
}

fn is_wanted<B: Backend, W: Writer>(run: &Run) -> bool {
    wants_any(run, &rows_on::<B>().map(|(_, name)| name), W::NAME)
}

fn measure_on<B: Backend>(run: &Run, backend: &B) -> Result {
    let (runtime, span) = (OpenRuntime::new(Threads::Two), 6 * run.round_time);
    let mut grains = is_wanted::<B, Grains>(run).then(|| Load::<Grains>::start(&runtime, backend));
    let mut baseline = is_wanted::<B, OneTransaction>(run)
        .then(|| Load::<OneTransaction>::start(&runtime, backend));
    for (heat, name) in rows_on::<B>() {
        let mut row = Row::new(run, &name, Threads::Two).max_rounds(ROUNDS);
        if let Some(load) = &mut grains {
            load.add_to(&mut row, heat, span);
        }
        if let Some(load) = &mut baseline {
            load.add_to(&mut row, heat, span);
        }
        row.measure()?;
    }
    if let Some(load) = grains {
        load.close_and_check(backend);
    }
    if let Some(load) = baseline {
        load.close_and_check(backend);
    }
    Ok(())
}

fn scattered(index: u64) -> u64 {
    index % KEYS * STRIDE % KEYS
}

struct Load<'a, W> {
    runtime: &'a OpenRuntime,
    writer: Arc<W>,
    /// How many writes each caller has made, so that a round goes on to other keys than the last.
    steps: Vec<u64>,
}

impl<'a, W: Writer> Load<'a, W> {
    fn start(runtime: &'a OpenRuntime, backend: &impl Backend) -> Self {
        let backend = backend.clone();
        let writer = runtime.run(|_| async move {
            let store = backend.open(W::KIND).await;
            rows::reset(&store, W::KIND).await;
            Arc::new(W::start(store).await)
        });
        Self { runtime, writer, steps: vec![0; CALLERS as usize] }
    }

    /// Call it for each heat in order, whether or not the row is wanted.
    fn add_to<'r>(&'r mut self, row: &mut Row<'r>, heat: Heat, span: Duration) {
        if heat == Heat::Warm {
            let writer = Arc::clone(&self.writer);
            self.runtime.run(|_| async move { writer.load_every_key().await });
        }
        row.add(W::NAME, move |_| match heat {
            Heat::Cold => self.round(span, KEYS_EACH / ROUNDS as u64, scattered),
            Heat::Hot if W::SHARES_A_KEY => self.round(span, u64::MAX, |_| 0),
            Heat::Warm | Heat::Hot => self.round(span, u64::MAX, scattered),
        });
    }

    fn round(&mut self, span: Duration, most_each: u64, key: fn(u64) -> u64) -> Cost {
        let (writer, steps, before) = (Arc::clone(&self.writer), self.steps.clone(), self.writes());
        let elapsed;
        (self.steps, elapsed) = self.runtime.run(|tasks| async move {
            let start = Instant::now();
            let callers = (0..).zip(steps).map(|(caller, first)| {
                let writer = Arc::clone(&writer);
                tasks.spawn(async move {
                    let mut step = first;
                    loop {
                        writer.add_one(key(step * CALLERS + caller)).await;
                        step += 1;
                        if step - first == most_each || start.elapsed() >= span {
                            return step;
                        }
                    }
                })
            });
            (join_all(callers).await, start.elapsed())
        });
        Cost::time_each(elapsed, self.writes() - before)
    }

    fn writes(&self) -> u64 {
        self.steps.iter().sum()
    }

    fn close_and_check(self, backend: &impl Backend) {
        let (backend, writes, writer) = (backend.clone(), self.writes(), self.writer);
        self.runtime.run(|_| async move {
            writer.close().await;
            let store = backend.open(W::KIND).await;
            assert_eq!(rows::sum(&store, W::KIND).await, writes, "writes were lost or repeated");
            store.close().await.expect("the store closes");
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_key_is_reached_and_stays_with_one_caller() {
        assert_eq!((0..KEYS).map(scattered).collect::<HashSet<_>>(), (0..KEYS).collect());
        assert_eq!(scattered(KEYS_EACH * CALLERS + 17), scattered(17));
    }
}
