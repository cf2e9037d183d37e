//! `transfer-{spread,hot-payer,hot-payee}-{sqlite,postgres}`: 200 callers each await one transfer after
//! another among 10,000 accounts.
//!
//! Ours debits the payer's grain, which credits the payee's by `cx.send`. `sql-transaction` updates both
//! rows of a plain table in one transaction. Both refuse an overdraft, which is tried once at the start.
//!
//! - `spread`: the payer and the payee are drawn at random.
//! - `hot-payer`, `hot-payee`: that side is always the same account.
//!
//! `transaction-{spread,hot}-{sqlite,postgres,3-silos}` are the same with a transaction over both grains. In `hot` that
//! account is the payer or the payee by chance. With `3-silos`, on PostgreSQL, each transfer begins at a random one.
//!
//! A round is timed until every credit is committed, which for ours is when the store has no message
//! left. Each row starts with a round that is not recorded. Each contender has a database of its own, in
//! which every balance must in the end be what the answered transfers make it.

mod grains;
mod postgres;
mod shared_store;
mod sqlite;
mod transactions;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use self::{grains::Accounts, transactions::Transactions};
use super::{
    ROUNDS,
    backend::Backend,
    baseline::BASELINE,
    callers::{call_for, long_round},
    silos::CLUSTER,
    wants_any,
};
use crate::{
    figure::Cost,
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{OpenRuntime, Threads},
};

const ACCOUNTS: u64 = 10_000;
/// The last in the order of locks, so that `sql-transaction` holds it as briefly as it can.
const HOT: u64 = ACCOUNTS - 1;
/// More than the hot payer can spend in a run.
const OPENING_CENTS: u64 = 1 << 40;
const OPENINGS_AT_ONCE: usize = 1000;

/// Draws a payer and a payee.
type Draw = fn() -> (u64, u64);

const SPREAD: Draw = || {
    let payer = fastrand::u64(..ACCOUNTS);
    (payer, (payer + fastrand::u64(1..ACCOUNTS)) % ACCOUNTS)
};
const HOT_PAYER: Draw = || (HOT, fastrand::u64(..HOT));
const HOT_PAYEE: Draw = || (fastrand::u64(..HOT), HOT);

/// The beginning of each row's name, and its accounts.
type Shapes = &'static [(&'static str, Draw)];

const BY_MESSAGE: Shapes = &[
    ("transfer-spread", SPREAD),
    ("transfer-hot-payer", HOT_PAYER),
    ("transfer-hot-payee", HOT_PAYEE),
];
const BY_TRANSACTION: Shapes = &[
    ("transaction-spread", SPREAD),
    ("transaction-hot", || if fastrand::bool() { HOT_PAYER() } else { HOT_PAYEE() }),
];

pub(super) trait Bank<B>: Send + Sync + 'static {
    /// Gives each of the accounts its opening balance.
    fn open(database: &B) -> impl Future<Output = Self> + Send;

    /// Returns once the debit is durable, or with `false` if the payer lacks the funds.
    fn transfer(&self, payer: u64, payee: u64, cents: u64) -> impl Future<Output = bool> + Send;

    /// Returns once the credit of every answered transfer is durable too.
    fn settle(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The stored balances, by account. Nothing else is called after it.
    fn audit(&self, database: &B) -> impl Future<Output = Vec<u64>> + Send;
}

pub(super) trait HasBaseline: Backend {
    type Baseline: Bank<Self>;
}

fn names(shapes: Shapes, place: &str) -> Vec<String> {
    shapes.iter().map(|(shape, _)| format!("{shape}-{place}")).collect()
}

pub(super) fn is_wanted<B: Backend>(run: &Run) -> bool {
    let in_cluster = if B::IS_SHARED { names(BY_TRANSACTION, CLUSTER) } else { Vec::new() };
    let names = [names(BY_MESSAGE, B::NAME), names(BY_TRANSACTION, B::NAME), in_cluster].concat();
    [Ours::NAME, BASELINE].iter().any(|contender| wants_any(run, &names, contender))
}

