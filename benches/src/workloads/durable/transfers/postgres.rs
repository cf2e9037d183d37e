//! `sql-transaction` on PostgreSQL: one prepared round trip, on one of 64 connections without TLS.

use std::sync::Mutex;

use tokio::sync::Semaphore;
use tokio_postgres::{Client, Statement, error::SqlState};

use super::{ACCOUNTS, Bank, HasBaseline, OPENING_CENTS};
use crate::workloads::durable::backend::Postgres;

const CONNECTIONS: usize = 64;

/// The room left in each page lets an update leave the index alone. Rows are locked in the order of
/// their ids, so transfers cannot deadlock.
const SCHEMA: &str = "
CREATE TABLE accounts (id int8 PRIMARY KEY, cents int8 NOT NULL CHECK (cents >= 0))
WITH (fillfactor = 70);

CREATE FUNCTION transfer(payer int8, payee int8, amount int8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF payer < payee THEN
        UPDATE accounts SET cents = cents - amount WHERE id = payer;
        UPDATE accounts SET cents = cents + amount WHERE id = payee;
    ELSE
        UPDATE accounts SET cents = cents + amount WHERE id = payee;
        UPDATE accounts SET cents = cents - amount WHERE id = payer;
    END IF;
END $$";

impl HasBaseline for Postgres {
    type Baseline = Pool;
}

pub(in crate::workloads::durable) struct Pool {
    idle: Mutex<Vec<(Client, Statement)>>,
    /// One for each idle connection.
    permits: Semaphore,
}

impl Bank<Postgres> for Pool {
    async fn open(database: &Postgres) -> Self {
        let setup = format!(
            "{SCHEMA};
             INSERT INTO accounts SELECT generate_series(0, {ACCOUNTS} - 1), {OPENING_CENTS};
             ANALYZE accounts"
        );
        database.connect().await.batch_execute(&setup).await.expect("the table is created");
        let mut idle = Vec::new();
        for _ in 0..CONNECTIONS {
            let client = database.connect().await;
            let transfer = client.prepare("SELECT transfer($1, $2, $3)").await;
            idle.push((client, transfer.expect("the statement is valid")));
        }
        Self { idle: Mutex::new(idle), permits: Semaphore::new(CONNECTIONS) }
    }

    async fn transfer(&self, payer: u64, payee: u64, cents: u64) -> bool {
        let idle = || self.idle.lock().expect("no holder panics");
        let _permit = self.permits.acquire().await.expect("the semaphore stays open");
        let (client, transfer) = idle().pop().expect("a permit stands for a connection");
        let [payer, payee, cents] = [payer, payee, cents].map(|number| number as i64);
        let outcome = client.execute(&transfer, &[&payer, &payee, &cents]).await;
        idle().push((client, transfer));
        match outcome {
            Ok(_) => true,
            Err(error) if error.code() == Some(&SqlState::CHECK_VIOLATION) => false,
            Err(error) => panic!("a transfer failed: {error:?}"),
        }
    }

    async fn audit(&self, database: &Postgres) -> Vec<u64> {
        let client = database.connect().await;
        let rows = client.query("SELECT cents FROM accounts ORDER BY id", &[]).await;
        rows.expect("the server reads").iter().map(|row| row.get::<_, i64>(0) as u64).collect()
    }
}
