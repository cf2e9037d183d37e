//! Listing what is in the SQLite file, and erasing a grain's part.

use async_trait::async_trait;
use rusqlite::{Connection, Result, Row, ToSql};

use super::{
    SqliteStore,
    queries::{changes_a_row, reminder},
};
use crate::store::{
    GrainId, Record, StoreError,
    admin::{AdminStore, Cursor, Item, Section},
    groups::{MessageRecord, Receipt},
    page::take_page,
};

fn item(section: Section, row: &Row) -> Result<Item> {
    let grain = GrainId::new(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?);
    let data = || Ok::<_, rusqlite::Error>(row.get_ref(4)?.as_blob()?);
    Ok(match section {
        Section::Records => Item::Record(grain, Record::new(row.get(2)?, row.get(3)?, data()?)),
        Section::Reminders => Item::Reminder(reminder(row)?),
        Section::Messages => {
            Item::Message(grain, MessageRecord::new(row.get(2)?, row.get(3)?, data()?))
        }
        Section::Delayed => {
            Item::Delayed(grain, MessageRecord::new(row.get(2)?, row.get(3)?, data()?))
        }
        Section::Receipts => Item::Receipt(grain, row.get(2)?, Receipt::new(row.get(3)?, data()?)),
        Section::Tables => Item::Table(grain, row.get(2)?),
    })
}

fn list(
    connection: &Connection,
    section: Section,
    cursor: &Cursor,
    limit: usize,
) -> Result<Vec<Item>> {
    let Cursor { grain, name, receipt_key, time, id } = cursor;
    let (kind, key, name_bytes) = (grain.kind(), grain.key(), name.as_bytes());
    let (sql, values): (_, &[&dyn ToSql]) = match section {
        Section::Records => (
            "SELECT kind, key, revision, version, data FROM actors_records
             WHERE (kind, key) > (?, ?) ORDER BY kind, key",
            &[&kind, &key],
        ),
        Section::Reminders => (
            "SELECT kind, key, name, revision, due, wake, period FROM actors_reminders
             WHERE (kind, key, name) > (?, ?, ?) ORDER BY kind, key, name",
            &[&kind, &key, &name_bytes],
        ),
        // With one comparison of all three, SQLite would step through the inbox up to the id.
        Section::Messages => (
            "SELECT kind, key, id, time, body FROM actors_messages INDEXED BY actors_messages_by_grain
             WHERE kind = ?1 AND key = ?2 AND id > ?3
             UNION ALL SELECT kind, key, id, time, body FROM actors_messages WHERE kind = ?1 AND key > ?2
             UNION ALL SELECT kind, key, id, time, body FROM actors_messages WHERE kind > ?1
             ORDER BY kind, key, id",
            &[&kind, &key, id],
        ),
        Section::Delayed => (
            "SELECT kind, key, id, time, body FROM actors_delayed WHERE time = ?1 AND id > ?2
             UNION ALL SELECT kind, key, id, time, body FROM actors_delayed WHERE time > ?1
             ORDER BY time, id",
            &[time, id],
        ),
        Section::Receipts => (
            "SELECT kind, key, call_key, expires, data FROM actors_receipts
             WHERE (kind, key, call_key) > (?, ?, ?) ORDER BY kind, key, call_key",
            &[&kind, &key, receipt_key],
        ),
        Section::Tables => (
            "SELECT kind, key, name FROM actors_tables
             WHERE (kind, key, name) > (?, ?, ?) ORDER BY kind, key, name",
            &[&kind, &key, name],
        ),
    };
    let mut statement = connection.prepare_cached(sql)?;
    take_page(statement.query_map(values, |row| item(section, row))?, limit, Item::size)
}

#[async_trait]
impl AdminStore for SqliteStore {
    async fn list(
        &self,
        section: Section,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        let cursor = Cursor::after(after);
        self.query(move |connection| list(connection, section, &cursor, limit)).await
    }

    async fn erase(&self, grain: &GrainId) -> Result<(), StoreError> {
        let grain = grain.clone();
        self.transaction(move |connection| {
            for table in ["actors_delayed", "actors_messages", "actors_receipts"] {
                let sql = format!("DELETE FROM {table} WHERE kind = ?1 AND key = ?2");
                changes_a_row(connection, &sql, (grain.kind(), grain.key()))?;
            }
            Ok(())
        })
        .await
    }
}
