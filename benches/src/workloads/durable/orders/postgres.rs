//! `sql-transaction` on PostgreSQL: one prepared round trip, to a function.

use super::{CUSTOMERS, DISTRICTS, HasBaseline, ITEMS, Order, Shop};
use crate::workloads::durable::{backend::Postgres, baseline::Pool};

/// The district is the busiest row, and so is locked last.
const SCHEMA: &str = "
CREATE TABLE customers (id int8 PRIMARY KEY, discount int8 NOT NULL);
CREATE TABLE districts (id int8 PRIMARY KEY, next int8 NOT NULL) WITH (fillfactor = 10);
CREATE TABLE stock (id int8 PRIMARY KEY, sold int8 NOT NULL) WITH (fillfactor = 70);
CREATE TABLE orders (
    district int8, number int8, customer int8, discount int8, items int8[], PRIMARY KEY (district, number)
);

CREATE FUNCTION new_order(buyer int8, place int8, items int8[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    item int8;
    rebate int8;
    number int8;
BEGIN
    SELECT discount INTO rebate FROM customers WHERE id = buyer;
    FOREACH item IN ARRAY items LOOP
        UPDATE stock SET sold = sold + 1 WHERE id = item;
    END LOOP;
    UPDATE districts SET next = next + 1 WHERE id = place RETURNING next INTO number;
    INSERT INTO orders VALUES (place, number, buyer, rebate, items);
END $$";

impl HasBaseline for Postgres {
    type Baseline = Pool;
}

impl Shop<Postgres> for Pool {
    async fn open(database: &Postgres) -> Self {
        let setup = format!(
            "{SCHEMA};
             INSERT INTO customers SELECT generate_series(0, {CUSTOMERS} - 1), 5;
             INSERT INTO districts SELECT generate_series(0, {DISTRICTS} - 1), 0;
             INSERT INTO stock SELECT generate_series(0, {ITEMS} - 1), 0;
             ANALYZE customers, districts, stock"
        );
        Self::open(database, &setup, "SELECT new_order($1, $2, $3)").await
    }

    async fn order(&self, Order { customer, district, items }: Order) {
        self.execute(&[&customer, &district, &items]).await.expect("the order is made");
    }

    async fn audit(&self, database: &Postgres) -> [i64; 2] {
        let sql = "SELECT (SELECT count(*) FROM orders), (SELECT sum(sold)::int8 FROM stock)";
        let counts = database.connect().await.query_one(sql, &[]).await.expect("the server reads");
        [counts.get(0), counts.get(1)]
    }
}
