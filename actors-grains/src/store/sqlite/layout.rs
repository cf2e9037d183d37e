//! The tables, and telling a database that has them from any other.

use actors_core::__private::host::BoxError;
use rusqlite::Connection;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Grns");
const LAYOUT: i32 = 1;

// With row ids, because SQLite reads a whole row, however large, to compare its key without them.
const TABLES: &str = "
CREATE TABLE IF NOT EXISTS actors_records (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    revision INTEGER NOT NULL,
    version INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE TABLE IF NOT EXISTS actors_reminders (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    name BLOB NOT NULL,
    partition INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    due INTEGER NOT NULL,
    wake INTEGER NOT NULL,
    period INTEGER,
    PRIMARY KEY (kind, key, name)
);
CREATE INDEX IF NOT EXISTS actors_reminders_by_wake ON actors_reminders (kind, wake);
";

#[derive(PartialEq)]
pub(super) enum Found {
    Nothing,
    /// The tables without the two numbers in the header, which the shell's `.dump` leaves out.
    Unmarked,
    Marked,
}

/// Anything but the tables or an empty database is an error.
pub(super) fn check(connection: &Connection) -> Result<Found, BoxError> {
    let found: (i32, i32, i64, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master),
             (SELECT count(*) FROM sqlite_master WHERE name IN ('actors_records', 'actors_reminders'))
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match found {
        (0, 0, 0, _) => Ok(Found::Nothing),
        (APPLICATION_ID, LAYOUT, ..) => Ok(Found::Marked),
        (APPLICATION_ID, layout, ..) if layout > LAYOUT => {
            Err(format!("its layout {layout} is newer than this release's, {LAYOUT}").into())
        }
        (0 | APPLICATION_ID, 0 | LAYOUT, _, 1..) => {
            check_columns(connection).map(|()| Found::Unmarked)
        }
        (id, ..) => Err(format!("it is another program's database (application_id {id})").into()),
    }
}

/// Makes what is missing. Run it in a transaction.
pub(super) fn complete(connection: &Connection) -> Result<(), BoxError> {
    if check(connection)? != Found::Marked {
        connection.execute_batch(TABLES)?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", LAYOUT)?;
    }
    Ok(())
}

fn check_columns(connection: &Connection) -> Result<(), BoxError> {
    let model = Connection::open_in_memory()?;
    model.execute_batch(TABLES)?;
    for table in ["actors_records", "actors_reminders"] {
        let problem = match columns(connection, table)? {
            found if found == columns(&model, table)? => continue,
            found if found.is_empty() => "is missing; restore the whole dump into a new file",
            _ => "has other columns than this release's; open it with the release that wrote it",
        };
        return Err(
            format!("it looks like a restored dump, but its table {table} {problem}").into()
        );
    }
    Ok(())
}

fn columns(
    connection: &Connection,
    table: &str,
) -> rusqlite::Result<Vec<(String, String, bool, u8)>> {
    let sql = r#"SELECT name, type, "notnull", pk FROM pragma_table_info(?) ORDER BY cid"#;
    connection.prepare(sql)?.query_map([table], |row| row.try_into())?.collect()
}
