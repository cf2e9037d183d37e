//! Callers that make transfers all the time, and keep their receipts.

use std::{
    fmt, mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_cluster::prelude::*;
use actors_examples::bank::{ACCOUNTS, Account, AccountId, Entry};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

const CUSTOMERS: usize = 10;
/// Leaves the processors to the silos, which share them with this program.
const REST: Duration = Duration::from_millis(50);
const LARGEST_TRANSFER: u64 = 20_000;

/// A transfer that was answered.
pub(crate) struct Receipt {
    pub(crate) payer: AccountId,
    pub(crate) number: u64,
    pub(crate) entry: Entry,
}

#[derive(Default)]
pub(crate) struct Tally {
    made: u64,
    repeated: u64,
}

#[derive(Default)]
struct Books {
    tally: Tally,
    receipts: Vec<Receipt>,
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

    pub(crate) async fn finish(self) -> Vec<Receipt> {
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
        let (account, key) = (client.grain::<Account>(payer), fastrand::u128(..).to_string());
        // `once` tries again by itself until its deadline. With the same key, so can its caller.
        let outcome = loop {
            match account.transfer(payee, cents).once(&key).await {
                Ok(outcome) => break outcome,
                Err(_) => books.lock().unwrap().tally.repeated += 1,
            }
            sleep(REST).await;
        };
        if let Ok(number) = outcome {
            let Books { tally, receipts } = &mut *books.lock().unwrap();
            tally.made += 1;
            receipts.push(Receipt { payer, number, entry: Entry::Paid { payee, cents } });
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} transfers made, {} calls failed and were repeated", self.made, self.repeated)
    }
}
