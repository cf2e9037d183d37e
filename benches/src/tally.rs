//! The grain that the grain workloads write to, with every default on.

use actors_grains::{SiloBuilder, Store, prelude::*};

#[derive(Actor, Grain)]
#[grain(name = "tally", key = u64)]
pub(crate) struct Tally {
    #[state]
    count: Stored<u64>,
}

#[handlers]
impl Tally {
    pub(crate) fn add_one(&mut self) -> u64 {
        *self.count += 1;
        *self.count
    }

    pub(crate) fn count(&self) -> u64 {
        *self.count
    }
}

pub(crate) fn silo_on(store: impl Store) -> SiloBuilder {
    Silo::builder().store(store).grain::<Tally>(|count, _cx| Tally { count })
}