pub(super) fn measure<B: HasBaseline>(run: &Run, backend: &B) -> Result {
    measure_rows::<B, Accounts>(run, backend, BY_MESSAGE, B::NAME)?;
    measure_rows::<B, Transactions<1>>(run, backend, BY_TRANSACTION, B::NAME)?;
    if B::IS_SHARED {
        measure_rows::<B, Transactions<3>>(run, backend, BY_TRANSACTION, CLUSTER)?;
    }
    Ok(())
}

fn measure_rows<B: HasBaseline, K: Bank<B>>(
    run: &Run,
    backend: &B,
    shapes: Shapes,
    place: &str,
) -> Result {
    let (runtime, names, span) =
        (OpenRuntime::new(Threads::Two), names(shapes, place), long_round(run));
    let ours = wants_any(run, &names, Ours::NAME)
        .then(|| Books::<B, K>::open(&runtime, backend, &names[0], Ours::NAME));
    let baseline = wants_any(run, &names, BASELINE)
        .then(|| Books::<B, B::Baseline>::open(&runtime, backend, &names[0], BASELINE));
    for (name, &(_, draw)) in names.iter().zip(shapes) {
        let mut row = Row::new(run, name, Threads::Two).max_rounds(ROUNDS);
        if let Some(books) = &ours {
            books.add_to(&mut row, draw, span);
        }
        if let Some(books) = &baseline {
            books.add_to(&mut row, draw, span);
        }
        row.measure()?;
    }
    if let Some(books) = ours {
        books.check();
    }
    if let Some(books) = baseline {
        books.check();
    }
    Ok(())
}

/// A bank, and the balances that it should have.
struct Books<'a, B, K> {
    runtime: &'a OpenRuntime,
    contender: &'static str,
    database: B,
    bank: Arc<K>,
    expected: Arc<[AtomicU64]>,
}

impl<'a, B: Backend, K: Bank<B>> Books<'a, B, K> {
    fn open(runtime: &'a OpenRuntime, backend: &B, row: &str, contender: &'static str) -> Self {
        let (backend, name) = (backend.clone(), format!("{row}-{contender}"));
        let (database, bank) = runtime.run(|_| async move {
            let database = backend.create(&name).await;
            let bank = K::open(&database).await;
            assert!(!bank.transfer(HOT, 0, OPENING_CENTS + 1).await, "an overdraft was allowed");
            (database, Arc::new(bank))
        });
        let expected = (0..ACCOUNTS).map(|_| AtomicU64::new(OPENING_CENTS)).collect();
        Self { runtime, contender, database, bank, expected }
    }

    fn add_to<'r>(&'r self, row: &mut Row<'r>, draw: Draw, span: Duration) {
        if row.wants(self.contender) {
            self.round(draw, span);
            row.add(self.contender, move |_| self.round(draw, span));
        }
    }

    fn round(&self, draw: Draw, span: Duration) -> Cost {
        let (bank, expected) = (Arc::clone(&self.bank), Arc::clone(&self.expected));
        let transfer = move || {
            let (bank, expected) = (Arc::clone(&bank), Arc::clone(&expected));
            async move {
                let ((payer, payee), cents) = (draw(), fastrand::u64(1..=100));
                assert!(bank.transfer(payer, payee, cents).await, "a payer ran out of funds");
                expected[payer as usize].fetch_sub(cents, Relaxed);
                expected[payee as usize].fetch_add(cents, Relaxed);
            }
        };
        let bank = Arc::clone(&self.bank);
        self.runtime.run(|tasks| async move {
            let start = Instant::now();
            let transfers = call_for(span, &tasks, transfer).await;
            bank.settle().await;
            Cost::time_each(start.elapsed(), transfers)
        })
    }

    fn check(self) {
        let Self { runtime, database, bank, expected, .. } = self;
        let stored = runtime.run(|_| async move { bank.audit(&database).await });
        assert_eq!(stored.len(), expected.len(), "accounts were lost");
        for (account, (stored, expected)) in stored.iter().zip(&*expected).enumerate() {
            assert_eq!(*stored, expected.load(Relaxed), "account {account} does not add up");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_is_between_two_different_accounts() {
        for (shape, draw) in BY_MESSAGE.iter().chain(BY_TRANSACTION) {
            for (payer, payee) in (0..20 * ACCOUNTS).map(|_| draw()) {
                assert!(payer != payee && payer.max(payee) < ACCOUNTS, "{shape}: {payer}, {payee}");
            }
        }
    }
}
