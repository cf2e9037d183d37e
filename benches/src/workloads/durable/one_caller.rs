//! `write-one-sqlite`: one caller awaits one durable write after another to one grain.
//!
//! `bare-sqlite` updates a row of the same columns and size through `rusqlite`, directly on the
//! measuring thread, in a transaction for each write. It has the store's journal mode and sync level.
//! Each has a file of its own in one folder, whose count must equal the writes made.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use actors_grains::{Silo, SqliteStore};
use rusqlite::Connection;

use super::{backend::connect_to_sqlite, rows::encode};
use crate::{
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{OpenRuntime, Threads},
    tally::{Tally, silo_on},
};

const BARE: &str = "bare-sqlite";
const KEY: u64 = 1;
/// Past SQLite's first checkpoint. Until then each commit lengthens the log, and is slower to flush.
const WARM_UP_WRITES: u64 = 1_100;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let (folder, runtime) = (run.scratch_folder()?, OpenRuntime::new(threads));
    let (mut grain, mut bare) = (None, None);
    let mut row = Row::new(run, "write-one-sqlite", threads);
    if row.wants(Ours::NAME) {
        let grain = grain.insert(Grain::start(&runtime, &folder.path().join("grain.db")));
        grain.time_writes(WARM_UP_WRITES);
        row.add_timed(Ours::NAME, 1, |_, writes| grain.time_writes(writes));
    }
    if row.wants(BARE) {
        let bare = bare.insert(Bare::create(&folder.path().join("bare.db"))?);
        bare.time_writes(WARM_UP_WRITES);
        row.add_timed(BARE, 1, |_, writes| bare.time_writes(writes));
    }
    row.measure()?;
    if let Some(grain) = grain {
        grain.check(&folder.path().join("grain.db"));
    }
    bare.map_or(Ok(()), Bare::check)
}

struct Grain<'a> {
    runtime: &'a OpenRuntime,
    silo: Silo,
    count: u64,
}

impl<'a> Grain<'a> {
    fn start(runtime: &'a OpenRuntime, file: &Path) -> Self {
        let file = file.to_owned();
        let silo = runtime.run(|_| async move {
            let store = SqliteStore::open(file).await.expect("the file opens");
            silo_on(store).start().await.expect("the silo starts")
        });
        Self { runtime, silo, count: 0 }
    }

    fn time_writes(&mut self, writes: u64) -> Duration {
        let (silo, counts) = (self.silo.clone(), self.count + 1..=self.count + writes);
        self.count += writes;
        self.runtime.run(|_| async move {
            let (tally, start) = (silo.grain::<Tally>(KEY), Instant::now());
            for count in counts {
                assert_eq!(tally.add_one().await.expect("the grain replies"), count);
            }
            start.elapsed()
        })
    }

    /// A new silo must find the count in the file.
    fn check(self, file: &Path) {
        let Self { runtime, silo, count } = self;
        runtime.run(|_| async move { silo.shutdown().await.expect("the silo shuts down") });
        let silo = Self::start(runtime, file).silo;
        runtime.run(|_| async move {
            let stored = silo.grain::<Tally>(KEY).count().await.expect("the grain replies");
            assert_eq!(stored, count, "writes were lost or repeated");
            silo.shutdown().await.expect("the silo shuts down");
        });
    }
}

struct Bare {
    connection: Connection,
    revision: i64,
    count: u64,
}

impl Bare {
    fn create(file: &Path) -> Result<Self> {
        let connection = connect_to_sqlite(file)?;
        connection.execute_batch(
            "CREATE TABLE records (
                 kind TEXT NOT NULL, key BLOB NOT NULL, revision INTEGER NOT NULL,
                 version INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (kind, key)
             )",
        )?;
        let insert = "INSERT INTO records VALUES ('tally', ?1, 0, 1, ?2)";
        connection.execute(insert, (encode(KEY), encode(0)))?;
        Ok(Self { connection, revision: 0, count: 0 })
    }

    fn time_writes(&mut self, writes: u64) -> Duration {
        let update = "UPDATE records SET revision = ?3, version = 1, data = ?4
                      WHERE kind = 'tally' AND key = ?1 AND revision = ?2";
        let mut update = self.connection.prepare_cached(update).expect("the statement is valid");
        let (key, start) = (encode(KEY), Instant::now());
        for _ in 0..writes {
            let revision = fastrand::i64(..);
            self.count += 1;
            let changed = update.execute((&key, self.revision, revision, encode(self.count)));
            assert_eq!(changed.expect("SQLite commits"), 1);
            self.revision = revision;
        }
        start.elapsed()
    }

    fn check(self) -> Result {
        let stored: Vec<u8> =
            self.connection.query_row("SELECT data FROM records", [], |it| it.get(0))?;
        assert_eq!(stored, encode(self.count), "writes were lost or repeated");
        Ok(())
    }
}
