//! The statements behind each method of the store.

use std::collections::BTreeSet;

use rusqlite::{Connection, Error, OptionalExtension, Params, Result, Row, params, types::Type};

use crate::store::{GrainId, Record, ReminderChange, ReminderRecord, Write, page::take_page};

pub(super) fn changes_a_row(
    connection: &Connection,
    sql: &str,
    values: impl Params,
) -> Result<bool> {
    Ok(connection.prepare_cached(sql)?.execute(values)? > 0)
}

fn record(row: &Row) -> Result<Record> {
    Ok(Record::new(row.get(0)?, row.get(1)?, row.get_ref(2)?.as_blob()?))
}

pub(super) fn read(connection: &Connection, grain: &GrainId) -> Result<Option<Record>> {
    let sql = "SELECT revision, version, data FROM actors_records WHERE kind = ?1 AND key = ?2";
    connection.prepare_cached(sql)?.query_row((grain.kind(), grain.key()), record).optional()
}

pub(super) fn write(connection: &Connection, write: &Write) -> Result<bool> {
    let (kind, key) = (write.grain().kind(), write.grain().key());
    match (write.expected(), write.record()) {
        (None, None) => {
            let sql = "SELECT 1 FROM actors_records WHERE kind = ?1 AND key = ?2";
            Ok(!connection.prepare_cached(sql)?.exists((kind, key))?)
        }
        (None, Some(new)) => changes_a_row(
            connection,
            "INSERT INTO actors_records (kind, key, revision, version, data)
             VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
            (kind, key, new.revision(), new.version(), new.data()),
        ),
        (Some(expected), Some(new)) => changes_a_row(
            connection,
            "UPDATE actors_records SET revision = ?4, version = ?5, data = ?6
             WHERE kind = ?1 AND key = ?2 AND revision = ?3",
            (kind, key, expected, new.revision(), new.version(), new.data()),
        ),
        (Some(expected), None) => changes_a_row(
            connection,
            "DELETE FROM actors_records WHERE kind = ?1 AND key = ?2 AND revision = ?3",
            (kind, key, expected),
        ),
    }
}

pub(super) fn keys(
    connection: &Connection,
    kind: &str,
    after: &[u8],
    limit: usize,
) -> Result<Vec<Vec<u8>>> {
    let sql = "SELECT key FROM actors_records WHERE kind = ?1 AND key > ?2 ORDER BY key";
    connection
        .prepare_cached(sql)?
        .query_map((kind, after), |row| row.get(0))?
        .take(limit)
        .collect()
}

pub(super) fn records(
    connection: &Connection,
    kind: &str,
    after: &[u8],
    limit: usize,
) -> Result<Vec<(Vec<u8>, Record)>> {
    let sql = "SELECT revision, version, data, key FROM actors_records
               WHERE kind = ?1 AND key > ?2 ORDER BY key";
    let mut statement = connection.prepare_cached(sql)?;
    let records = statement.query_map((kind, after), |row| Ok((row.get(3)?, record(row)?)))?;
    take_page(records, limit, |(_, record)| record.data().len())
}

macro_rules! select_reminders {
    ($rest:literal) => {
        concat!("SELECT kind, key, name, revision, due, wake, period, partition ", $rest)
    };
}

pub(super) fn reminder(row: &Row) -> Result<ReminderRecord> {
    let grain = GrainId::new(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?);
    let name = String::from_utf8(row.get(2)?)
        .map_err(|error| Error::FromSqlConversionFailure(2, Type::Blob, error.into()))?;
    let reminder = ReminderRecord::new(grain, name, row.get(3)?, row.get(4)?);
    Ok(reminder.with_wake(row.get(5)?).with_period(row.get(6)?))
}

pub(super) fn reminders(
    connection: &Connection,
    grain: &GrainId,
    name: Option<&str>,
) -> Result<Vec<ReminderRecord>> {
    let (kind, key) = (grain.kind(), grain.key());
    let Some(name) = name else {
        let sql =
            select_reminders!("FROM actors_reminders WHERE kind = ? AND key = ? ORDER BY name");
        return connection.prepare_cached(sql)?.query_map((kind, key), reminder)?.collect();
    };
    let sql = select_reminders!("FROM actors_reminders WHERE kind = ? AND key = ? AND name = ?");
    connection.prepare_cached(sql)?.query_map((kind, key, name.as_bytes()), reminder)?.collect()
}

pub(super) fn next_reminders(
    connection: &Connection,
    kinds: &BTreeSet<String>,
    partitions: &BTreeSet<u16>,
    limit: usize,
) -> Result<Vec<ReminderRecord>> {
    let sql = select_reminders!("FROM actors_reminders WHERE kind = ? ORDER BY wake");
    let mut statement = connection.prepare_cached(sql)?;
    let wanted = |row: &Row| partitions.contains(&row.get(7)?).then(|| reminder(row)).transpose();
    let mut earliest = Vec::new();
    for kind in kinds {
        for found in statement.query_map([kind], wanted)?.filter_map(Result::transpose).take(limit)
        {
            earliest.push(found?);
        }
        earliest.sort_by_key(ReminderRecord::wake);
        earliest.truncate(limit);
    }
    Ok(earliest)
}

pub(super) fn change_reminder(connection: &Connection, change: &ReminderChange) -> Result<bool> {
    let grain = change.grain();
    let (kind, key, name) = (grain.kind(), grain.key(), change.name().as_bytes());
    let Some(new) = change.record() else {
        let sql = "DELETE FROM actors_reminders
                   WHERE kind = ?1 AND key = ?2 AND name = ?3 AND (?4 IS NULL OR revision = ?4)";
        return changes_a_row(connection, sql, (kind, key, name, change.expected()));
    };
    let (revision, due, wake, period) = (new.revision(), new.due(), new.wake(), new.period());
    match change.expected() {
        Some(expected) => changes_a_row(
            connection,
            "UPDATE actors_reminders SET revision = ?5, due = ?6, wake = ?7, period = ?8
             WHERE kind = ?1 AND key = ?2 AND name = ?3 AND revision = ?4",
            params![kind, key, name, expected, revision, due, wake, period],
        ),
        None => changes_a_row(
            connection,
            "REPLACE INTO actors_reminders (kind, key, name, partition, revision, due, wake, period)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            params![kind, key, name, grain.partition(), revision, due, wake, period],
        ),
    }
}
