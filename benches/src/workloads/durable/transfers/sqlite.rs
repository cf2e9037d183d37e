//! `sql-transaction` on SQLite: one prepared statement, on one connection that has a thread of its own.

use rusqlite::{Connection, ErrorCode};

use super::{ACCOUNTS, Bank, HasBaseline, OPENING_CENTS};
use crate::workloads::durable::{
    backend::{Sqlite, connect_to_sqlite},
    baseline::OneConnection,
};

const FILE: &str = "accounts";
const TRANSFER: &str =
    "UPDATE accounts SET cents = cents + iif(id = ?1, -?3, ?3) WHERE id IN (?1, ?2)";

/// It takes the parameters of [`TRANSFER`], and says whether that was made.
type Accounts = OneConnection<[i64; 3], bool>;

impl HasBaseline for Sqlite {
    type Baseline = Accounts;
}

impl Bank<Sqlite> for Accounts {
    async fn open(database: &Sqlite) -> Self {
        let connection = connect_to_sqlite(&database.0.join(FILE)).expect("the file opens");
        let setup = format!(
            "CREATE TABLE accounts (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL CHECK (cents >= 0));
             WITH RECURSIVE ids (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT {ACCOUNTS})
             INSERT INTO accounts SELECT id, {OPENING_CENTS} FROM ids"
        );
        connection.execute_batch(&setup).expect("the table is created");
        Self::start(connection, transfer)
    }

    async fn transfer(&self, payer: u64, payee: u64, cents: u64) -> bool {
        self.run([payer, payee, cents].map(|number| number as i64)).await
    }

    async fn audit(&self, database: &Sqlite) -> Vec<u64> {
        let read = || -> rusqlite::Result<_> {
            let connection = connect_to_sqlite(&database.0.join(FILE))?;
            let mut balances = connection.prepare("SELECT cents FROM accounts ORDER BY id")?;
            balances.query_map([], |row| Ok(row.get::<_, i64>(0)? as u64))?.collect()
        };
        read().expect("SQLite reads")
    }
}

fn transfer(connection: &mut Connection, parameters: [i64; 3]) -> bool {
    match connection.prepare_cached(TRANSFER).expect("the statement is valid").execute(parameters) {
        Ok(_) => true,
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => false,
        Err(error) => panic!("a transfer failed: {error}"),
    }
}
