//! The framework's own promises, under every fault. `scripts/faults simulation` runs these with many more seeds.

mod cluster;
mod keys;
mod leaves;
mod messages;
mod reminders;
mod repairs;
mod repeats;
mod state;
mod stores;
mod tables;
mod transactions;

use std::{panic::resume_unwind, time::Duration};

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};
use futures::future::join_all;
use tokio::time::sleep;

/// For each test, unless `ACTORS_SEED` says otherwise.
const SEEDS: u64 = 12;
const SILOS: usize = 3;

fn sim<'a>(grains: impl Fn(SiloBuilder) -> SiloBuilder + 'a) -> Sim<'a> {
    Sim::new().seeds(SEEDS).silos(SILOS, grains).faults(Faults::all())
}

/// Runs several callers side by side, each for some rounds. Each round has a number of its own.
async fn callers(sim: &Run, rounds: u64, round: impl AsyncFn(u64) + Copy) {
    let count = sim.random(1..=6);
    join_all((0..count).map(async |caller| {
        for index in 0..rounds.div_ceil(count) {
            round(index * count + caller).await;
            let longest = [0, 0, 20, 1500][sim.random(0..4)];
            sleep(Duration::from_millis(sim.random(0..=longest))).await;
        }
    }))
    .await;
}

/// Calls a grain from the test or from a silo. `None` if that silo is down or crashes meanwhile.
async fn from_anywhere<G: Grain<Key = u64>, F>(
    sim: &Run,
    key: u64,
    call: impl FnOnce(G::Handle) -> F + Send + 'static,
) -> Option<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    match sim.random(0..=SILOS) {
        SILOS => Some(call(sim.grain::<G>(key)).await),
        silo => sim.on_silo(silo, move |silo| call(silo.grain::<G>(key))).await,
    }
}

/// True once in so many times. In a simulation, `fastrand` follows from the seed.
fn one_in(times: u32) -> bool {
    fastrand::u32(..times) == 0
}

/// Now and then fails the turn, or has the grain passivate.
fn misbehave<G: Grain>(cx: &Context<G>) {
    match fastrand::u32(..80) {
        // The panic hook does not hear of this, so a panic of the framework still fails the run.
        0 => resume_unwind(Box::new("on purpose")),
        1 => cx.fail("on purpose"),
        2..5 => cx.stop(),
        _ => {}
    }
}

/// Suspends the turn for a moment.
async fn dawdle() {
    sleep(Duration::from_millis(fastrand::u64(..30))).await;
}
