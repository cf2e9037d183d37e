//! The tables for groups. They have a version of their own, so a release without them still opens the file.

use actors_core::__private::host::BoxError;
use rusqlite::Connection;

const LAYOUT: i32 = 1;

// A message's id is never used again, or a late commit could consume another message in its place. Nor is
// a generation, whose rows outlast their table.
const TABLES: &str = "
CREATE TABLE actors_groups_layout (version INTEGER NOT NULL);
INSERT INTO actors_groups_layout VALUES (1);
CREATE TABLE actors_fences (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    revision INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX actors_fences_by_expiry ON actors_fences (expires);
CREATE TABLE actors_messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    time INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX actors_messages_by_grain ON actors_messages (kind, key);
CREATE TABLE actors_delayed (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    time INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX actors_delayed_by_time ON actors_delayed (time);
CREATE TABLE actors_receipts (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    call_key BLOB NOT NULL,
    expires INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (kind, key, call_key)
);
CREATE INDEX actors_receipts_by_expiry ON actors_receipts (expires);
CREATE TABLE actors_tables (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    name TEXT NOT NULL,
    generation INTEGER PRIMARY KEY AUTOINCREMENT,
    UNIQUE (kind, key, name)
);
CREATE TABLE actors_cleared (generation INTEGER PRIMARY KEY);
CREATE TABLE actors_rows (
    generation INTEGER NOT NULL,
    sort_key BLOB NOT NULL,
    row_key BLOB NOT NULL,
    version INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (generation, sort_key)
);
";

/// Whether the database has the tables. Those of another version are an error.
pub(in crate::store::sqlite) fn check(connection: &Connection) -> Result<bool, BoxError> {
    let sql = "SELECT 1 FROM sqlite_master WHERE name = 'actors_groups_layout'";
    if !connection.prepare(sql)?.exists([])? {
        return Ok(false);
    }
    let sql = "SELECT max(version) FROM actors_groups_layout";
    match connection.query_row(sql, [], |row| row.get(0))? {
        Some(LAYOUT) => Ok(true),
        Some(layout) if layout > LAYOUT => {
            Err(format!("its groups layout {layout} is newer than this release's, {LAYOUT}").into())
        }
        _ => Err("the table actors_groups_layout holds no valid version".into()),
    }
}

/// Creates the tables if they are missing. Run it in a transaction.
pub(in crate::store::sqlite) fn complete(connection: &Connection) -> Result<(), BoxError> {
    if !check(connection)? {
        connection.execute_batch(TABLES)?;
    }
    Ok(())
}
