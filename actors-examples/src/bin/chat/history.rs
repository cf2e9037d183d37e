//! Every room's lines, written to SQLite in batches.
//!
//! A line is accepted once it is in the batch. A stop writes the last batch, and a crash loses it.

use std::{path::Path, time::Duration};

use actors_core::prelude::*;
use rusqlite::{Connection, Result};

use crate::event::Line;

const LAYOUT: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS lines (
        id INTEGER PRIMARY KEY,
        room TEXT NOT NULL,
        sender TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS lines_by_room ON lines (room, id)";
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// A batch grows this large only while the file cannot be written.
const LARGEST_BATCH: usize = 10_000;
const RECENT_LINES: u16 = 50;

/// It has a thread of its own, so its handlers may block.
#[derive(Actor)]
pub(crate) struct History {
    database: Connection,
    batch: Vec<(String, Line)>,
}

impl History {
    pub(crate) fn open(file: &Path) -> Result<Self> {
        let database = Connection::open(file)?;
        database.execute_batch(LAYOUT)?;
        // Every room waits for a flush, so one that finds the file locked leaves its batch to the next.
        database.busy_timeout(Duration::ZERO)?;
        Ok(Self { database, batch: Vec::new() })
    }
}

#[handlers]
impl History {
    #[on_start]
    fn start(&mut self, cx: &Context<Self>) {
        cx.every(FLUSH_INTERVAL, |me| me.flush());
    }

    pub(crate) fn append(&mut self, room: String, line: Line) -> Result<(), &'static str> {
        if self.batch.len() >= LARGEST_BATCH {
            return Err("the history cannot be written");
        }
        self.batch.push((room, line));
        Ok(())
    }

    /// The room's last lines, oldest first.
    pub(crate) fn recent(&self, room: String) -> Result<Vec<Line>> {
        let select = "SELECT sender, text FROM
            (SELECT * FROM lines WHERE room = ?1 ORDER BY id DESC LIMIT ?2) ORDER BY id";
        let line = |row: &rusqlite::Row<'_>| Ok(Line { from: row.get(0)?, text: row.get(1)? });
        let mut select = self.database.prepare_cached(select)?;
        let mut lines: Vec<_> =
            select.query_map((&room, RECENT_LINES), line)?.collect::<Result<_>>()?;
        lines.extend(self.batch.iter().filter(|(of, _)| *of == room).map(|(_, line)| line.clone()));
        Ok(lines.split_off(lines.len().saturating_sub(RECENT_LINES.into())))
    }

    /// If it fails, the batch is kept for the next try.
    fn flush(&mut self) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let insert = "INSERT INTO lines (room, sender, text) VALUES (?1, ?2, ?3)";
        let transaction = self.database.transaction()?;
        for (room, Line { from, text }) in &self.batch {
            transaction.prepare_cached(insert)?.execute((room, from, text))?;
        }
        transaction.commit()?;
        self.batch.clear();
        Ok(())
    }

    #[on_stop]
    fn finish(&mut self) -> Result<()> {
        self.database.busy_timeout(Duration::from_secs(10))?;
        self.flush()
    }
}
