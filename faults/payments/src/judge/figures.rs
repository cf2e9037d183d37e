//! How much a run did, and whether that was enough for its verdict to mean something.

use std::{collections::HashMap, fmt, time::Duration};

use super::{Discards, Ledgers, calls::Calls, entries};
use crate::{
    error::{Error, Result},
    journal::Event,
    order::{Answer, Route},
    uncertain_store::Fate,
};

/// What a run that held has done.
#[derive(Debug)]
pub struct Figures {
    credits: usize,
    delayed: usize,
    discarded: u64,
    /// The longest that a direct payment was under way.
    slowest: Duration,
    /// Keys that were answered after a call whose outcome was unknown.
    retried: usize,
    /// Payments that another process credited than had sent them.
    between_processes: usize,
    injected: Vec<Fate>,
}

impl Figures {
    /// Fails if some part of the workload never ran.
    pub(super) fn new(
        ledgers: &Ledgers,
        calls: &HashMap<u64, Calls>,
        discards: &Discards,
        events: &[Event],
    ) -> Result<Self> {
        let credits = || entries(ledgers, true).map(|(_, entry)| entry);
        let by = |is: fn(Route) -> bool| credits().filter(|it| is(it.payment.order.route)).count();
        let keys = || calls.values().filter(|calls| calls.order.is_keyed);
        let debits = entries(ledgers, false).map(|(_, it)| (it.payment.order.id, it.process));
        let senders: HashMap<_, _> = debits.collect();
        let injected = events.iter().filter_map(|event| match event {
            Event::Injected(fate) => Some(*fate),
            _ => None,
        });
        let direct = credits().filter(|it| it.payment.order.route == Route::Direct);
        let figures = Self {
            credits: credits().count(),
            delayed: by(|route| matches!(route, Route::Delayed(_) | Route::Escrowed(_))),
            discarded: *discards.removed(|_| true).start(),
            slowest: direct
                .map(|it| it.time.saturating_sub(it.payment.sent))
                .max()
                .unwrap_or_default(),
            retried: keys().filter(|calls| calls.had_unknown_outcome()).count(),
            between_processes: (credits())
                .filter(|it| senders[&it.payment.order.id] != it.process)
                .count(),
            injected: injected.collect(),
        };
        let is_repeated_refusal =
            |it: &Calls| matches!(it.answers[..], [Answer::Refused { .. }, _, ..]);
        require(by(|route| route == Route::Direct) > 0, "no payment was credited")?;
        require(by(|route| route == Route::Relayed) > 0, "no payment was relayed")?;
        require(figures.delayed > 0, "no payment was delayed")?;
        require(figures.discarded > 0, "no tip was discarded")?;
        require(figures.retried > 0, "no key had an unknown outcome")?;
        require(keys().any(is_repeated_refusal), "no refusal was repeated")?;
        Ok(figures)
    }

    /// Fails unless some messages were sent by one process and consumed by another.
    pub fn require_several_processes(&self) -> Result {
        require(self.between_processes > 0, "no message passed between processes")
    }

    /// Fails unless an [`UncertainStore`](crate::UncertainStore) failed commits in each of its ways.
    pub fn require_unknown_outcomes(&self) -> Result {
        let fates = [Fate::NeverSent, Fate::Made, Fate::MadeLate, Fate::RefusedLate];
        fates.iter().try_for_each(|fate| {
            require(self.injected.contains(fate), &format!("no failed commit was {fate:?}"))
        })
    }
}

fn require(holds: bool, lack: &str) -> Result {
    if holds { Ok(()) } else { Err(Error::Run(lack.to_owned())) }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { credits, delayed, discarded, slowest, retried, between_processes, injected } =
            self;
        write!(
            f,
            "{credits} credits within {slowest:.1?}, {delayed} delayed, {discarded} discarded"
        )?;
        if *between_processes > 0 {
            write!(f, ", {between_processes} between processes")?;
        }
        write!(f, "; {retried} keys retried")?;
        if !injected.is_empty() {
            write!(f, "; {} unknown outcomes", injected.len())?;
        }
        Ok(())
    }
}
