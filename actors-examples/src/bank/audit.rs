//! Checking, from the store alone, that no money has been made or lost.

use std::{error::Error, fmt, time::Duration};

use actors_grains::prelude::*;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::{ACCOUNTS, ALL_THE_MONEY, Account};

const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// Where the bank's money is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audit {
    /// The sum of the balances, in cents.
    pub in_accounts: u64,
    /// Cents that have been debited and not yet credited.
    pub on_the_way: u64,
    /// Pairs of a payer and a payee that has not confirmed all that it was sent.
    pub unconfirmed: usize,
}

/// Reads every ledger, and activates no account.
///
/// The reads are not one snapshot, so no transfer may start meanwhile. Earlier ones may finish.
///
/// # Errors
///
/// If the money does not add up, or a ledger cannot be read.
pub async fn audit(silo: &Silo) -> Result<Audit, AuditError> {
    let stored = try_join_all((0..ACCOUNTS).map(|id| silo.peek::<Account>(id))).await;
    let stored = stored.map_err(AuditError::Unreadable)?;
    let ledgers: Vec<_> = stored.into_iter().map(Option::unwrap_or_default).collect();

    let mut found = Audit::default();
    for (payer, debited) in (0..).zip(&ledgers) {
        found.in_accounts += debited.balance();
        found.unconfirmed += debited.unconfirmed().len();
        for (payee, credited) in (0..).zip(&ledgers) {
            // A credit with no debit is not set off here, so it shows as too much money.
            found.on_the_way +=
                debited.sent_to(payee).saturating_sub(credited.received_from(payer));
        }
    }
    match found.in_accounts + found.on_the_way {
        ALL_THE_MONEY => Ok(found),
        _ => Err(AuditError::DoesNotAddUp(found)),
    }
}

/// Audits until every transfer has finished, which is left to the accounts and their reminders.
///
/// # Errors
///
/// As for [`audit`], or if one is still unfinished after `patience`.
pub async fn audit_when_settled(silo: &Silo, patience: Duration) -> Result<Audit, AuditError> {
    let began = Instant::now();
    loop {
        match audit(silo).await? {
            found @ Audit { on_the_way: 0, unconfirmed: 0, .. } => return Ok(found),
            found if began.elapsed() >= patience => return Err(AuditError::Unfinished(found)),
            _ => sleep(LOOK_AGAIN).await,
        }
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { in_accounts, on_the_way, unconfirmed } = self;
        write!(f, "{in_accounts} cents in accounts, {on_the_way} on the way")?;
        write!(f, ", {unconfirmed} deposits unconfirmed")
    }
}

/// Why the bank failed its audit.
#[derive(Debug)]
#[non_exhaustive]
pub enum AuditError {
    /// The sum is not [`ALL_THE_MONEY`].
    DoesNotAddUp(Audit),
    /// Some transfer did not finish in time.
    Unfinished(Audit),
    /// A ledger could not be read.
    Unreadable(AskError),
}

impl fmt::Display for AuditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DoesNotAddUp(found) => {
                write!(f, "the money does not add up to {ALL_THE_MONEY} cents: {found}")
            }
            Self::Unfinished(found) => write!(f, "transfers did not finish: {found}"),
            Self::Unreadable(error) => error.fmt(f),
        }
    }
}

impl Error for AuditError {}
