//! `growth-state`: one of 1,000 calls at once that each change a grain's 270 KB of state, by an
//! `async fn` that never suspends. `sync-handler` is the same body in a plain `fn`.

use std::time::Instant;

use actors_grains::prelude::*;
use futures::future::try_join_all;

use crate::{
    figure::Cost,
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const CALLS: u64 = 1_000;
/// Each is encoded in nine bytes.
const ENTRIES: usize = 30_000;

type Bump = fn(&LedgerHandle) -> Call<Ledger, ()>;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let mut row = Row::new(run, "growth-state", threads);
    row.add(Ours::NAME, |threads| time_bumps(threads, LedgerHandle::bump_async));
    row.add("sync-handler", |threads| time_bumps(threads, LedgerHandle::bump));
    row.measure()
}

#[derive(Actor, Grain)]
struct Ledger {
    #[state]
    entries: Stored<Vec<u64>>,
}

#[handlers]
impl Ledger {
    fn fill(&mut self) {
        *self.entries = vec![1 << 40; ENTRIES];
    }

    fn bump(&mut self) {
        self.entries[0] += 1;
    }

    async fn bump_async(&mut self) {
        self.bump();
    }
}

fn time_bumps(threads: Threads, bump: Bump) -> Cost {
    Stage::Tokio.run(threads, |_| async move {
        let silo = Silo::builder()
            .store(MemoryStore::new())
            .grain::<Ledger>(|entries, _cx| Ledger { entries });
        let silo = silo.start().await.expect("the silo starts");
        let ledger = silo.grain::<Ledger>("ledger");
        ledger.fill().await.expect("the grain replies");
        let start = Instant::now();
        let calls: Vec<_> = (0..CALLS).map(|_| bump(&ledger).no_timeout()).collect();
        try_join_all(calls).await.expect("the grain replies");
        let elapsed = start.elapsed();
        silo.shutdown().await.expect("the silo shuts down");
        Cost::time_each(elapsed, CALLS)
    })
}
