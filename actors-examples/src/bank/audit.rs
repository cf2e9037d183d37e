//! Checking that no money has been made or lost, and that each history leads to its balance.

use std::{error::Error, fmt, time::Duration};

use actors_grains::prelude::*;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::{ACCOUNTS, ALL_THE_MONEY, Account, AccountHandle, AccountId, Entry, Ledger};

const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// What an audit has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// The sum of the balances.
    pub cents: u64,
    /// The entries of all histories.
    pub entries: u64,
}

/// Waits for every deposit to arrive, and then checks the books.
///
/// The reads are not one snapshot, so no transfer may start meanwhile.
///
/// # Errors
///
/// If the books are wrong or cannot be read, or a deposit still waits after `patience`.
pub async fn audit(silo: &Silo, patience: Duration) -> Result<Audit, AuditError> {
    let began = Instant::now();
    while let waiting @ 1.. = waiting_deposits(silo).await? {
        if began.elapsed() >= patience {
            return Err(AuditError::Unfinished(waiting));
        }
        sleep(LOOK_AGAIN).await;
    }

    // The scan leaves out the accounts that have never been written.
    let mut ledgers = [Ledger::default(); ACCOUNTS as usize];
    let mut scan = silo.scan::<Account>();
    while let Some(page) = scan.next_page().await? {
        for item in page {
            let (id, ledger) = item?;
            *ledgers.get_mut(id as usize).ok_or(AuditError::NoSuchAccount(id))? = ledger;
        }
    }

    let mut found = Audit::default();
    for (id, ledger) in (0..ACCOUNTS).zip(ledgers) {
        if !history_leads_to(ledger, &silo.grain::<Account>(id)).await? {
            return Err(AuditError::WrongHistory(id));
        }
        found.cents += ledger.balance;
        found.entries += ledger.entries;
    }
    if found.cents == ALL_THE_MONEY { Ok(found) } else { Err(AuditError::DoesNotAddUp(found)) }
}

/// Counts the deposits that have been sent and have not arrived, up to 1024 for each account.
///
/// # Errors
///
/// If the store cannot be read.
pub async fn waiting_deposits(silo: &Silo) -> Result<usize, AskError> {
    let inboxes = try_join_all((0..ACCOUNTS).map(|id| silo.inbox::<Account>(id))).await?;
    Ok(inboxes.iter().map(Vec::len).sum())
}

async fn history_leads_to(ledger: Ledger, account: &AccountHandle) -> Result<bool, AskError> {
    let (mut balance, mut entries, mut next) = (i128::from(ledger.opening_balance), 0, 0);
    while let page @ [.., (last, _)] = &account.entries(next).await??[..] {
        for (_, entry) in page {
            match *entry {
                Entry::Paid { cents, .. } => balance -= i128::from(cents),
                Entry::Received { cents, .. } => balance += i128::from(cents),
            }
            entries += 1;
        }
        next = last + 1;
    }
    Ok(balance == ledger.balance.into() && entries == ledger.entries)
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cents in accounts, {} entries in their histories", self.cents, self.entries)
    }
}

/// Why the bank failed its audit.
#[derive(Debug)]
pub enum AuditError {
    /// The sum is not [`ALL_THE_MONEY`].
    DoesNotAddUp(Audit),
    /// This account's history does not lead to its ledger.
    WrongHistory(AccountId),
    /// There is a ledger for this key, which is not one of the bank's accounts.
    NoSuchAccount(AccountId),
    /// This many deposits did not arrive in time.
    Unfinished(usize),
    /// The books could not be read.
    Unreadable(AskError),
}

impl From<AskError> for AuditError {
    fn from(error: AskError) -> Self {
        Self::Unreadable(error)
    }
}

impl fmt::Display for AuditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DoesNotAddUp(found) => {
                write!(f, "the money does not add up to {ALL_THE_MONEY} cents: {found}")
            }
            Self::WrongHistory(id) => write!(f, "account {id} does not agree with its history"),
            Self::NoSuchAccount(id) => write!(f, "there is a ledger for {id}, which is no account"),
            Self::Unfinished(waiting) => write!(f, "{waiting} deposits did not arrive"),
            Self::Unreadable(error) => error.fmt(f),
        }
    }
}

impl Error for AuditError {}
