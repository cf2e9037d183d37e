//! The grain, and what it stores.

use std::{error::Error, fmt};

use actors_grains::{Table, prelude::*};
use serde::{Deserialize, Serialize};

use super::{ACCOUNTS, AccountId, OPENING_BALANCE, upgrade::migrate};

/// The most entries in one answer.
const PAGE: usize = 1000;

/// One account.
#[derive(Actor, Grain, Debug)]
#[grain(name = "account", key = AccountId)]
pub struct Account {
    #[state(version = 2, migrate = migrate)]
    ledger: Stored<Ledger>,
    /// Numbered from 0. It stays in the store, so a transfer costs the same however long it gets.
    history: Table<u64, Entry>,
}

#[handlers]
impl Account {
    /// Pays `payee`. After `Ok`, the money will arrive.
    pub fn transfer(&mut self, payee: AccountId, cents: u64, cx: &Context<Self>) -> TransferResult {
        check_exists(*cx.key()).and(check_exists(payee))?;
        let left = self.ledger.balance.checked_sub(cents);
        self.ledger.balance = left.ok_or(TransferError::InsufficientFunds)?;
        cx.send(cx.grain::<Self>(payee).deposit(*cx.key(), cents));
        Ok(self.record(Entry::Paid { payee, cents }))
    }

    /// The second half of a transfer.
    pub fn deposit(&mut self, payer: AccountId, cents: u64) {
        self.ledger.balance += cents;
        self.record(Entry::Received { payer, cents });
    }

    /// The last `count` entries, newest first, and at most 1000.
    pub async fn latest(&self, count: usize) -> Result<Vec<(u64, Entry)>, AskError> {
        self.history.range(..).rev().take(count.min(PAGE)).await
    }

    /// Up to 1000 entries, from the number `first` on.
    pub async fn entries(&self, first: u64) -> Result<Vec<(u64, Entry)>, AskError> {
        self.history.range(first..).take(PAGE).await
    }
}

impl Account {
    pub(super) fn new(ledger: Stored<Ledger>, cx: &Context<Self>) -> Self {
        Self { ledger, history: cx.table("history") }
    }

    fn record(&mut self, entry: Entry) -> u64 {
        let number = self.ledger.entries;
        self.history.insert(number, &entry);
        self.ledger.entries += 1;
        number
    }
}

fn check_exists(id: AccountId) -> Result<(), TransferError> {
    if id < ACCOUNTS { Ok(()) } else { Err(TransferError::NoSuchAccount(id)) }
}

/// An account's state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ledger {
    /// The cents that it can spend.
    pub balance: u64,
    /// The balance before the first entry of its history.
    pub opening_balance: u64,
    /// How many entries its history has.
    pub entries: u64,
}

impl Ledger {
    pub(super) fn opened_with(balance: u64) -> Self {
        Self { balance, opening_balance: balance, entries: 0 }
    }
}

impl Default for Ledger {
    fn default() -> Self {
        Self::opened_with(OPENING_BALANCE)
    }
}

/// One change of a balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields need none")]
pub enum Entry {
    /// A debit.
    Paid { payee: AccountId, cents: u64 },
    /// A credit.
    Received { payer: AccountId, cents: u64 },
}

/// The number of the payer's entry, or why there is none.
pub type TransferResult = Result<u64, TransferError>;

/// Why an account did not accept a transfer.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransferError {
    /// The payer or the payee is not one of the bank's accounts.
    NoSuchAccount(AccountId),
    /// The payer's balance is less than the amount.
    InsufficientFunds,
}

impl fmt::Display for TransferError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSuchAccount(id) => write!(f, "there is no account {id}"),
            Self::InsufficientFunds => f.write_str("insufficient funds"),
        }
    }
}

impl Error for TransferError {}
