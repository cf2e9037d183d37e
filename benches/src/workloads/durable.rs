//! `write-{cold,warm,hot}-{sqlite,postgres}`: 200 callers each await one durable write after another.
//!
//! The store starts with 100,000 records, each a count of zero. Every caller has 500 keys of its own,
//! scattered over the table, and goes round them adding one. The figure is for one answered write.
//!
//! Ours calls a grain. `one-transaction` makes a conditional `Store::write` of one row for each call,
//! on the same kind of store with the same settings, which for PostgreSQL means its pool of
//! connections. It remembers revisions, and so calls `Store::claim` only where a grain would load.
//!
//! - `cold`: every write is the first to its key, so it includes an activation or a claim. It is one
//!   pass, which ends early if the keys run out.
//! - `warm`: every key has been loaded before the clock starts. It is the median of three passes.
//! - `hot`: as `warm`, but all of our callers write to one grain. It is set against the `warm` figure of
//!   `one-transaction`, whose conditional writes to one row would only refuse each other.
//!
//! A pass starts calls for as long as criterion would measure, three times that if it is `cold`, and is
//! timed until the last is answered. At the end the store is opened again, and its counts must add up
//! to the answered writes. The SQLite file is in the run's folder and PostgreSQL is on loopback,
//! sharing the cores. The ratios depend on how long the disk takes to flush.

mod rows;
mod writers;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use actors_grains::{PostgresStore, SqliteStore, Store};
use futures::future::join_all;

use self::writers::{Grains, OneTransaction, Writer};
use super::statistics::percentile;
use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    run::{Result, Run, setting},
    stage::{Callers, Stage, Threads},
};

const CALLERS: u64 = 200;
const KEYS: u64 = 100_000;
const KEYS_EACH: u64 = KEYS / CALLERS;
/// Has no factor in common with [`KEYS`], so its multiples reach every key once.
const STRIDE: u64 = 61_803;
const PASSES: usize = 3;
const BASELINE: &str = "one-transaction";

trait Backend: Clone + Send + Sync + 'static {
    const NAME: &str;

    type Store: Store;

    fn open(&self) -> impl Future<Output = Self::Store> + Send;
}

#[derive(Clone)]
struct Sqlite(PathBuf);

impl Backend for Sqlite {
    const NAME: &str = "sqlite";

    type Store = SqliteStore;

    async fn open(&self) -> SqliteStore {
        SqliteStore::open(&self.0).await.expect("the file opens")
    }
}

#[derive(Clone)]
struct Postgres(String);

impl Backend for Postgres {
    const NAME: &str = "postgres";

    type Store = PostgresStore;

    async fn open(&self) -> PostgresStore {
        PostgresStore::connect(&self.0).await.expect("the server answers")
    }
}

pub(super) fn measure(run: &Run) -> Result {
    let folder = run.scratch_folder()?;
    measure_on(run, &Sqlite(folder.path().join("durable.db")))?;
    if needs_postgres(run) {
        measure_on(run, &Postgres(setting("ACTORS_TEST_POSTGRES")?))?;
    }
    Ok(())
}

pub(super) fn needs_postgres(run: &Run) -> bool {
    [Ours::NAME, BASELINE].into_iter().flat_map(cells::<Postgres>).any(|cell| run.wants(&cell))
}

fn cells<B: Backend>(contender: &str) -> [Cell; 3] {
    ["cold", "warm", "hot"]
        .map(|heat| Cell::new(&format!("write-{heat}-{}", B::NAME), Threads::Two, contender))
}

fn measure_on<B: Backend>(run: &Run, backend: &B) -> Result {
    measure_writer::<B, Grains>(run, backend, Ours::NAME)?;
    measure_writer::<B, OneTransaction>(run, backend, BASELINE)
}

fn measure_writer<B: Backend, W: Writer>(run: &Run, backend: &B, contender: &str) -> Result {
    let cells = cells::<B>(contender);
    if !cells.iter().any(|cell| run.wants(cell)) {
        return Ok(());
    }
    let (backend, span) = (backend.clone(), run.measurement);
    let costs = Stage::Tokio.run(Threads::Two, |tasks| async move {
        let store = backend.open().await;
        rows::reset(&store).await;
        let writer = Arc::new(W::start(store).await);
        let mut load = Load { tasks, writer, steps: vec![0; CALLERS as usize], answered: 0 };

        let cold = load.pass(span * PASSES as u32, KEYS_EACH, scattered).await;
        load.writer.load_every_key().await;
        let warm = load.median_pass(span, scattered).await;
        let hot = if W::SHARES_A_KEY { load.median_pass(span, |_| 0).await } else { warm };

        load.writer.close().await;
        let store = backend.open().await;
        assert_eq!(rows::sum(&store).await, load.answered, "writes were lost or repeated");
        store.close().await.expect("the store closes");
        [cold, warm, hot].map(|each| Cost::NanosPerOperation(each.as_nanos() as f64))
    });
    let mut wanted = cells.into_iter().zip(costs).filter(|(cell, _)| run.wants(cell));
    wanted.try_for_each(|(cell, cost)| run.record(cell, cost))
}

fn scattered(index: u64) -> u64 {
    index % KEYS * STRIDE % KEYS
}

struct Load<W> {
    tasks: Callers,
    writer: Arc<W>,
    /// How many writes each caller has made, so that a pass goes on to other keys than the last.
    steps: Vec<u64>,
    answered: u64,
}

impl<W: Writer> Load<W> {
    async fn median_pass(&mut self, span: Duration, key: fn(u64) -> u64) -> Duration {
        let mut passes = Vec::new();
        for _ in 0..PASSES {
            passes.push(self.pass(span, u64::MAX, key).await);
        }
        percentile(passes, 50)
    }

    /// Gives the time for one write.
    async fn pass(&mut self, span: Duration, most_each: u64, key: fn(u64) -> u64) -> Duration {
        let start = Instant::now();
        let callers = (0..).zip(&self.steps).map(|(caller, &first)| {
            let writer = Arc::clone(&self.writer);
            self.tasks.spawn(async move {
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
        self.steps = join_all(callers).await;
        let elapsed = start.elapsed();
        let before = std::mem::replace(&mut self.answered, self.steps.iter().sum());
        elapsed.div_f64((self.answered - before) as f64)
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
