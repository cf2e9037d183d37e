//! Both sides of the limits of the SQLite store.

use std::{fs, time::Duration};

use actors_grains::{
    SqliteStore, Store,
    store::{Record, Write},
};
use futures::FutureExt;
use rusqlite::Connection;
use tokio::time::sleep;

use crate::{grain, put};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn bulky(key: u8, bytes: usize) -> Write {
    Write::new(grain(key), None, Some(Record::new(1, 1, vec![7; bytes])))
}

#[tokio::test]
async fn a_log_over_16_mib_is_emptied_unless_another_program_reads() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
    let mib_after = async |write| {
        store.write(&[write]).await.unwrap();
        fs::metadata(folder.path().join("a.db-wal")).unwrap().len() >> 20
    };
    let other = Connection::open(folder.path().join("a.db")).unwrap();
    other.execute_batch("BEGIN; SELECT count(*) FROM actors_records").unwrap();
    assert_eq!([mib_after(bulky(0, 16 << 20)).await, mib_after(bulky(1, 1)).await], [16, 16]);
    drop(other);
    assert_eq!(mib_after(bulky(2, 1)).await, 0);
}

#[cfg_attr(not(actors_long), expect(dead_code, reason = "scripts/limits runs these"))]
mod long {
    use super::*;

    #[cfg_attr(actors_long, tokio::test)]
    async fn sqlite_waits_5_seconds_for_another_programs_lock() {
        for (time, succeeds) in [(4000, true), (6000, false)] {
            let folder = tempfile::tempdir().unwrap();
            let store = SqliteStore::open(folder.path().join("a.db")).await.unwrap();
            let other = Connection::open(folder.path().join("a.db")).unwrap();
            other.execute_batch("BEGIN IMMEDIATE").unwrap();
            let (batch, unlock) = ([put(1, None, 1)], sleep(ms(time)).map(|()| drop(other)));
            assert_eq!(tokio::join!(store.write(&batch), unlock).0.is_ok(), succeeds);
        }
    }

    #[cfg_attr(actors_long, tokio::test)]
    async fn sqlite_waits_250_ms_for_another_store_to_let_go() {
        for (time, succeeds) in [(100, true), (1000, false)] {
            let folder = tempfile::tempdir().unwrap();
            let open = || SqliteStore::open(folder.path().join("a.db"));
            let other = open().await.unwrap();
            let let_go = sleep(ms(time)).map(|()| drop(other));
            assert_eq!(tokio::join!(open(), let_go).0.is_ok(), succeeds);
        }
    }
}
