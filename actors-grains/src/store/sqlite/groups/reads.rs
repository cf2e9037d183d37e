//! Reading inboxes, receipts and rows.

use std::collections::HashSet;

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::store::{
    GrainId,
    groups::{MessageRecord, Receipt, Row, RowRange},
    page::take_page,
};

pub(super) fn grain(row: &rusqlite::Row) -> Result<GrainId> {
    Ok(GrainId::new(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?))
}

pub(super) fn messages(
    connection: &Connection,
    grain: &GrainId,
    except: &HashSet<i64>,
    limit: usize,
) -> Result<Vec<MessageRecord>> {
    // After an `ANALYZE` that found one long inbox, SQLite would go through every message.
    let sql = "SELECT id, time, body FROM actors_messages INDEXED BY actors_messages_by_grain
               WHERE kind = ?1 AND key = ?2 ORDER BY id";
    let mut statement = connection.prepare_cached(sql)?;
    let messages = statement.query_map((grain.kind(), grain.key()), |row| {
        let id = row.get(0)?;
        let message = || Ok(MessageRecord::new(id, row.get(1)?, row.get_ref(2)?.as_blob()?));
        (!except.contains(&id)).then(message).transpose()
    })?;
    take_page(messages.filter_map(Result::transpose), limit, |message| message.body.len())
}

/// One search for each inbox, so that a long one costs no more than a short one.
pub(super) fn inboxes(
    connection: &Connection,
    mut after: GrainId,
    limit: usize,
) -> Result<Vec<(GrainId, i64)>> {
    // With `(kind, key) > (?1, ?2)`, SQLite would step through every message of that grain.
    let mut same_kind = connection.prepare_cached(
        "SELECT kind, key, time FROM actors_messages WHERE kind = ?1 AND key > ?2 ORDER BY key, id",
    )?;
    let mut next_kind = connection.prepare_cached(
        "SELECT kind, key, time FROM actors_messages WHERE kind > ?1 ORDER BY kind, key, id",
    )?;
    let inbox = |row: &rusqlite::Row| Ok((grain(row)?, row.get(2)?));
    let mut inboxes = Vec::new();
    while inboxes.len() < limit {
        let next = match same_kind.query_row((after.kind(), after.key()), inbox).optional()? {
            None => next_kind.query_row([after.kind()], inbox).optional()?,
            next => next,
        };
        let Some((grain, time)) = next else { break };
        after = grain.clone();
        inboxes.push((grain, time));
    }
    Ok(inboxes)
}

pub(super) fn receipt(
    connection: &Connection,
    grain: &GrainId,
    key: &[u8],
) -> Result<Option<Receipt>> {
    let sql =
        "SELECT expires, data FROM actors_receipts WHERE kind = ?1 AND key = ?2 AND call_key = ?3";
    let receipt = |row: &rusqlite::Row| Ok(Receipt::new(row.get(0)?, row.get_ref(1)?.as_blob()?));
    connection.prepare_cached(sql)?.query_row((grain.kind(), grain.key(), key), receipt).optional()
}

pub(super) fn receipt_keys(
    connection: &Connection,
    grain: &GrainId,
    limit: usize,
) -> Result<Vec<Vec<u8>>> {
    let sql = "SELECT call_key FROM actors_receipts WHERE kind = ?1 AND key = ?2";
    connection
        .prepare_cached(sql)?
        .query_map((grain.kind(), grain.key()), |row| row.get(0))?
        .take(limit)
        .collect()
}

pub(super) fn rows(connection: &Connection, range: &RowRange) -> Result<Vec<(Vec<u8>, Row)>> {
    macro_rules! select {
        ($order:literal) => {
            concat!(
                "SELECT sort_key, row_key, version, data FROM actors_rows
                 WHERE sort_key >= ?4 AND sort_key < ?5 AND generation = (
                     SELECT generation FROM actors_tables WHERE kind = ?1 AND key = ?2 AND name = ?3
                 ) ORDER BY sort_key ",
                $order
            )
        };
    }
    let RowRange { grain, table, start, end, is_reversed, limit } = range;
    let sql = if *is_reversed { select!("DESC") } else { select!("ASC") };
    let mut statement = connection.prepare_cached(sql)?;
    let rows =
        statement.query_map(params![grain.kind(), grain.key(), &**table, start, end], |row| {
            let (key, data) = (row.get_ref(1)?.as_blob()?, row.get_ref(3)?.as_blob()?);
            Ok((row.get(0)?, Row::new(key, row.get(2)?, data)))
        })?;
    take_page(rows, *limit, |(_, row)| row.data.len())
}
