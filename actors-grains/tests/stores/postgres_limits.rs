//! Both sides of the limits of the PostgreSQL store.

use std::{future::pending, pin::pin, sync::mpsc, time::Duration};

use actors_grains::{
    PostgresStore, Store, StoreError,
    store::{Record, Write},
};
use futures::{future::join_all, poll};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{Instant, advance, sleep},
};

use crate::{grain, postgres::Schema, put, refused};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Until the result is dropped, a paused clock does not run ahead while a server answers.
pub(crate) fn hold_clock() -> mpsc::Sender<()> {
    let (hold, released) = mpsc::channel();
    tokio::task::spawn_blocking(move || released.recv_timeout(ms(60_000)));
    hold
}

#[tokio::test(start_paused = true)]
async fn connecting_is_given_10_seconds() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, began) = (format!("postgres://u@{}/d", silent.local_addr().unwrap()), Instant::now());
    refused(PostgresStore::connect(&url).await, &["timed out"]);
    assert_eq!(began.elapsed(), ms(10_000));
}

/// Makes `calls` at once, which are held up until they have `connections`.
async fn crowd(schema: &Schema, store: &PostgresStore, calls: u8, connections: i64) {
    schema.run("BEGIN; LOCK actors_records").await;
    let reads = join_all((0..calls).map(async |key| store.read(&grain(key)).await.unwrap()));
    let unlock = async {
        while schema.sessions("wait_event_type = 'Lock'").await < connections {}
        schema.run("COMMIT").await;
    };
    tokio::join!(reads, unlock);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn calls_wait_for_one_of_8_connections_or_of_as_many_as_are_set() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    crowd(&schema, &store, 9, 8).await;
    assert_eq!(schema.sessions("true").await, 8);

    for size in [1, 9] {
        let schema = Schema::new().await;
        let store =
            PostgresStore::builder(&schema.url).max_connections(size).connect().await.unwrap();
        crowd(&schema, &store, 10, size as i64).await;
        assert_eq!(schema.sessions("true").await, size as i64);
    }
    let sized = |size| PostgresStore::builder(&schema.url).max_connections(size).connect();
    sized(1024).await.unwrap();
    refused(sized(0).await, &["max_connections is 0", "1 to 1024"]);
    refused(sized(1025).await, &["max_connections is 1025"]);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn all_connections_but_one_are_closed_once_idle_for_20_seconds() {
    let _held = hold_clock();
    let schema = Schema::new().await;
    let store = schema.store().await;
    let pids = async || -> Vec<i32> {
        let sql = "SELECT pid FROM pg_stat_activity WHERE application_name = $1 ORDER BY pid";
        schema.admin.query_scalar(sql, &[&schema.name]).await.unwrap()
    };
    crowd(&schema, &store, 3, 3).await;
    let first = pids().await;
    advance(ms(19_999)).await;
    crowd(&schema, &store, 3, 3).await;
    assert_eq!(pids().await, first);

    advance(ms(20_000)).await;
    while pids().await.len() > 1 {}
    store.read(&grain(1)).await.unwrap();
    assert!(matches!(pids().await[..], [pid] if first.contains(&pid)));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_connection_that_is_silent_for_2_seconds_is_replaced() {
    let _held = hold_clock();
    for (silence, connections) in [(1999, 1), (2001, 2)] {
        let schema = Schema::new().await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("127.0.0.1:{}", schema.port());
        let url = schema.url.replace(&server, &listener.local_addr().unwrap().to_string());
        let (count, accepted) = watch::channel(0);
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                count.send_modify(|count| *count += 1);
                let mut server = TcpStream::connect(&server).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        let (store, grain) = (PostgresStore::connect(&url).await.unwrap(), grain(1));
        // The relay runs on this thread, and cannot answer within the one turn that `advance` gives it.
        let mut read = store.read(&grain);
        assert!(poll!(&mut read).is_pending());
        advance(ms(silence)).await;
        read.await.unwrap();
        assert_eq!(*accepted.borrow(), connections);
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_whole_call_has_60_seconds() {
    let _held = hold_clock();
    for (time, is_over) in [(59_999, false), (60_001, true)] {
        let schema = Schema::new().await;
        let (store, grain) = (schema.store().await, grain(1));
        schema.run("BEGIN; LOCK actors_records").await;
        let mut read = store.read(&grain);
        while schema.sessions("wait_event_type = 'Lock'").await == 0 {
            assert!(poll!(&mut read).is_pending());
        }
        advance(ms(time)).await;
        assert_eq!(poll!(&mut read).is_ready(), is_over);
    }
}

#[tokio::test(start_paused = true)]
async fn a_password_callback_has_30_seconds() {
    let builder = PostgresStore::builder("host=127.0.0.1");
    let began = Instant::now();
    let outcome = builder.password(pending::<Result<_, StoreError>>).connect().await;
    refused(outcome, &["password callback gave no answer"]);
    assert_eq!(began.elapsed(), ms(30_000));
}

#[cfg_attr(not(actors_long), expect(dead_code, reason = "scripts/limits runs these"))]
mod long {
    use super::*;

    fn bulky(key: u8, bytes: usize) -> Write {
        Write::new(grain(key), None, Some(Record::new(1, 1, vec![7; bytes])))
    }

    #[cfg_attr(actors_long, tokio::test)]
    async fn the_server_cancels_a_statement_after_30_seconds() {
        let write_that_takes = async |seconds| {
            let schema = Schema::new().await;
            let store = schema.store().await;
            schema.at_insert(&format!("PERFORM pg_sleep({seconds})")).await;
            store.write(&[put(1, None, 1)]).await
        };
        let (shorter, longer) = tokio::join!(write_that_takes(29), write_that_takes(31));
        shorter.unwrap();
        refused(longer, &["statement timeout"]);
    }

    #[cfg_attr(actors_long, tokio::test)]
    async fn the_server_hangs_up_on_a_transaction_that_pauses_for_10_seconds() {
        let succeeds_after = async |pause| {
            let schema = Schema::new().await;
            let (store, grain) = (schema.store().await, grain(1));
            let mut read = pin!(store.read(&grain));
            assert!(poll!(&mut read).is_pending());
            sleep(ms(pause)).await;
            read.await.is_ok()
        };
        assert_eq!(tokio::join!(succeeds_after(9000), succeeds_after(11_000)), (true, false));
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
}
