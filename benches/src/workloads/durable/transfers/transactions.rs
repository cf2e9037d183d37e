//! Accounts as grains, with a transaction for each transfer and every default on.

use actors_grains::{Store, prelude::*};
use futures::future::try_join_all;

use super::{ACCOUNTS, Bank, OPENING_CENTS, OPENINGS_AT_ONCE};
use crate::workloads::durable::{
    backend::Backend,
    rows,
    silos::{FILE, Silos},
};

#[derive(Actor, Grain)]
#[grain(name = "account", key = u64)]
struct Account {
    #[state]
    cents: Stored<u64>,
}

#[handlers]
impl Account {
    fn withdraw(&mut self, cents: u64) -> Result<(), ()> {
        *self.cents = self.cents.checked_sub(cents).ok_or(())?;
        Ok(())
    }

    fn deposit(&mut self, cents: u64) {
        *self.cents += cents;
    }
}

pub(super) struct Transactions<const SILOS: usize>(Silos);

impl<B: Backend, const SILOS: usize> Bank<B> for Transactions<SILOS> {
    async fn open(database: &B) -> Self {
        let silos =
            Silos::start(SILOS, database, |silo| silo.grain(|cents, _| Account { cents })).await;
        for first in (0..ACCOUNTS).step_by(OPENINGS_AT_ONCE) {
            let keys = (first..ACCOUNTS).take(OPENINGS_AT_ONCE);
            let deposits = Vec::from_iter(
                keys.map(|key| silos.any().grain::<Account>(key).deposit(OPENING_CENTS)),
            );
            try_join_all(deposits).await.expect("the grains reply");
        }
        Self(silos)
    }

    async fn transfer(&self, payer: u64, payee: u64, cents: u64) -> bool {
        let silo = self.0.any();
        let (payer, payee) = (silo.grain::<Account>(payer), silo.grain::<Account>(payee));
        let transfer = silo.transaction((&payer, &payee)).run(async |tx| {
            tx.call(payer.withdraw(cents)).await.map_err(drop)??;
            tx.call(payee.deposit(cents)).await.map_err(drop)
        });
        transfer.await.expect("the transaction ends").is_ok()
    }

    async fn audit(&self, database: &B) -> Vec<u64> {
        self.0.shutdown().await;
        let store = database.open(FILE).await;
        let rows = rows::claim(&store, "account", &Vec::from_iter(0..ACCOUNTS)).await;
        store.close().await.expect("the store closes");
        rows.iter().map(|row| row.count).collect()
    }
}
