//! A bank whose accounts are grains, and whose transfers survive a crash at any moment.
//!
//! No transaction spans two grains, so a transfer is four commits:
//!
//! | Commit | If the process dies after it |
//! |---|---|
//! | 1. The payer sets a reminder | The reminder finds nothing to do. |
//! | 2. The payer is debited, and the caller answered | The reminder sends the deposit. |
//! | 3. The payee is credited | The reminder sends the deposit again, and it adds nothing. |
//! | 4. The payer notes the confirmation | The reminder finds nothing to do. |
//!
//! A deposit carries all that the payer has ever sent to that payee, and the payee adds the part that
//! is new. So deposits may be lost, repeated or reordered, and a ledger grows with the number of
//! accounts it deals with, not with the number of transfers.
//!
//! Accounts only tell each other, so two that pay each other never wait for each other.

mod account;
mod audit;
mod ledger;

use actors_grains::SiloBuilder;

pub use self::{
    account::{Account, AccountHandle, TransferError},
    audit::{Audit, AuditError, audit, audit_when_settled},
    ledger::Ledger,
};

/// An account's key: from 0 to below [`ACCOUNTS`].
pub type AccountId = u32;

/// How many accounts there are.
pub const ACCOUNTS: AccountId = 50;
/// The cents in an account that has never been written. Opening the bank thus takes no commit.
pub const OPENING_BALANCE: u64 = 100_000;
/// The cents in the whole bank, at every moment.
pub const ALL_THE_MONEY: u64 = ACCOUNTS as u64 * OPENING_BALANCE;

/// Adds the bank's grains to a silo.
pub fn register(silo: SiloBuilder) -> SiloBuilder {
    silo.grain::<Account>(|ledger, _cx| Account::new(ledger))
}
