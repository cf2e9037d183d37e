//! Takes over a store whose ledgers are of version 1. No other file knows that version.
//!
//! It had no durable messages. A payer kept the total that it had sent to each payee, and a reminder
//! repeated that total until the payee confirmed it. The payee credited whatever part was new.
//!
//! [`upgrade`] finishes those transfers within version 1, by steps that are safe to repeat, so after a
//! crash it starts again. [`migrate`] then has only a balance to carry over.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error,
};

use actors_grains::{Store, prelude::*};
use serde::{Deserialize, Serialize};

use super::{ACCOUNTS, AccountId, Ledger, OPENING_BALANCE};

type BoxError = Box<dyn Error + Send + Sync>;

/// Finishes the transfers that version 1 left half done, removes its reminders, and closes the store.
///
/// Call it before the bank's silo starts, while no other silo uses the store. It changes nothing in a
/// store that is new or has been upgraded.
///
/// # Errors
///
/// If the store fails, or a ledger cannot be read. It can then be called again.
pub async fn upgrade(store: impl Store) -> Result<(), BoxError> {
    // The bank writes a later version only once an upgrade has run to its end.
    let records = store.records("account", None, ACCOUNTS as usize).await?;
    if records.iter().any(|(_, record)| record.version() > 1) {
        return Ok(store.close().await?);
    }
    let silo = Silo::builder().store(store).grain::<AccountV1>(|ledger, _cx| AccountV1 { ledger });
    let silo = silo.start().await?;
    let outcome = finish_transfers(&silo).await;
    let closed = silo.shutdown().await;
    outcome?;
    Ok(closed?)
}

/// Each answer waits for its commit, so a payer forgets no payee that has not been credited.
async fn finish_transfers(silo: &Silo) -> Result<(), AskError> {
    // Not a scan, since an account could have a reminder and no record.
    for id in 0..ACCOUNTS {
        let payer = silo.grain::<AccountV1>(id);
        for (payee, total) in payer.unconfirmed().await? {
            silo.grain::<AccountV1>(payee).credit_up_to(id, total).await?;
        }
        payer.confirm_all().await??;
    }
    Ok(())
}

/// The history starts at the balance that version 1 ended with.
pub(super) fn migrate(old: OldRecord<'_>) -> Result<Ledger, BoxError> {
    let old: LedgerV1 = old.decode()?;
    if !old.unconfirmed.is_empty() {
        return Err("it has transfers half done; call `bank::upgrade` first".into());
    }
    Ok(Ledger::opened_with(old.balance))
}

#[derive(Serialize, Deserialize)]
struct LedgerV1 {
    balance: u64,
    sent: BTreeMap<AccountId, u64>,
    received: BTreeMap<AccountId, u64>,
    unconfirmed: BTreeSet<AccountId>,
}

impl Default for LedgerV1 {
    fn default() -> Self {
        let (sent, received, unconfirmed) = Default::default();
        Self { balance: OPENING_BALANCE, sent, received, unconfirmed }
    }
}

#[derive(Actor, Grain)]
#[grain(name = "account", key = AccountId)]
struct AccountV1 {
    #[state]
    ledger: Stored<LedgerV1>,
}

#[handlers]
impl AccountV1 {
    /// The payees that have not confirmed, with all that each was ever sent.
    fn unconfirmed(&self) -> BTreeMap<AccountId, u64> {
        let mut sent = self.ledger.sent.clone();
        sent.retain(|payee, _| self.ledger.unconfirmed.contains(payee));
        sent
    }

    fn credit_up_to(&mut self, payer: AccountId, total: u64) {
        let received = self.ledger.received.entry(payer).or_default();
        let new = total.saturating_sub(*received);
        *received += new;
        self.ledger.balance += new;
    }

    async fn confirm_all(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
        // Any mutable use would write a record.
        if !self.ledger.unconfirmed.is_empty() {
            self.ledger.unconfirmed.clear();
        }
        cx.cancel_reminder("resend").await.map(drop)
    }

    /// A tick may come before its reminder is cancelled.
    #[on_reminder]
    fn resend(&self) {}
}
