//! A bank whose accounts are grains, and whose transfers survive a crash at any moment.
//!
//! A transfer is two commits:
//!
//! | Commit | It holds | If the process dies after it |
//! |---|---|---|
//! | 1. The payer's | the debit, its entry in the history, and the deposit as a durable message | The next run delivers the deposit. |
//! | 2. The payee's | the credit, its entry, and the removal of that message | Nothing is left to do. |
//!
//! The caller is answered after the first. An account never waits for another, so two can pay each other.

mod account;
mod audit;
mod upgrade;

use actors_grains::SiloBuilder;

pub use self::{
    account::{Account, AccountHandle, Entry, Ledger, TransferError, TransferResult},
    audit::{Audit, AuditError, audit, waiting_deposits},
    upgrade::upgrade,
};

/// An account's key: from 0 to below [`ACCOUNTS`].
pub type AccountId = u32;

/// How many accounts there are.
pub const ACCOUNTS: AccountId = 50;
/// The cents in an account that has never been written. Opening the bank thus takes no commit.
pub const OPENING_BALANCE: u64 = 100_000;
/// The cents in the whole bank, with those of the deposits that are waiting.
pub const ALL_THE_MONEY: u64 = ACCOUNTS as u64 * OPENING_BALANCE;

/// Adds the bank's grains to a silo.
pub fn register(silo: SiloBuilder) -> SiloBuilder {
    silo.grain::<Account>(Account::new)
}
