//! The record of orders, in a SQLite file that one actor owns.

use std::path::Path;

use actors_core::prelude::*;
use actors_examples::inventory::Items;
use rusqlite::{Connection, Result};

const LAYOUT: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS orders (
        id INTEGER PRIMARY KEY,
        customer INTEGER NOT NULL,
        items TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'unknown'
    )";

#[derive(Actor)]
pub(crate) struct Audit(Connection);

#[handlers]
impl Audit {
    /// Gives the order's number. Until it is settled, its status is `unknown`.
    #[blocking]
    pub(crate) fn record(&mut self, customer: u32, items: Items) -> Result<u32> {
        let insert = "INSERT INTO orders (customer, items) VALUES (?1, ?2) RETURNING id";
        let items = serde_json::json!(items).to_string();
        // An implicit commit would come after the row is read, where its failure goes unseen.
        let transaction = self.0.transaction()?;
        let order = transaction.query_row(insert, (customer, items), |row| row.get(0))?;
        transaction.commit().map(|()| order)
    }

    #[blocking]
    pub(crate) fn settle(&mut self, order: u32, status: &'static str) -> Result<()> {
        self.0.execute("UPDATE orders SET status = ?2 WHERE id = ?1", (order, status)).map(drop)
    }

    #[blocking]
    pub(crate) fn status(&mut self, order: u32) -> Result<Option<String>> {
        let select = "SELECT (SELECT status FROM orders WHERE id = ?1)";
        self.0.query_row(select, [order], |row| row.get(0))
    }
}

impl Audit {
    pub(crate) fn open(path: impl AsRef<Path>) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.execute_batch(LAYOUT)?;
        Ok(Self(connection))
    }
}
