//! `grain-read`: one caller reads the stored count of a grain that is in memory.
//!
//! Every call looks the grain up anew by a string key, with `silo.grain(key)`. The grain is written
//! once before the clock starts, and the store is not used again. `plain-ask` is our figure for the
//! workload `ask`, taken again next to this one.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use actors_grains::prelude::*;

use super::messaging::add_calls;
use crate::{
    frameworks::{Framework, Ours},
    resource::Asked,
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const KEY: &str = "account-4711";

#[derive(Actor, Grain)]
struct Balance {
    #[state]
    cents: Stored<u64>,
}

#[handlers]
impl Balance {
    fn set(&mut self, cents: u64) {
        *self.cents = cents;
    }

    fn get(&self) -> u64 {
        *self.cents
    }
}

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let mut row = Row::new(run, "grain-read", threads);
    row.add_timed(Ours::NAME, 1, time_reads);
    add_calls::<Asked<Ours>>(&mut row, "plain-ask", 1);
    row.measure()
}

fn time_reads(threads: Threads, calls: u64) -> Duration {
    Stage::Tokio.run(threads, |tasks| async move {
        let silo = Silo::builder()
            .store(MemoryStore::new())
            .grain::<Balance>(|cents, _cx| Balance { cents });
        let silo = silo.start().await.expect("the silo starts");
        silo.grain::<Balance>(KEY).set(7).await.expect("the grain replies");

        let (start, caller) = (Instant::now(), silo.clone());
        let reads = async move {
            for _ in 0..calls {
                let cents = caller.grain::<Balance>(black_box(KEY)).get().await;
                assert_eq!(cents.expect("the grain replies"), 7);
            }
        };
        tasks.spawn(reads).await;
        let elapsed = start.elapsed();
        silo.shutdown().await.expect("the silo shuts down");
        elapsed
    })
}
