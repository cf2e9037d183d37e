//! The PostgreSQL store against a real server. Each test has a schema of its own.

use std::{env, path::PathBuf, process::Command, sync::Arc};

use actors_grains::{
    PostgresStore, Store,
    store::{Record, ReminderChange, ReminderRecord, Write, conformance},
};
use futures::future::{join_all, try_join_all};
use tokio_postgres::{Client, Config, NoTls};

use crate::{grain, put, record, refused};

pub(crate) struct Schema {
    /// Also the `application_name` of connections made with `url`.
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) admin: Client,
}

impl Schema {
    pub(crate) async fn new() -> Self {
        let server = env::var("ACTORS_TEST_POSTGRES").expect("ACTORS_TEST_POSTGRES must be set");
        let (admin, connection) = tokio_postgres::connect(&server, NoTls).await.unwrap();
        tokio::spawn(connection);
        let name = format!("test_{:x}", fastrand::u64(..));
        admin
            .batch_execute(&format!("CREATE SCHEMA {name}; SET search_path = {name}"))
            .await
            .unwrap();
        let url = format!("{server}?application_name={name}&options=-csearch_path%3D{name}");
        Self { name, url, admin }
    }

    pub(crate) async fn store(&self) -> PostgresStore {
        PostgresStore::connect(&self.url).await.unwrap()
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.admin.batch_execute(sql).await.unwrap();
    }

    pub(crate) fn port(&self) -> u16 {
        self.url.parse::<Config>().unwrap().get_ports()[0]
    }

    /// Runs `body` before each insert of a record.
    pub(crate) async fn at_insert(&self, body: &str) {
        self.run(&format!(
            "CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$;
             CREATE TRIGGER hook BEFORE INSERT ON actors_records FOR EACH ROW EXECUTE FUNCTION hook()"
        ))
        .await;
    }

    /// Creates a role of the schema's name with the password "first", and gives its URL.
    pub(crate) async fn role(&self, attributes: &str) -> String {
        let name = &self.name;
        self.run(&format!("CREATE ROLE {name} LOGIN PASSWORD 'first' {attributes}")).await;
        format!("postgres://{name}:first@{}", self.url.split_once('@').unwrap().1)
    }

    /// As [`Self::role`], for a role that may create tables.
    pub(crate) async fn owner(&self, attributes: &str) -> String {
        let url = self.role(attributes).await;
        self.run(&format!("ALTER SCHEMA {0} OWNER TO {0}", self.name)).await;
        url
    }

    pub(crate) async fn end_sessions(&self) {
        while self.sessions("pg_terminate_backend(pid)").await > 0 {}
    }

    /// How many of this schema's connections meet `condition`.
    pub(crate) async fn sessions(&self, condition: &str) -> i64 {
        self.run("SELECT pg_stat_clear_snapshot()").await;
        let sql = format!(
            "SELECT count(*) FILTER (WHERE {condition})
             FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE application_name = $1"
        );
        self.admin.query_one(&sql, &[&self.name]).await.unwrap().get(0)
    }
}

/// Holds the server's socket, and its authority's `ca.crt` and `ca.key`.
pub(crate) fn server_folder() -> PathBuf {
    let authority =
        env::var("ACTORS_TEST_POSTGRES_CA").expect("ACTORS_TEST_POSTGRES_CA must be set");
    PathBuf::from(authority).parent().unwrap().into()
}

