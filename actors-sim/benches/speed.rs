//! How long a run takes in real time: `cargo bench -p actors-sim`.

use std::time::{Duration, Instant};

use actors_sim::prelude::*;

const SEEDS: u64 = 20;

#[derive(Actor, Grain)]
#[grain(key = u64)]
struct Account(#[state] Stored<i64>);

#[handlers]
impl Account {
    fn transfer(&mut self, to: u64, cx: &Context<Self>) {
        *self.0 -= 1;
        cx.send(cx.grain::<Account>(to).deposit());
    }

    fn deposit(&mut self) {
        *self.0 += 1;
    }
}

/// Each call is a transfer, which also sends a durable message. A run lasts for at least `minutes`.
fn measure(silos: usize, calls: u64, minutes: u64, faults: Faults) {
    let (began, mut simulated) = (Instant::now(), Duration::ZERO);
    let sim = Sim::new().seeds(SEEDS).silos(silos, |silo| silo.grain(|cents, _| Account(cents)));
    sim.faults(faults).time_limit(Duration::MAX).check(async |sim| {
        let began = tokio::time::Instant::now();
        for _ in 0..calls {
            let outcome = sim.grain::<Account>(sim.random(0..10)).transfer(sim.random(0..10)).await;
            assert!(outcome.is_ok() || faults != Faults::none());
        }
        tokio::time::sleep_until(began + Duration::from_secs(60 * minutes)).await;
        sim.heal().await;
        simulated += began.elapsed();
    });
    let faults = if faults == Faults::none() { "none" } else { "all" };
    let [simulated, real] = [simulated, began.elapsed()].map(|total| total / SEEDS as u32);
    println!(
        "{silos:5} {calls:6} {faults:>6} {:7} s {:6} ms",
        simulated.as_secs(),
        real.as_millis()
    );
}

fn main() {
    println!("silos  calls faults simulated      real");
    measure(3, 1000, 1, Faults::none());
    measure(3, 1000, 1, Faults::all());
    measure(3, 10_000, 10, Faults::none());
    measure(3, 20, 0, Faults::all());
    measure(3, 0, 1, Faults::none());
    measure(30, 1000, 1, Faults::none());
}
