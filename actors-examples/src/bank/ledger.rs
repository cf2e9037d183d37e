//! What an account stores, and the arithmetic on it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AccountId, OPENING_BALANCE};

/// An account's balance, and its running totals with each other account, in cents.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ledger {
    balance: u64,
    sent: BTreeMap<AccountId, u64>,
    received: BTreeMap<AccountId, u64>,
    unconfirmed: BTreeSet<AccountId>,
}

impl Default for Ledger {
    fn default() -> Self {
        let (sent, received, unconfirmed) = Default::default();
        Self { balance: OPENING_BALANCE, sent, received, unconfirmed }
    }
}

impl Ledger {
    /// What the account can spend.
    pub fn balance(&self) -> u64 {
        self.balance
    }

    /// All that it has ever been debited for `payee`.
    pub fn sent_to(&self, payee: AccountId) -> u64 {
        self.sent.get(&payee).copied().unwrap_or(0)
    }

    /// All that it has ever been credited from `payer`.
    pub fn received_from(&self, payer: AccountId) -> u64 {
        self.received.get(&payer).copied().unwrap_or(0)
    }

    /// The payees that have not confirmed all that they were sent.
    pub fn unconfirmed(&self) -> &BTreeSet<AccountId> {
        &self.unconfirmed
    }

    /// The balance must cover `cents`.
    pub(super) fn debit(&mut self, payee: AccountId, cents: u64) {
        self.balance -= cents;
        *self.sent.entry(payee).or_default() += cents;
        self.unconfirmed.insert(payee);
    }

    pub(super) fn credit_up_to(&mut self, payer: AccountId, total: u64) {
        let received = self.received.entry(payer).or_default();
        let new = total.saturating_sub(*received);
        *received += new;
        self.balance += new;
    }

    pub(super) fn confirm_up_to(&mut self, payee: AccountId, total: u64) {
        if total >= self.sent_to(payee) {
            self.unconfirmed.remove(&payee);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_and_reordered_deposits_count_once() {
        let mut ledger = Ledger::default();
        [30, 10, 30, 45, 30].into_iter().for_each(|total| ledger.credit_up_to(7, total));
        assert_eq!(ledger.balance(), OPENING_BALANCE + 45);
    }

    #[test]
    fn confirming_an_earlier_transfer_leaves_a_later_one_open() {
        let mut ledger = Ledger::default();
        ledger.debit(7, 10);
        ledger.debit(7, 5);
        ledger.confirm_up_to(7, 10);
        assert!(ledger.unconfirmed().contains(&7));
        ledger.confirm_up_to(7, 15);
        assert!(ledger.unconfirmed().is_empty());
    }
}