/// Runs a line of shell in a folder.
pub(crate) fn shell(folder: &tempfile::TempDir, line: &str) {
    let output = Command::new("sh").args(["-ec", line]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn it_conforms() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    conformance::check(&store).await;
    store.close().await.unwrap();
    refused(store.read(&grain(1)).await, &["closed"]);
    while schema.sessions("true").await > 0 {}
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn first_connections_may_race() {
    let schema = Schema::new().await;
    try_join_all((0..6).map(|_| PostgresStore::connect(&schema.url))).await.unwrap();
    for table in ["TABLE actors_layout", "TABLE actors_groups_layout"] {
        assert_eq!(schema.admin.query(table, &[]).await.unwrap().len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn foreign_or_newer_tables_are_refused() {
    let schema = Schema::new().await;
    schema.run("CREATE TABLE actors_records (x int)").await;
    refused(PostgresStore::connect(&schema.url).await, &["actors_records", "already exists"]);
    schema.run("DROP TABLE actors_records").await;
    schema.store().await;
    schema.run("UPDATE actors_layout SET version = 2").await;
    refused(PostgresStore::connect(&schema.url).await, &["layout 2 is newer"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn commits_are_flushed_and_a_failed_commit_is_reported() {
    let schema = Schema::new().await;
    let store = PostgresStore::connect(&format!("{}%20-csynchronous_commit%3Doff", schema.url))
        .await
        .unwrap();
    schema
        .run(
            "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN RAISE 'flushing is %', current_setting('synchronous_commit'); END $$;
         CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON actors_records INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION tell()",
        )
        .await;
    refused(store.write(&[put(1, None, 1)]).await, &["flushing is on"]);
    assert_eq!(store.read(&grain(1)).await.unwrap(), None);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_first_call_after_its_connections_are_terminated_succeeds() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    for round in 0..3 {
        let key = grain(0);
        try_join_all((0..8).map(|_| store.read(&key))).await.unwrap();
        assert!(schema.sessions("pg_terminate_backend(pid)").await > 1);
        while schema.sessions("true").await > 0 {}
        assert_eq!(store.write(&[put(round, None, 1)]).await.unwrap(), [true]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn dropped_calls_do_not_hold_up_later_ones() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    store.write(&[put(1, None, 1)]).await.unwrap();
    schema.run("BEGIN; SELECT FROM actors_records FOR UPDATE").await;
    let batch = [put(1, Some(1), 2)];
    tokio::select! {
        _ = join_all((0..8).map(|_| store.write(&batch))) => panic!("the row is locked"),
        () = async { while schema.sessions("wait_event_type = 'Lock'").await < 8 {} } => {}
    }
    assert_eq!(store.write(&[put(2, None, 5)]).await.unwrap(), [true]);
    assert_eq!(store.read(&grain(2)).await.unwrap(), record(5));
    assert_eq!(schema.sessions("wait_event_type = 'Lock'").await, 8);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_batch_too_large_for_one_statement_is_written() {
    let schema = Schema::new().await;
    let store = PostgresStore::connect(&format!("{}&sslmode=disable", schema.url)).await.unwrap();
    let data: Arc<[u8]> = vec![7; 16 << 20].into();
    let large =
        |key, expected| Write::new(grain(key), expected, Some(Record::new(1, 1, data.clone())));
    let batch: Vec<_> = (0..6).map(|key| large(key, (key % 5 != 0).then_some(9))).collect();
    assert_eq!(store.write(&batch).await.unwrap(), [true, false, false, false, false, true]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn overlapping_batches_of_every_kind_never_deadlock() {
    let schema = Schema::new().await;
    let store = &schema.store().await;
    join_all((0..8).map(|seed| async move {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..25 {
            let mut grains: Vec<_> = (0..60).map(grain).collect();
            random.shuffle(&mut grains);
            grains.truncate(30);
            let (mut writes, mut changes) = (Vec::new(), Vec::new());
            for grain in &grains {
                let (expected, keep) = (random.bool().then_some(1), random.bool());
                writes.push(Write::new(grain.clone(), expected, record(1).filter(|_| keep)));
                let change = match keep {
                    true => ReminderChange::put(ReminderRecord::new(grain.clone(), "r", 1, 1)),
                    false => ReminderChange::remove(grain.clone(), "r"),
                };
                changes.push(expected.into_iter().fold(change, ReminderChange::if_revision));
            }
            store.write(&writes).await.unwrap();
            store.claim(&grains, 1).await.unwrap();
            store.change_reminders(&changes).await.unwrap();
        }
    }))
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_table_that_was_tiny_is_not_scanned_once_it_has_grown() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    store.write(&[put(0, None, 1)]).await.unwrap();
    schema
        .run("ALTER TABLE actors_records SET (autovacuum_enabled = off); ANALYZE actors_records")
        .await;
    let batch: Vec<_> = (0..50).map(|key| put(key, Some(1), 1)).collect();
    for _ in 0..10 {
        store.write(&batch).await.unwrap();
    }
    schema.run("INSERT INTO actors_records SELECT 'account', int4send(n), 1, 1, '' FROM generate_series(1, 20000) n").await;
    store.write(&batch).await.unwrap();

    // A session reports its counts when it ends.
    store.close().await.unwrap();
    let sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables
               WHERE schemaname = $1 AND relname = 'actors_records' AND n_tup_upd = 11";
    let rows_read: i64 = loop {
        if let Some(row) = schema.admin.query_opt(sql, &[&schema.name]).await.unwrap() {
            break row.get(0);
        }
    };
    assert!(rows_read < 1000, "{rows_read}");
}
