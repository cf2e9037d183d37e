//! `sql-transaction` on SQLite: one prepared statement, on one connection that has a thread of its own.

use std::{sync::mpsc, thread};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::oneshot;

use super::{ACCOUNTS, Bank, HasBaseline, OPENING_CENTS};
use crate::workloads::durable::backend::{Sqlite, connect_to_sqlite};

const FILE: &str = "accounts";
const TRANSFER: &str =
    "UPDATE accounts SET cents = cents + iif(id = ?1, -?3, ?3) WHERE id IN (?1, ?2)";

/// The parameters of [`TRANSFER`], and where to say whether it was made.
type Request = ([i64; 3], oneshot::Sender<bool>);

impl HasBaseline for Sqlite {
    type Baseline = OneConnection;
}

pub(in crate::workloads::durable) struct OneConnection(mpsc::Sender<Request>);

impl Bank<Sqlite> for OneConnection {
    async fn open(database: &Sqlite) -> Self {
        let connection = connect_to_sqlite(&database.0.join(FILE)).expect("the file opens");
        let setup = format!(
            "CREATE TABLE accounts (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL CHECK (cents >= 0));
             WITH RECURSIVE ids (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT {ACCOUNTS})
             INSERT INTO accounts SELECT id, {OPENING_CENTS} FROM ids"
        );
        connection.execute_batch(&setup).expect("the table is created");
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || serve(&connection, requests));
        Self(sender)
    }

    async fn transfer(&self, payer: u64, payee: u64, cents: u64) -> bool {
        let (reply, was_made) = oneshot::channel();
        let parameters = [payer, payee, cents].map(|number| number as i64);
        self.0.send((parameters, reply)).expect("the thread is running");
        was_made.await.expect("the thread replies")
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

fn serve(connection: &Connection, requests: mpsc::Receiver<Request>) {
    let mut transfer = connection.prepare(TRANSFER).expect("the statement is valid");
    for (parameters, reply) in requests {
        let was_made = match transfer.execute(parameters) {
            Ok(_) => true,
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
                false
            }
            Err(error) => panic!("a transfer failed: {error}"),
        };
        reply.send(was_made).expect("the caller waits");
    }
}
