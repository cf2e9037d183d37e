//! The checkout in a simulated cluster, under every fault.

use std::time::Duration;

use actors_sim::{Run, prelude::*};
use futures::future::join_all;
use tokio::time::sleep;

use crate::{
    audit::audit,
    checkout::{Cart, Refusal, check_out, register},
};

const SILOS: usize = 3;

/// Sends the request to one silo after another, until it has an answer.
async fn insist(sim: &Run, cart: &Cart) -> Option<u64> {
    loop {
        let cart = cart.clone();
        match sim
            .on_silo(sim.random(0..SILOS), async move |silo| check_out(&silo, &cart).await)
            .await
        {
            None | Some(Err(Refusal::Failed(_))) => sleep(Duration::from_secs(1)).await,
            Some(answer) => return answer.ok(),
        }
    }
}

#[test]
fn nothing_is_oversold_or_charged_twice() {
    Sim::new().seeds(10).silos(SILOS, register).faults(Faults::all()).check(async |sim| {
        // There are 10 of product 0, so not all of these can be served.
        let lines = || vec![(sim.random(1..4), 1), (0, sim.random(1..=2))];
        let carts = Vec::from_iter((0..15).map(|order| Cart {
            order,
            customer: sim.random(0..3),
            lines: lines(),
        }));
        let answers = join_all(carts.iter().map(async |cart| {
            sleep(Duration::from_millis(sim.random(0..20_000))).await;
            let (first, again) = tokio::join!(insist(&sim, cart), insist(&sim, cart));
            assert_eq!(first, again, "order {} got two answers", cart.order);
            Some((cart.order, first?))
        }));
        let placed = answers.await.into_iter().flatten().collect();
        sim.heal().await;
        let stored = sim.on_silo(0, async |silo| audit(&silo).await.unwrap()).await.unwrap();
        assert_eq!(stored, placed);
        assert!((5..=10).contains(&stored.len()));
    });
}
