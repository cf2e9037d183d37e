//! The store behind PgBouncer in transaction mode.

use std::{pin::pin, time::Duration};

use actors_grains::{PostgresStore, Store, store::conformance};
use futures::{future::try_join_all, poll};
use tokio::time::advance;
use tokio_postgres::SimpleQueryMessage;

use crate::{
    grain,
    groups::one_of_each,
    pgbouncer::{PgBouncer, session_state},
    postgres::Schema,
    postgres_limits::hold_clock,
    put, record, refused,
};

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn it_conforms_while_its_sessions_keep_changing() {
    let schema = Schema::new().await;
    let pooler = PgBouncer::start(&schema.url, "default_pool_size = 3");
    let stores = try_join_all((0..4).map(|_| PostgresStore::connect(&pooler.url))).await.unwrap();
    conformance::check(&stores[0]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn nothing_of_ours_reaches_the_next_client() {
    let schema = Schema::new().await;
    schema.owner("").await;
    let pooler = PgBouncer::start(&schema.url, "default_pool_size = 1");
    let other = pooler.client("postgres").await;
    other.batch_execute("SET synchronous_commit = off").await.unwrap();
    let before = session_state(&other).await;
    let url = format!("{}%20-crole%3D{}%20-clock_timeout%3D9s", pooler.url, schema.name);
    let store = PostgresStore::connect(&url).await.unwrap();
    store.write(&[put(1, None, 1)]).await.unwrap();
    store.claim(&[grain(1)], 2).await.unwrap();
    assert_eq!(store.groups().unwrap().commit(&[one_of_each(2)]).await.unwrap(), [true]);
    assert_eq!(session_state(&other).await, before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn what_another_client_sets_weakens_no_commit() {
    let schema = Schema::new().await;
    let pooler = PgBouncer::start(&schema.url, "default_pool_size = 1");
    let store = PostgresStore::connect(&pooler.url).await.unwrap();
    let settings = "SET synchronous_commit = off; SET statement_timeout = 0;
        SET default_transaction_isolation = serializable; SET client_min_messages = error";
    pooler.client("postgres").await.batch_execute(settings).await.unwrap();
    schema
        .run(
            "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 RAISE '%, %, %, %', current_setting('synchronous_commit'),
                     current_setting('statement_timeout'), current_setting('transaction_isolation'),
                     current_setting('client_min_messages');
             END $$;
             CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON actors_records INITIALLY DEFERRED
                 FOR EACH ROW EXECUTE FUNCTION tell()",
        )
        .await;
    refused(store.write(&[put(1, None, 1)]).await, &["on, 30s, read committed, warning"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn the_schema_and_timeout_hold_though_the_pooler_drops_options() {
    let schema = Schema::new().await;
    schema.store().await.write(&[put(1, None, 1)]).await.unwrap();
    let pooler = PgBouncer::start(&schema.url, "ignore_startup_parameters = options");
    let store = PostgresStore::connect(&format!("{}%20-cgeqo%3Doff", pooler.url)).await.unwrap();
    assert_eq!(store.read(&grain(1)).await.unwrap(), record(1));

    let url = format!("{}%20-c%20statement_timeout%3D1s", pooler.url);
    let store = PostgresStore::connect(&url).await.unwrap();
    schema.at_insert("PERFORM pg_sleep(20)").await;
    refused(store.write(&[put(2, None, 1)]).await, &["statement timeout"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn calls_wait_while_the_pooler_takes_no_more_clients() {
    let schema = Schema::new().await;
    let pooler = PgBouncer::start(&schema.url, "max_client_conn = 1");
    let store = PostgresStore::connect(&pooler.url).await.unwrap();
    try_join_all((0..40).map(async |key| store.write(&[put(key, None, 1)]).await)).await.unwrap();
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn waiting_for_a_busy_pooler_is_no_failure_to_connect() {
    let _held = hold_clock();
    let schema = Schema::new().await;
    let pooler = PgBouncer::start(&schema.url, "default_pool_size = 1");
    let (other, console) = (pooler.client("postgres").await, pooler.client("pgbouncer").await);
    other.batch_execute("BEGIN").await.unwrap();
    let mut connecting = pin!(PostgresStore::connect(&pooler.url));
    let waits = |part: &_| matches!(part, SimpleQueryMessage::Row(it) if it.get("state") == Some("waiting"));
    while !console.simple_query("SHOW CLIENTS").await.unwrap().iter().any(waits) {
        assert!(poll!(&mut connecting).is_pending());
    }
    advance(Duration::from_secs(59)).await;
    assert!(poll!(&mut connecting).is_pending());
    other.batch_execute("COMMIT").await.unwrap();
    connecting.await.unwrap();
}
