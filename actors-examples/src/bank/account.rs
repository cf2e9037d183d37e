//! The grain: the steps of a transfer, in the order that makes a crash harmless.

use std::{error::Error, fmt, time::Duration};

use actors_grains::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ACCOUNTS, AccountId, Ledger};

const RESEND_AFTER: Duration = Duration::from_millis(500);

/// One account. While its stored ledger has an unconfirmed payee, it has a stored reminder.
#[derive(Actor, Grain, Debug)]
#[grain(name = "account", key = AccountId)]
pub struct Account {
    #[state]
    ledger: Stored<Ledger>,
}

#[handlers]
impl Account {
    /// Pays `payee`, and gives all that this account has now sent to it.
    ///
    /// After `Ok`, the debit is stored and the money will arrive.
    pub async fn transfer(
        &mut self,
        payee: AccountId,
        cents: u64,
        cx: &Context<Self>,
    ) -> Result<u64, TransferError> {
        if let Some(unknown) = [*cx.key(), payee].into_iter().find(|&id| id >= ACCOUNTS) {
            return Err(TransferError::NoSuchAccount(unknown));
        }
        if cents > self.ledger.balance() {
            return Err(TransferError::InsufficientFunds);
        }
        // Before the debit, or a crash between the two would leave a job that nothing comes back to.
        if self.ledger.unconfirmed().is_empty() {
            remind_to_resend(cx).await.map_err(TransferError::Storage)?;
        }
        self.ledger.debit(payee, cents);
        // Before the deposit, or a crash could undo the debit and keep the credit.
        self.ledger.save().await.map_err(TransferError::Storage)?;
        self.send_deposit(payee, cx);
        Ok(self.ledger.sent_to(payee))
    }

    /// Credits whatever part of `total`, all that `payer` has ever sent here, is new.
    pub async fn deposit(
        &mut self,
        payer: AccountId,
        total: u64,
        cx: &Context<Self>,
    ) -> Result<(), AskError> {
        self.ledger.credit_up_to(payer, total);
        // Before the confirmation, after which the payer never sends this again.
        self.ledger.save().await?;
        let _asked_for_again_if_lost = cx.grain::<Self>(payer).confirm(*cx.key(), total).try_tell();
        Ok(())
    }

    fn confirm(&mut self, payee: AccountId, total: u64) {
        self.ledger.confirm_up_to(payee, total);
    }

    /// The reminder is never cancelled, which could be committed ahead of the last confirmation. It
    /// lapses, and that happens only once the ledger that this turn saw is stored.
    #[on_reminder]
    async fn resend(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
        if self.ledger.unconfirmed().is_empty() {
            return Ok(());
        }
        self.ledger.unconfirmed().iter().for_each(|&payee| self.send_deposit(payee, cx));
        remind_to_resend(cx).await
    }
}

impl Account {
    pub(super) fn new(ledger: Stored<Ledger>) -> Self {
        Self { ledger }
    }

    /// Does not wait for room, since the payee could be waiting for room here.
    fn send_deposit(&self, payee: AccountId, cx: &Context<Self>) {
        let total = self.ledger.sent_to(payee);
        let _resent_if_lost = cx.grain::<Self>(payee).deposit(*cx.key(), total).try_tell();
    }
}

async fn remind_to_resend(cx: &Context<Account>) -> Result<(), AskError> {
    cx.remind("resend", Schedule::after(RESEND_AFTER)).await
}

/// Why an account did not accept a transfer.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TransferError {
    /// The payer or the payee is not one of the bank's accounts.
    NoSuchAccount(AccountId),
    /// The payer's balance is less than the amount.
    InsufficientFunds,
    /// The store failed. The transfer is made in full or not at all.
    Storage(AskError),
}

impl fmt::Display for TransferError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSuchAccount(id) => write!(f, "there is no account {id}"),
            Self::InsufficientFunds => f.write_str("insufficient funds"),
            Self::Storage(error) => error.fmt(f),
        }
    }
}

impl Error for TransferError {}
