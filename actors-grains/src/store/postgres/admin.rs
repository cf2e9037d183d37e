//! Listing what is in PostgreSQL, and erasing a grain's part.

use actors_core::__private::host::BoxError;
use async_trait::async_trait;
use tokio_postgres::Row;

use super::{PostgresStore, connect::Value, grain, reminder, row_limit};
use crate::store::{
    GrainId, PAGE_BYTES, Record, StoreError,
    admin::{AdminStore, Cursor, Item, Section},
    groups::{MessageRecord, Receipt},
};

/// The `$1` rows of a table above a cursor, up to the one that brings them to `$2` bytes.
macro_rules! page {
    ($columns:literal, $table:literal, $order:literal > $cursor:literal, $size:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM (SELECT *, sum(",
            $size,
            ") OVER (ORDER BY ",
            $order,
            " ROWS UNBOUNDED PRECEDING) AS bytes FROM {schema}.",
            $table,
            " WHERE (",
            $order,
            ") > (",
            $cursor,
            ") ORDER BY ",
            $order,
            " LIMIT $1) page WHERE bytes - ",
            $size,
            " < $2 ORDER BY ",
            $order
        )
    };
}

const RECORDS: &str = page!(
    "kind, key, revision, version, data",
    "actors_records",
    "kind, key" > "$3, $4",
    "octet_length(data)"
);
const REMINDERS: &str = page!(
    "kind, key, name, revision, due, wake, period",
    "actors_reminders",
    "kind, key, name" > "$3, $4, $5",
    "0"
);
const MESSAGES: &str = page!(
    "kind, key, id, time, body",
    "actors_messages",
    "kind, key, id" > "$3, $4, $5",
    "octet_length(body)"
);
const DELAYED: &str = page!(
    "kind, key, id, time, body",
    "actors_delayed",
    "time, id" > "$3, $4",
    "octet_length(body)"
);
const RECEIPTS: &str = page!(
    "kind, key, call_key, expires, data",
    "actors_receipts",
    "kind, key, call_key" > "$3, $4, $5",
    "octet_length(data)"
);
const TABLES: &str =
    page!("kind, key, name", "actors_tables", "kind, key, name" > "$3, $4, $5", "0");

/// The delayed messages go first, so that one which comes due meanwhile is found in the inbox.
const ERASE: [&str; 3] = [
    "DELETE FROM {schema}.actors_delayed WHERE kind = $1 AND key = $2",
    "DELETE FROM {schema}.actors_messages WHERE kind = $1 AND key = $2",
    "DELETE FROM {schema}.actors_receipts WHERE kind = $1 AND key = $2",
];

const FORBIDDEN: &str = "the role lacks a grant on the tables for messages, receipts and grains' tables; see docs/postgres.md";

type Reader = fn(&Row) -> Result<Item, BoxError>;

fn data(row: &Row) -> Result<&[u8], BoxError> {
    Ok(row.try_get(4)?)
}

fn record(row: &Row) -> Result<Item, BoxError> {
    let version = row.try_get::<_, i64>(3)?.try_into()?;
    Ok(Item::Record(grain(row)?, Record::new(row.try_get(2)?, version, data(row)?)))
}

fn message(row: &Row) -> Result<MessageRecord, BoxError> {
    Ok(MessageRecord::new(row.try_get(2)?, row.try_get(3)?, data(row)?))
}

fn receipt(row: &Row) -> Result<Item, BoxError> {
    Ok(Item::Receipt(grain(row)?, row.try_get(2)?, Receipt::new(row.try_get(3)?, data(row)?)))
}

#[async_trait]
impl AdminStore for PostgresStore {
    async fn list(
        &self,
        section: Section,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        let Cursor { grain: last, name, receipt_key, time, id } = &Cursor::after(after);
        let (kind, key, name, name_bytes, receipt_key) =
            (last.kind(), last.key(), &**name, name.as_bytes(), &**receipt_key);
        let (sql, cursor, read): (_, &[&dyn Value], Reader) = match section {
            Section::Records => (RECORDS, &[&kind, &key], record),
            Section::Reminders => {
                (REMINDERS, &[&kind, &key, &name_bytes], |row| Ok(Item::Reminder(reminder(row)?)))
            }
            _ if self.has_forbidden_groups => return Err(StoreError::new(FORBIDDEN)),
            _ if !self.has_groups => return Ok(Vec::new()),
            Section::Messages => {
                (MESSAGES, &[&kind, &key, id], |row| Ok(Item::Message(grain(row)?, message(row)?)))
            }
            Section::Delayed => {
                (DELAYED, &[time, id], |row| Ok(Item::Delayed(grain(row)?, message(row)?)))
            }
            Section::Receipts => (RECEIPTS, &[&kind, &key, &receipt_key], receipt),
            Section::Tables => {
                (TABLES, &[&kind, &key, &name], |row| Ok(Item::Table(grain(row)?, row.try_get(2)?)))
            }
        };
        let limits: [&dyn Value; 2] = [&row_limit(limit), &(PAGE_BYTES as i64)];
        self.query(sql, &[&limits, cursor].concat(), read).await
    }

    async fn erase(&self, grain: &GrainId) -> Result<(), StoreError> {
        // Each on its own, so that none holds locks while the next waits for a commit's.
        for sql in ERASE.into_iter().filter(|_| self.has_groups) {
            self.query(sql, &[&grain.kind(), &grain.key()], |_| Ok(())).await?;
        }
        Ok(())
    }
}
