//! Whether callers were told the truth, with and without idempotency keys.

use std::collections::{HashMap, HashSet};

use super::{Ledgers, Verdict, entries, must};
use crate::{
    journal::Event,
    order::{Answer, Order},
};

/// All calls for one order.
pub(crate) struct Calls {
    pub(crate) order: Order,
    begun: usize,
    said_not_run: usize,
    pub(super) answers: Vec<Answer>,
}

impl Calls {
    pub(crate) fn may_have_run(&self) -> bool {
        self.begun > self.said_not_run
    }

    /// Whether one was cut off, or failed and may have run.
    pub(super) fn had_unknown_outcome(&self) -> bool {
        self.begun > self.said_not_run + self.answers.len()
    }
}

pub(crate) fn by_order(events: &[Event]) -> HashMap<u64, Calls> {
    const BEGUN: &str = "a call is recorded before its outcome";
    let mut all = HashMap::new();
    for event in events {
        match event {
            Event::Called(order) => {
                let new = Calls { order: *order, begun: 0, said_not_run: 0, answers: Vec::new() };
                all.entry(order.id).or_insert(new).begun += 1;
            }
            Event::Answered { id, answer } => all.get_mut(id).expect(BEGUN).answers.push(*answer),
            Event::Failed { id, failure } if !failure.may_have_run => {
                all.get_mut(id).expect(BEGUN).said_not_run += 1;
            }
            _ => {}
        }
    }
    all
}

pub(super) fn debits_were_ordered_once(ledgers: &Ledgers, calls: &HashMap<u64, Calls>) -> Verdict {
    let mut paid = HashSet::new();
    for (_, entry) in entries(ledgers, false) {
        let order = entry.payment.order;
        must!(paid.insert(order.id), "{order:?} was paid twice");
        let Some(calls) = calls.get(&order.id).filter(|calls| calls.may_have_run()) else {
            return Err(format!("{order:?} was paid, and was said not to have run"));
        };
        let refusal = calls.answers.iter().find(|it| matches!(it, Answer::Refused { .. }));
        must!(refusal.is_none(), "{order:?} was both paid and refused");
    }
    Ok(())
}

pub(super) fn answers_are_true(ledgers: &Ledgers, calls: &HashMap<u64, Calls>) -> Verdict {
    for Calls { order, answers, .. } in calls.values() {
        let Some(first) = answers.first() else { continue };
        must!(answers.iter().all(|it| it == first), "{order:?} got the answers {answers:?}");
        if let Answer::Paid { place } = first {
            let entry = ledgers.get(&order.from).and_then(|it| it.history.get(*place as usize));
            let is_there = entry.is_some_and(|it| !it.is_credit && it.payment.order == *order);
            must!(is_there, "{order:?} was answered with {first:?}, where there is {entry:?}");
        }
    }
    Ok(())
}

pub(super) fn failures_are_transient(events: &[Event]) -> Verdict {
    for event in events {
        if let Event::Failed { failure, .. } = event {
            must!(failure.is_transient, "no fault explains the error {:?}", failure.text);
        }
    }
    Ok(())
}
