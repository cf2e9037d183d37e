//! What time brings about: delayed messages come due, and what has expired or was cleared is removed.

use rusqlite::{Connection, OptionalExtension, Result};

use super::reads::grain;
use crate::store::{GrainId, sqlite::queries::changes_a_row};

fn row_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

pub(super) fn next_due(connection: &Connection) -> Result<Option<i64>> {
    connection
        .prepare_cached("SELECT min(time) FROM actors_delayed")?
        .query_row([], |row| row.get(0))
}

pub(super) fn move_due(
    connection: &Connection,
    now: i64,
    limit: usize,
) -> Result<(Vec<GrainId>, Option<i64>)> {
    let sql =
        "SELECT kind, key, id FROM actors_delayed WHERE time <= ?1 ORDER BY time, id LIMIT ?2";
    let due: Vec<(GrainId, i64)> = connection
        .prepare_cached(sql)?
        .query_map((now, row_limit(limit)), |row| Ok((grain(row)?, row.get(2)?)))?
        .collect::<Result<_>>()?;
    for (_, id) in &due {
        let sql = "INSERT INTO actors_messages (kind, key, time, body)
                   SELECT kind, key, time, body FROM actors_delayed WHERE id = ?1";
        changes_a_row(connection, sql, [id])?;
        changes_a_row(connection, "DELETE FROM actors_delayed WHERE id = ?1", [id])?;
    }
    Ok((due.into_iter().map(|(grain, _)| grain).collect(), next_due(connection)?))
}

pub(super) fn next_purge(connection: &Connection, now: i64) -> Result<Option<i64>> {
    let sql = "SELECT min(time) FROM (
                   SELECT min(expires) AS time FROM actors_receipts
                   UNION ALL SELECT min(expires) FROM actors_fences
                   UNION ALL SELECT ?1 WHERE EXISTS (SELECT 1 FROM actors_cleared)
               )";
    connection.prepare_cached(sql)?.query_row([now], |row| row.get(0))
}

/// Finds the rows that `select` picks, removes them and counts them. With one statement, SQLite would go
/// through all of a table that an old `ANALYZE` found tiny.
fn remove(connection: &Connection, table: &str, select: &str, values: [i64; 2]) -> Result<i64> {
    let ids: Vec<i64> = connection
        .prepare_cached(&format!("SELECT rowid FROM {table} {select}"))?
        .query_map(values, |row| row.get(0))?
        .collect::<Result<_>>()?;
    let mut delete = connection.prepare_cached(&format!("DELETE FROM {table} WHERE rowid = ?1"))?;
    ids.iter().try_for_each(|id| delete.execute([id]).map(drop))?;
    Ok(row_limit(ids.len()))
}

pub(super) fn purge(connection: &Connection, now: i64, limit: usize) -> Result<Option<i64>> {
    let mut left = row_limit(limit);
    for table in ["actors_receipts", "actors_fences"] {
        remove(connection, table, "WHERE expires <= ?1 ORDER BY expires LIMIT ?2", [now, left])?;
    }
    let mut cleared = connection.prepare_cached("SELECT generation FROM actors_cleared")?;
    while left > 0
        && let Some(generation) = cleared.query_row([], |row| row.get::<_, i64>(0)).optional()?
    {
        let rows = "WHERE generation = ?1 ORDER BY sort_key LIMIT ?2";
        left -= remove(connection, "actors_rows", rows, [generation, left])?;
        if left > 0 {
            let sql = "DELETE FROM actors_cleared WHERE generation = ?1";
            changes_a_row(connection, sql, [generation])?;
            left -= 1;
        }
    }
    next_purge(connection, now)
}
