//! Commits one group, inside the batch's transaction. Nothing is changed until every condition has held.

use rusqlite::{Connection, OptionalExtension, Params, Result};

use crate::store::{
    GrainId,
    groups::{Change, Expected, Group, NewMessage, RecordChange, TableChange},
    sqlite::queries::changes_a_row,
};

pub(super) fn group(connection: &Connection, group: &Group) -> Result<bool> {
    for (index, change) in group.changes.iter().enumerate() {
        // The first write checks its own revision, which saves most groups a read.
        let is_checked_by_write = index == 0 && matches!(change.expected, Expected::Record(_));
        let is_expected = is_checked_by_write || is_expected(connection, change)?;
        if !is_expected || !has_consumed_messages(connection, change)? {
            return Ok(false);
        }
        if would_replace_live_receipt(connection, change)? {
            return Ok(false);
        }
    }
    for change in &group.changes {
        if !write_record(connection, change)? {
            return Ok(false);
        }
        write_the_rest(connection, change)?;
    }
    for message in &group.sends {
        send(connection, message)?;
    }
    Ok(true)
}

fn number(connection: &Connection, sql: &str, values: impl Params) -> Result<Option<i64>> {
    connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()
}

fn is_expected(connection: &Connection, change: &Change) -> Result<bool> {
    let grain = (change.grain.kind(), change.grain.key());
    let sql = "SELECT revision FROM actors_records WHERE kind = ?1 AND key = ?2";
    let record = number(connection, sql, grain)?;
    let sql = "SELECT revision FROM actors_fences WHERE kind = ?1 AND key = ?2";
    Ok(match change.expected {
        Expected::Record(revision) => record == Some(revision),
        Expected::Fence(revision) => {
            record.is_none() && number(connection, sql, grain)? == Some(revision)
        }
        Expected::NoRecord => record.is_none(),
    })
}

