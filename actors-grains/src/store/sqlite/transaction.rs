//! A write transaction whose statements are cached. Rusqlite's own compiles `BEGIN` and `COMMIT` each time.

use rusqlite::{Connection, Result};

/// Commits what `write` does, or rolls it back after an error or a panic.
pub(super) fn immediate<T>(
    connection: &Connection,
    write: impl FnOnce() -> Result<T>,
) -> Result<T> {
    execute(connection, "BEGIN IMMEDIATE")?;
    let _unless_committed = RollbackOnDrop(connection);
    let outcome = write()?;
    execute(connection, "COMMIT")?;
    Ok(outcome)
}

fn execute(connection: &Connection, sql: &str) -> Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

struct RollbackOnDrop<'a>(&'a Connection);

impl Drop for RollbackOnDrop<'_> {
    fn drop(&mut self) {
        // After some errors, SQLite has rolled back already.
        if !self.0.is_autocommit() {
            let _the_next_begin_then_fails = self.0.execute_batch("ROLLBACK");
        }
    }
}
