//! The simulation itself, as its users see it.

mod blocking;
mod by_hand;
mod healing;
mod misuse;
mod reports;
mod time;
mod transactions;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};

const FOR_EVER: Duration = Duration::MAX;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[derive(Actor, Grain)]
#[grain(name = "account", key = u64)]
struct Account {
    #[state]
    cents: Stored<i64>,
}

#[handlers]
impl Account {
    async fn tell_transfer(
        &mut self,
        to: u64,
        cents: i64,
        cx: &Context<Self>,
    ) -> Result<(), TellError> {
        *self.cents -= cents;
        cx.grain::<Account>(to).deposit(cents).tell().await
    }

    fn transfer(&mut self, to: u64, cents: i64, cx: &Context<Self>) {
        *self.cents -= cents;
        cx.send(cx.grain::<Account>(to).deposit(cents));
    }

    fn deposit(&mut self, cents: i64) -> i64 {
        assert!(cents != 13, "an unlucky amount");
        *self.cents += cents;
        *self.cents
    }

    fn balance(&self) -> i64 {
        *self.cents
    }
}

fn accounts(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|cents, _| Account { cents })
}

/// Three silos, without faults.
fn bank<'a>(seeds: u64) -> Sim<'a> {
    Sim::new().seeds(seeds).silos(3, accounts)
}

async fn balance(sim: &Run, key: u64) -> i64 {
    sim.grain::<Account>(key).balance().await.unwrap()
}

/// What a simulation panics with.
#[track_caller]
fn failure_of(check: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(check)).expect_err("the simulation found nothing");
    panic
        .downcast::<String>()
        .map_or_else(|text| text.downcast::<&str>().unwrap().to_string(), |text| *text)
}

#[track_caller]
fn says(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
