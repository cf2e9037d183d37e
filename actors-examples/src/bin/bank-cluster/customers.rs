//! Callers that make transfers all the time, and keep their receipts.

use std::{
    collections::HashMap,
    fmt, mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_cluster::prelude::*;
use actors_examples::bank::{ACCOUNTS, Account, AccountId, TransferError};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

const CUSTOMERS: usize = 10;
/// Deposits are tells, so customers who never rest could pile them up faster than they are stored.
const REST: Duration = Duration::from_millis(50);
const LARGEST_TRANSFER: u64 = 20_000;

/// For a payer and a payee, the highest running total that was answered.
pub(crate) type Receipts = HashMap<(AccountId, AccountId), u64>;

#[derive(Default)]
pub(crate) struct Tally {
    made: u64,
    not_run: u64,
    unknown: u64,
}

#[derive(Default)]
struct Books {
    tally: Tally,
    receipts: Receipts,
}

pub(crate) struct Customers {
    books: Arc<Mutex<Books>>,
    closing: CancellationToken,
    tasks: JoinSet<()>,
}

impl Customers {
    pub(crate) fn start(client: &Client) -> Self {
        let (books, closing) = (Arc::default(), CancellationToken::new());
        let customer = |_| customer(client.clone(), Arc::clone(&books), closing.clone());
        Self { tasks: (0..CUSTOMERS).map(customer).collect(), books, closing }
    }

    /// The transfers since the tally was last taken.
    pub(crate) fn made(&self) -> u64 {
        self.books.lock().unwrap().tally.made
    }

    pub(crate) fn take_tally(&self) -> Tally {
        mem::take(&mut self.books.lock().unwrap().tally)
    }

    pub(crate) async fn finish(self) -> Receipts {
        self.closing.cancel();
        self.tasks.join_all().await;
        mem::take(&mut self.books.lock().unwrap().receipts)
    }
}

async fn customer(client: Client, books: Arc<Mutex<Books>>, closing: CancellationToken) {
    while !closing.is_cancelled() {
        sleep(REST).await;
        let payer = fastrand::u32(..ACCOUNTS);
        let payee = (payer + fastrand::u32(1..ACCOUNTS)) % ACCOUNTS;
        let cents = fastrand::u64(1..=LARGEST_TRANSFER);
        let outcome = client.grain::<Account>(payer).transfer(payee, cents).await;
        let Books { tally, receipts } = &mut *books.lock().unwrap();
        match outcome {
            Ok(Ok(total)) => {
                tally.made += 1;
                let highest = receipts.entry((payer, payee)).or_default();
                *highest = total.max(*highest);
            }
            Ok(Err(TransferError::InsufficientFunds)) => {}
            Err(error) if !error.may_have_run() => tally.not_run += 1,
            // Not tried again, which could pay twice.
            Ok(Err(_)) | Err(_) => tally.unknown += 1,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { made, not_run, unknown } = self;
        write!(f, "{made} transfers made, {not_run} not run, {unknown} with an unknown outcome")
    }
}
