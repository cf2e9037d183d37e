//! A call with an idempotency key takes effect once, and each of its repeats gets the same answer.

use std::{cell::RefCell, collections::BTreeMap};

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};

use crate::{callers, dawdle, from_anywhere, misbehave, one_in, sim};

const KEYS: u64 = 2;

#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 1)]
struct Till(#[state] Stored<Vec<u64>>);

#[handlers]
impl Till {
    async fn charge(&mut self, order: u64, cx: &Context<Self>) -> usize {
        self.0.push(order);
        if one_in(4) {
            dawdle().await;
        }
        misbehave(cx);
        self.0.len() - 1
    }

    fn orders(&self) -> Vec<u64> {
        self.0.clone()
    }
}

/// Has no state, so its receipts are all that it stores.
#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 1)]
struct Gateway;

#[handlers]
impl Gateway {
    /// Gives a number that would differ if it ran again.
    fn submit(&self, order: u64, cx: &Context<Self>) -> usize {
        cx.send(cx.grain::<Till>(*cx.key()).charge(order));
        misbehave(cx);
        fastrand::u32(..) as usize
    }
}

pub(crate) fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|orders, _| Till(orders)).grain(|(), _| Gateway)
}

fn is_direct(order: u64) -> bool {
    !order.is_multiple_of(3)
}

async fn order(sim: &Run, order: u64) -> Option<usize> {
    let outcome = if is_direct(order) {
        let charge = async move |till: TillHandle| till.charge(order).once(order).await;
        from_anywhere::<Till, _>(sim, order % KEYS, charge).await
    } else {
        let submit = async move |gateway: GatewayHandle| gateway.submit(order).once(order).await;
        from_anywhere::<Gateway, _>(sim, order % KEYS, submit).await
    };
    outcome?.ok()
}

/// Gives the answers to each order that was tried.
pub(crate) async fn load(sim: &Run) -> BTreeMap<u64, Vec<usize>> {
    let answers = RefCell::new(BTreeMap::<_, Vec<_>>::new());
    callers(sim, 60, async |round| {
        // Mostly one that another caller is making at about this time.
        let number = if sim.random(0..5) == 0 { sim.random(0..=round / 3) } else { round / 3 };
        let answer = order(sim, number).await;
        answers.borrow_mut().entry(number).or_default().extend(answer);
    })
    .await;
    answers.into_inner()
}

pub(crate) async fn check(sim: &Run, mut answers: BTreeMap<u64, Vec<usize>>) {
    for (number, answers) in &mut answers {
        let count = answers.len();
        // The handler itself may still fail.
        while answers.len() == count {
            answers.extend(order(sim, *number).await);
        }
        assert!(
            answers.iter().all(|answer| *answer == answers[0]),
            "order {number} got {answers:?}"
        );
    }
    sim.heal().await;
    for key in 0..KEYS {
        let mut orders = sim.grain::<Till>(key).orders().await.expect("a healed cluster answers");
        let own = || answers.iter().filter(|(number, _)| *number % KEYS == key);
        for (number, answers) in own().filter(|(number, _)| is_direct(**number)) {
            assert_eq!(orders.get(answers[0]), Some(number), "an answered order was lost");
        }
        orders.sort_unstable();
        let expected = Vec::from_iter(own().map(|(number, _)| *number));
        assert_eq!(orders, expected, "orders are lost or repeated");
    }
}

#[test]
fn a_key_runs_once() {
    sim(grains).check(async |sim| {
        let answers = load(&sim).await;
        sim.heal().await;
        check(&sim, answers).await;
    });
}
