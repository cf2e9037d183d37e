//! Accounts as grains, with every default on.

use std::{sync::Arc, time::Duration};

use actors_grains::{Store, prelude::*};
use futures::future::try_join_all;
use tokio::time::{sleep, timeout};

use super::{ACCOUNTS, Bank, OPENING_CENTS, OPENINGS_AT_ONCE, shared_store::SharedStore};
use crate::workloads::durable::{backend::Backend, rows};

const KIND: &str = "account";
/// A shorter one would take the database's time from the deliveries that it waits for.
const POLL_PERIOD: Duration = Duration::from_millis(2);
const SETTLE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Actor, Grain)]
#[grain(name = "account", key = u64)]
struct Account {
    #[state]
    cents: Stored<u64>,
}

#[handlers]
impl Account {
    fn transfer(&mut self, payee: u64, cents: u64, cx: &Context<Self>) -> bool {
        let Some(left) = self.cents.checked_sub(cents) else { return false };
        *self.cents = left;
        cx.send(cx.grain::<Account>(payee).deposit(cents));
        true
    }

    fn deposit(&mut self, cents: u64) {
        *self.cents += cents;
    }
}

pub(super) struct Accounts {
    silo: Silo,
    store: Arc<dyn Store>,
}

impl<B: Backend> Bank<B> for Accounts {
    async fn open(database: &B) -> Self {
        let store: Arc<dyn Store> = Arc::new(database.open(KIND).await);
        let silo = Silo::builder()
            .store(SharedStore(Arc::clone(&store)))
            .grain::<Account>(|cents, _cx| Account { cents });
        let silo = silo.start().await.expect("the silo starts");
        for first in (0..ACCOUNTS).step_by(OPENINGS_AT_ONCE) {
            let keys = (first..ACCOUNTS).take(OPENINGS_AT_ONCE);
            let deposits: Vec<_> =
                keys.map(|key| silo.grain::<Account>(key).deposit(OPENING_CENTS)).collect();
            try_join_all(deposits).await.expect("the grains reply");
        }
        Self { silo, store }
    }

    async fn transfer(&self, payer: u64, payee: u64, cents: u64) -> bool {
        self.silo.grain::<Account>(payer).transfer(payee, cents).await.expect("the grain replies")
    }

    /// The commit that credits an account also removes the message.
    async fn settle(&self) {
        let store = self.store.groups().expect("the store commits groups");
        let emptied = async {
            while !store.inboxes(None, 1).await.expect("the store reads").is_empty() {
                sleep(POLL_PERIOD).await;
            }
        };
        timeout(SETTLE_TIMEOUT, emptied).await.expect("every message is delivered");
    }

    /// Without a silo, which would deliver any message that was left.
    async fn audit(&self, database: &B) -> Vec<u64> {
        self.silo.shutdown().await.expect("the silo shuts down");
        let store = database.open(KIND).await;
        let rows = rows::claim(&store, KIND, &Vec::from_iter(0..ACCOUNTS)).await;
        store.close().await.expect("the store closes");
        rows.iter().map(|row| row.count).collect()
    }
}
