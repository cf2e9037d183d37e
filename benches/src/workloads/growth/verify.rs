//! `verify-*`: one write after another to a grain on a `MemoryStore`, beside the same with
//! `#[state(verify = false)]`. No time goes to a disk, so this is the most that verifying can add.

use std::time::Instant;

use actors_grains::prelude::*;

use super::{nanos_each, take_turns};
use crate::{
    frameworks::{Framework, Ours},
    run::{Result, Run},
    stage::{Stage, Threads},
};

/// Each with its entries, which are encoded in nine bytes, and its writes.
const SIZES: [(&str, usize, u64); 2] = [("verify-100b", 11, 50_000), ("verify-270kb", 30_000, 200)];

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
    SIZES.into_iter().try_for_each(|(name, entries, writes)| {
        let contenders = [(Ours::NAME, true), ("unverified", false)];
        take_turns(run, name, threads, contenders, |threads, verifies| {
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
                nanos_each(elapsed, writes)
            })
        })
    })
}
