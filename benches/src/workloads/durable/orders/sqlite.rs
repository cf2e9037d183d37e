//! `sql-transaction` on SQLite: prepared statements in one transaction, on a connection with a thread of its own.

use rusqlite::{Connection, Result};

use super::{CUSTOMERS, DISTRICTS, HasBaseline, ITEMS, Order, Shop};
use crate::workloads::durable::{
    backend::{Sqlite, connect_to_sqlite},
    baseline::OneConnection,
};

const FILE: &str = "orders";

type Orders = OneConnection<Order, Result<()>>;

impl HasBaseline for Sqlite {
    type Baseline = Orders;
}

impl Shop<Sqlite> for Orders {
    async fn open(database: &Sqlite) -> Self {
        let connection = connect_to_sqlite(&database.0.join(FILE)).expect("the file opens");
        let mut setup = "CREATE TABLE orders (
            district INTEGER, number INTEGER, customer INTEGER, discount INTEGER, items BLOB,
            PRIMARY KEY (district, number)
        ) WITHOUT ROWID;"
            .to_owned();
        for (table, column, rows) in [
            ("customers", "discount", CUSTOMERS),
            ("districts", "next", DISTRICTS),
            ("stock", "sold", ITEMS),
        ] {
            setup += &format!(
                "CREATE TABLE {table} (id INTEGER PRIMARY KEY, {column} INTEGER NOT NULL);
                 WITH RECURSIVE ids (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT {rows})
                 INSERT INTO {table} SELECT id, 0 FROM ids;"
            );
        }
        connection.execute_batch(&setup).expect("the tables are created");
        Self::start(connection, new_order)
    }

    async fn order(&self, order: Order) {
        self.run(order).await.expect("the order is made");
    }

    async fn audit(&self, database: &Sqlite) -> [i64; 2] {
        let connection = connect_to_sqlite(&database.0.join(FILE)).expect("the file opens");
        let sql = "SELECT (SELECT count(*) FROM orders), (SELECT sum(sold) FROM stock)";
        connection.query_row(sql, [], |row| Ok([row.get(0)?, row.get(1)?])).expect("SQLite reads")
    }
}

fn new_order(
    connection: &mut Connection,
    Order { customer, district, items }: Order,
) -> Result<()> {
    let transaction = connection.transaction()?;
    let number =
        |sql, id: i64| transaction.prepare_cached(sql)?.query_row([id], |row| row.get::<_, i64>(0));
    let discount = number("SELECT discount FROM customers WHERE id = ?1", customer)?;
    for item in &items {
        transaction
            .prepare_cached("UPDATE stock SET sold = sold + 1 WHERE id = ?1")?
            .execute([item])?;
    }
    let number =
        number("UPDATE districts SET next = next + 1 WHERE id = ?1 RETURNING next", district)?;
    let order =
        (district, number, customer, discount, rmp_serde::to_vec(&items).expect("numbers encode"));
    transaction.prepare_cached("INSERT INTO orders VALUES (?1, ?2, ?3, ?4, ?5)")?.execute(order)?;
    transaction.commit()
}
