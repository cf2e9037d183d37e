//! Both sides of the limits of the SQLite and PostgreSQL stores.

use std::{fs, pin::pin, sync::mpsc, time::Duration};

use actors_grains::{
    __private::{BoxError, PostgresPool},
    PostgresStore, SqliteStore, Store,
    store::{Record, Write},
};
use futures::{FutureExt, future::join_all, poll};
use rusqlite::Connection;
use tokio::{
    net::TcpListener,
    time::{Instant, advance, sleep},
};

use crate::{grain, postgres::Schema, put, refused};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Until the result is dropped, a paused clock does not run ahead while a server answers.
fn hold_clock() -> mpsc::Sender<()> {
    let (hold, released) = mpsc::channel();
    tokio::task::spawn_blocking(move || released.recv_timeout(ms(60_000)));
    hold
}

fn bulky(key: u8, bytes: usize) -> Write {
    Write::new(grain(key), None, Some(Record::new(1, 1, vec![7; bytes])))
}

/// A pool of one connection.
async fn connect() -> (Schema, PostgresPool) {
    let schema = Schema::new().await;
    let pool = PostgresPool::new(&schema.url, 1, "").await.unwrap();
    (schema, pool)
}

async fn text(pool: &PostgresPool, sql: &str) -> Result<String, BoxError> {
    pool.run(async |client| Ok(client.query_one(sql, &[]).await?.get(0))).await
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

#[tokio::test(start_paused = true)]
async fn connecting_is_given_10_seconds() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, began) = (format!("postgres://u@{}/d", silent.local_addr().unwrap()), Instant::now());
    refused(PostgresStore::connect(&url).await, &["timed out"]);
    assert_eq!(began.elapsed(), ms(10_000));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_ninth_call_waits_for_one_of_8_connections() {
    let schema = Schema::new().await;
    let store = PostgresStore::connect(&schema.url).await.unwrap();
    schema.admin.batch_execute("BEGIN; LOCK actors_records").await.unwrap();
    let writes = join_all((0..9).map(async |key| store.write(&[put(key, None, 1)]).await.unwrap()));
    let unlock = async {
        while schema.sessions("wait_event_type = 'Lock'").await < 8 {}
        schema.admin.batch_execute("COMMIT").await.unwrap();
    };
    assert_eq!(tokio::join!(writes, unlock).0, [[true]; 9]);
    assert_eq!(schema.sessions("true").await, 8);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_connection_that_is_silent_for_2_seconds_is_replaced() {
    const SESSION: &str = "SELECT pg_backend_pid()::text";
    let _held = hold_clock();
    for (silence, is_kept) in [(1999, true), (2001, false)] {
        let (schema, pool) = connect().await;
        schema.admin.batch_execute("CREATE TABLE gate ()").await.unwrap();
        schema.admin.batch_execute("BEGIN; LOCK gate").await.unwrap();
        let first = text(&pool, SESSION).await.unwrap();
        // The connection goes back to the pool with a statement that waits for the lock.
        let jam = pool.run(async |it| Ok(it.batch_execute("TABLE gate").now_or_never().is_none()));
        assert!(jam.await.unwrap());
        let mut next = pin!(text(&pool, SESSION));
        assert!(poll!(&mut next).is_pending());
        advance(ms(silence)).await;
        assert!(poll!(&mut next).is_pending());
        schema.admin.batch_execute("COMMIT").await.unwrap();
        assert_eq!(next.await.unwrap() == first, is_kept);
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_whole_call_has_60_seconds_and_a_statement_30() {
    for (time, succeeds) in [(59_999, true), (60_001, false)] {
        let held = hold_clock();
        let (_schema, pool) = connect().await;
        assert_eq!(text(&pool, "SHOW statement_timeout").await.unwrap(), "30s");
        let call = pool.run(async |_| {
            drop(held);
            sleep(ms(time)).await;
            Ok(())
        });
        assert_eq!(call.await.is_ok(), succeeds);
    }
}

#[cfg_attr(not(actors_long), expect(dead_code, reason = "scripts/limits runs these"))]
mod long {
    use super::*;

    #[cfg_attr(actors_long, tokio::test)]
    async fn the_server_cancels_a_statement_after_30_seconds() {
        let run = async |seconds| {
            text(&connect().await.1, &format!("SELECT pg_sleep({seconds})::text")).await
        };
        let (shorter, longer) = tokio::join!(run(29), run(31));
        shorter.unwrap();
        assert!(longer.unwrap_err().to_string().contains("statement timeout"));
    }

    #[cfg_attr(actors_long, tokio::test)]
    async fn the_server_hangs_up_on_a_transaction_that_pauses_for_10_seconds() {
        let commits_after = async |pause| {
            let (_schema, pool) = connect().await;
            let transaction = pool.run(async |client| {
                client.batch_execute("BEGIN").await?;
                sleep(ms(pause)).await;
                Ok(client.batch_execute("COMMIT").await?)
            });
            transaction.await.is_ok()
        };
        assert_eq!(tokio::join!(commits_after(9000), commits_after(11_000)), (true, false));
    }

    #[cfg_attr(actors_long, tokio::test)]
    async fn one_statement_writes_64_mib() {
        for (last, transactions) in [(0, 1_i64), (1, 2)] {
            let schema = Schema::new().await;
            let store = PostgresStore::connect(&schema.url).await.unwrap();
            let sizes = [16 << 20; 4].into_iter().chain([last]);
            let writes: Vec<_> = (0..).zip(sizes).map(|(key, size)| bulky(key, size)).collect();
            assert_eq!(store.write(&writes).await.unwrap(), [true; 5]);
            let sql = "SELECT count(DISTINCT xmin::text) FROM actors_records";
            let row = schema.admin.query_one(sql, &[]).await.unwrap();
            assert_eq!(row.get::<_, i64>(0), transactions);
        }
    }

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
