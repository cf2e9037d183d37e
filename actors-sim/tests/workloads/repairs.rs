//! Repairs: one that is acknowledged is never overwritten, and no later call sees the state before it.

use std::{cell::RefCell, time::Duration};

use actors_sim::{Run, prelude::*};
use tokio::time::sleep;

use crate::{SILOS, callers, dawdle, from_anywhere, misbehave, sim};

/// Only a repair sets the first number, but each call writes it back.
#[derive(Actor, Grain)]
#[grain(name = "tally", key = u64)]
struct Tally {
    #[state]
    stamp_and_calls: Stored<(usize, u64)>,
}

#[handlers]
impl Tally {
    async fn count(&mut self, cx: &Context<Self>) -> usize {
        self.stamp_and_calls.1 += 1;
        dawdle().await;
        misbehave(cx);
        self.stamp_and_calls.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Made,
    /// It may also be made after a later one.
    Unknown,
    NotMade,
}

/// Each repair's stamp, which is 0 for a deletion, and its outcome.
type Repairs = RefCell<Vec<(usize, Outcome)>>;

async fn repair(sim: &Run, repairs: &Repairs) {
    let index = repairs.borrow().len();
    let stamp = if sim.random(0..5) == 0 { 0 } else { index };
    repairs.borrow_mut().push((stamp, Outcome::Unknown));
    let outcome = sim.on_silo(sim.random(0..SILOS), async move |silo| match stamp {
        0 => silo.admin().delete("tally", "1").await,
        _ => silo.admin().replace_state("tally", "1", &format!("[{stamp}, 0]")).await,
    });
    let outcome = match outcome.await {
        Some(Ok(())) => Outcome::Made,
        Some(Err(error)) if !error.may_have_run() => Outcome::NotMade,
        Some(Err(_)) | None => Outcome::Unknown,
    };
    repairs.borrow_mut()[index].1 = outcome;
}

/// False if the call failed.
async fn call_and_check(sim: &Run, repairs: &Repairs) -> bool {
    let last_made = repairs.borrow().iter().rposition(|(_, it)| *it == Outcome::Made).unwrap();
    let count = async |tally: TallyHandle| tally.count().await;
    let Some(Ok(seen)) = from_anywhere::<Tally, _>(sim, 1, count).await else { return false };
    let repairs = repairs.borrow();
    let explains = |(index, &(stamp, outcome)): (usize, &(usize, Outcome))| {
        let is_current = outcome == Outcome::Made && index >= last_made;
        stamp == seen && (is_current || outcome == Outcome::Unknown)
    };
    assert!(repairs.iter().enumerate().any(explains), "a call saw {seen} after {repairs:?}");
    true
}

#[test]
fn a_repair_is_never_undone() {
    let grains = |silo: actors_grains::SiloBuilder| {
        silo.grain(|stamp_and_calls, _| Tally { stamp_and_calls })
    };
    sim(grains).check(async |sim| {
        let repairs = RefCell::new(vec![(0, Outcome::Made)]);
        let operator = async {
            for _ in 0..20 {
                repair(&sim, &repairs).await;
                sleep(Duration::from_millis(sim.random(0..3000))).await;
            }
        };
        let calls = callers(&sim, 200, async |_| _ = call_and_check(&sim, &repairs).await);
        tokio::join!(biased; operator, calls);

        sim.heal().await;
        repair(&sim, &repairs).await;
        assert_eq!(repairs.borrow().last().unwrap().1, Outcome::Made);
        while !call_and_check(&sim, &repairs).await {}
    });
}
