//! `sql-transaction` on PostgreSQL: one prepared round trip, on one of 64 connections without TLS.

use tokio_postgres::error::SqlState;

use super::{ACCOUNTS, Bank, HasBaseline, OPENING_CENTS};
use crate::workloads::durable::{backend::Postgres, baseline::Pool};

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

impl Bank<Postgres> for Pool {
    async fn open(database: &Postgres) -> Self {
        let setup = format!(
            "{SCHEMA};
             INSERT INTO accounts SELECT generate_series(0, {ACCOUNTS} - 1), {OPENING_CENTS};
             ANALYZE accounts"
        );
        Self::open(database, &setup, "SELECT transfer($1, $2, $3)").await
    }

    async fn transfer(&self, payer: u64, payee: u64, cents: u64) -> bool {
        let [payer, payee, cents] = [payer, payee, cents].map(|number| number as i64);
        match self.execute(&[&payer, &payee, &cents]).await {
            Ok(()) => true,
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
