//! `verify-*`: one write after another to a grain on a `MemoryStore`, beside the same with
//! `#[state(verify = false)]`. No time goes to a disk, so this is the most that verifying can add.

use std::time::{Duration, Instant};

use actors_grains::prelude::*;

use crate::{
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

/// Each with its entries, which are encoded in nine bytes.
const SIZES: [(&str, usize); 2] = [("verify-100b", 11), ("verify-270kb", 30_000)];

macro_rules! list {
    ($name:ident, $verify:tt) => {
        #[derive(Actor, Grain)]
        struct $name(#[state(verify = $verify)] Stored<Vec<u64>>);

        #[handlers]
        impl $name {
            fn write(&mut self, entries: usize) {
                self.0.resize(entries, 1 << 40);
                self.0[0] += 1;
            }
        }
    };
}

list!(Verified, true);
list!(Unverified, false);

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    SIZES.into_iter().try_for_each(|(name, entries)| {
        let mut row = Row::new(run, name, threads);
        for (contender, verifies) in [(Ours::NAME, true), ("unverified", false)] {
            row.add_timed(contender, 1, move |threads, writes| {
                time_writes(threads, verifies, entries, writes)
            });
        }
        row.measure()
    })
}

fn time_writes(threads: Threads, verifies: bool, entries: usize, writes: u64) -> Duration {
    Stage::Tokio.run(threads, move |_| async move {
        let silo = Silo::builder()
            .store(MemoryStore::new())
            .grain(|list, _| Verified(list))
            .grain(|list, _| Unverified(list));
        let silo = silo.start().await.expect("the silo starts");
        let (verified, unverified) =
            (silo.grain::<Verified>("list"), silo.grain::<Unverified>("list"));
        let start = Instant::now();
        for _ in 0..writes {
            let written = match verifies {
                true => verified.write(entries).await,
                false => unverified.write(entries).await,
            };
            written.expect("the grain replies");
        }
        let elapsed = start.elapsed();
        silo.shutdown().await.expect("the silo shuts down");
        elapsed
    })
}