fn has_consumed_messages(connection: &Connection, change: &Change) -> Result<bool> {
    let sql = "SELECT 1 FROM actors_messages WHERE id = ?1 AND kind = ?2 AND key = ?3";
    for id in &change.consumed {
        if number(connection, sql, (id, change.grain.kind(), change.grain.key()))?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn would_replace_live_receipt(connection: &Connection, change: &Change) -> Result<bool> {
    let Some(time) = change.receipts_expired_by else { return Ok(false) };
    let sql = "SELECT expires FROM actors_receipts WHERE kind = ?1 AND key = ?2 AND call_key = ?3";
    for key in change.receipts.keys() {
        if number(connection, sql, (change.grain.kind(), change.grain.key(), key))? > Some(time) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// False if the record does not have the expected revision.
fn write_record(connection: &Connection, change: &Change) -> Result<bool> {
    let (kind, key, revision) = (change.grain.kind(), change.grain.key(), change.revision);
    match (change.expected, &change.record) {
        (Expected::Record(expected), RecordChange::Keep) => changes_a_row(
            connection,
            "UPDATE actors_records SET revision = ?4 WHERE kind = ?1 AND key = ?2 AND revision = ?3",
            (kind, key, expected, revision),
        ),
        (Expected::Record(expected), RecordChange::Put(version, data)) => changes_a_row(
            connection,
            "UPDATE actors_records SET revision = ?4, version = ?5, data = ?6
             WHERE kind = ?1 AND key = ?2 AND revision = ?3",
            (kind, key, expected, revision, version, &**data),
        ),
        (Expected::Record(expected), RecordChange::Delete) => changes_a_row(
            connection,
            "DELETE FROM actors_records WHERE kind = ?1 AND key = ?2 AND revision = ?3",
            (kind, key, expected),
        ),
        (_, RecordChange::Put(version, data)) => changes_a_row(
            connection,
            "INSERT INTO actors_records (kind, key, revision, version, data)
             VALUES (?1, ?2, ?3, ?4, ?5)",
            (kind, key, revision, version, &**data),
        ),
        (_, RecordChange::Keep | RecordChange::Delete) => Ok(true),
    }
}

fn write_the_rest(connection: &Connection, change: &Change) -> Result<()> {
    let (kind, key) = (change.grain.kind(), change.grain.key());
    if !change.leaves_record() {
        let sql = "INSERT INTO actors_fences (kind, key, revision, expires) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (kind, key) DO UPDATE SET revision = ?3, expires = ?4";
        changes_a_row(connection, sql, (kind, key, change.revision, change.fence_expires))?;
    } else if matches!(change.expected, Expected::Fence(_)) {
        let sql = "DELETE FROM actors_fences WHERE kind = ?1 AND key = ?2";
        changes_a_row(connection, sql, (kind, key))?;
    }
    for id in &change.consumed {
        changes_a_row(connection, "DELETE FROM actors_messages WHERE id = ?1", [id])?;
    }
    for (call_key, receipt) in &change.receipts {
        let sql = "REPLACE INTO actors_receipts (kind, key, call_key, expires, data)
                   VALUES (?1, ?2, ?3, ?4, ?5)";
        changes_a_row(connection, sql, (kind, key, call_key, receipt.expires, &*receipt.data))?;
    }
    if change.clears_tables {
        let sql = "DELETE FROM actors_tables WHERE kind = ?1 AND key = ?2 RETURNING generation";
        clear(connection, sql, (kind, key))?;
    }
    let mut tables = change.tables.iter();
    tables.try_for_each(|(name, table)| write_table(connection, &change.grain, name, table))
}

/// Leaves the generations that `delete` returns to be purged.
fn clear(connection: &Connection, delete: &str, values: impl Params) -> Result<()> {
    let generations: Vec<i64> = connection
        .prepare_cached(delete)?
        .query_map(values, |row| row.get(0))?
        .collect::<Result<_>>()?;
    let sql = "INSERT INTO actors_cleared (generation) VALUES (?1)";
    generations.iter().try_for_each(|number| changes_a_row(connection, sql, [number]).map(drop))
}

fn write_table(
    connection: &Connection,
    grain: &GrainId,
    name: &str,
    table: &TableChange,
) -> Result<()> {
    let named = (grain.kind(), grain.key(), name);
    if table.is_cleared {
        let sql = "DELETE FROM actors_tables WHERE kind = ?1 AND key = ?2 AND name = ?3
                   RETURNING generation";
        clear(connection, sql, named)?;
    }
    let sql = "SELECT generation FROM actors_tables WHERE kind = ?1 AND key = ?2 AND name = ?3";
    let generation = match number(connection, sql, named)? {
        Some(generation) => generation,
        None if table.rows.values().all(Option::is_none) => return Ok(()),
        None => {
            let sql = "INSERT INTO actors_tables (kind, key, name) VALUES (?1, ?2, ?3)";
            connection.prepare_cached(sql)?.insert(named)?
        }
    };
    for (sort_key, row) in &table.rows {
        match row {
            Some(row) => changes_a_row(
                connection,
                "INSERT INTO actors_rows (generation, sort_key, row_key, version, data)
                 VALUES (?1, ?2, ?3, ?4, ?5)
                 ON CONFLICT (generation, sort_key) DO UPDATE SET row_key = ?3, version = ?4, data = ?5",
                (generation, sort_key, &*row.key, row.version, &*row.data),
            ),
            None => changes_a_row(
                connection,
                "DELETE FROM actors_rows WHERE generation = ?1 AND sort_key = ?2",
                (generation, sort_key),
            ),
        }?;
    }
    Ok(())
}

fn send(connection: &Connection, message: &NewMessage) -> Result<()> {
    let NewMessage { to, time, is_delayed, body } = message;
    let sql = if *is_delayed {
        "INSERT INTO actors_delayed (kind, key, time, body) VALUES (?1, ?2, ?3, ?4)"
    } else {
        "INSERT INTO actors_messages (kind, key, time, body) VALUES (?1, ?2, ?3, ?4)"
    };
    changes_a_row(connection, sql, (to.kind(), to.key(), time, &**body)).map(drop)
}
