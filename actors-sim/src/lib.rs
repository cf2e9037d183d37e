//! Tests your grains against crashes, partitions and store failures, and replays a failure from its seed.
//!
//! A simulation runs real silos in one thread. Only time, the network and the way to the store are simulated,
//! so a minute of a cluster's life takes a fraction of a second. Each *seed* gives one choice of faults and one order
//! of events, and always the same.
//!
//! ```
//! use actors_sim::prelude::*;
//!
//! #[derive(Actor, Grain)]
//! #[grain(key = u64)]
//! struct Counter {
//!     #[state]
//!     count: Stored<u32>,
//! }
//!
//! #[handlers]
//! impl Counter {
//!     fn add(&mut self, amount: u32) -> u32 {
//!         *self.count += amount;
//!         *self.count
//!     }
//! }
//!
//! Sim::new()
//!     .seeds(10)
//!     .silos(3, |silo| silo.grain(|count, _| Counter { count }))
//!     .faults(Faults::all())
//!     .check(async |sim| {
//!         let (counter, mut answered) = (sim.grain::<Counter>(1), 0);
//!         for _ in 0..20 {
//!             answered += u32::from(counter.add(1).await.is_ok());
//!         }
//!         sim.heal().await;
//!         // A call that failed may have run too.
//!         assert!(counter.add(0).await.unwrap() >= answered);
//!     });
//! ```
//!
//! [`Sim`] describes the cluster, [`Faults`] says what may go wrong by chance, and [`Run`] is what a test does
//! meanwhile. In [the manual](actors_core#the-manual), read the page `simulation`.

// Each layer imports only from those before it: faults, history, panics, process, world, platform, databases,
// run, scheduler, report, sim. To follow a run, start at `scheduler.rs`.
mod databases;
mod faults;
mod history;
mod panics;
mod platform;
mod process;
mod report;
mod run;
mod scheduler;
mod sim;
mod world;

pub use crate::{faults::Faults, run::Run, sim::Sim};

/// What most tests need, with the prelude of `actors_grains`: `use actors_sim::prelude::*`.
pub mod prelude {
    pub use actors_grains::prelude::*;

    pub use crate::{Faults, Sim};
}

/// For the tests of the cluster itself. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::{run::internals::*, scheduler::CLUSTER_NAME};
}
