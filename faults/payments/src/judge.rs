//! Compares what the accounts stored with each other, and with what callers were told.

mod books;
pub(crate) mod calls;
mod discards;
mod figures;
mod messages;

use std::collections::BTreeMap;

use self::discards::Discards;
pub use self::figures::Figures;
use crate::{
    account::{Books, Entry},
    error::{Error, Result},
    journal::Event,
};

/// What one account has stored.
pub(crate) struct Ledger {
    pub(crate) books: Books,
    pub(crate) history: Vec<Entry>,
}

type Ledgers = BTreeMap<u64, Ledger>;
/// An `Err` describes the first violation that a check found.
type Verdict = std::result::Result<(), String>;

macro_rules! must {
    ($condition:expr, $($text:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($text)+));
        }
    };
}
use must;

pub(crate) fn judge(
    ledgers: &Ledgers,
    escrows: &[(u64, i64)],
    events: &[Event],
) -> Result<Figures> {
    let (discards, calls) = (Discards::new(events), calls::by_order(events));
    let verdicts = [
        books::money_is_conserved(ledgers, &discards),
        books::histories_match_states(ledgers),
        books::escrows_are_deleted(escrows),
        messages::each_is_credited_once(ledgers, &discards),
        messages::pairs_keep_their_order(ledgers),
        messages::none_is_early(ledgers),
        discards.none_is_removed_twice(),
        calls::debits_were_ordered_once(ledgers, &calls),
        calls::answers_are_true(ledgers, &calls),
        calls::failures_are_transient(events),
    ];
    let violations = Vec::from_iter(verdicts.into_iter().filter_map(Verdict::err));
    if !violations.is_empty() {
        return Err(Error::Violation(violations.join("; ")));
    }
    Figures::new(ledgers, &calls, &discards, events)
}

/// Each debit, or each credit, with its account. An account's come in the order of its history.
fn entries(ledgers: &Ledgers, is_credit: bool) -> impl Iterator<Item = (u64, &Entry)> {
    let all = ledgers.iter().flat_map(|(key, it)| it.history.iter().map(|entry| (*key, entry)));
    all.filter(move |(_, entry)| entry.is_credit == is_credit)
}
