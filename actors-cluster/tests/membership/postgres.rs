//! Membership against a real PostgreSQL server. Each test has a schema of its own.

use std::{
    fs,
    future::ready,
    io,
    sync::{Mutex, mpsc},
};

use actors_cluster::{
    Membership, PostgresMembership,
    membership::{Change, conformance},
};
use futures::future::try_join_all;
use tokio_postgres::{Client, NoTls};

use crate::shared::{beats, create, outlives_its_runtime, refused};

pub(crate) struct Schema {
    name: String,
    url: String,
    pub(crate) admin: Client,
}

impl Schema {
    pub(crate) async fn new() -> Self {
        let server =
            std::env::var("ACTORS_TEST_POSTGRES").expect("ACTORS_TEST_POSTGRES must be set");
        let (admin, connection) = tokio_postgres::connect(&server, NoTls).await.unwrap();
        tokio::spawn(connection);
        let name = format!("test_{:x}", fastrand::u64(..));
        let url = format!("{server}?application_name={name}&options=-csearch_path%3D{name}");
        let schema = Self { name: name.clone(), url, admin };
        schema.run(&format!("CREATE SCHEMA {name}; SET search_path = {name}")).await;
        schema
    }

    pub(crate) async fn connect(&self) -> PostgresMembership {
        PostgresMembership::connect(&self.url).await.unwrap()
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.admin.batch_execute(sql).await.unwrap();
    }

    /// Creates a role of the schema's name with the password "first", and gives its URL.
    async fn role(&self) -> String {
        let name = &self.name;
        self.run(&format!("CREATE ROLE {name} LOGIN PASSWORD 'first'")).await;
        self.run(&format!("GRANT USAGE ON SCHEMA {name} TO {name}")).await;
        format!("postgres://{name}:first@{}", self.url.split_once('@').unwrap().1)
    }

    async fn end_sessions(&self) {
        let end =
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1";
        assert_ne!(self.admin.execute(end, &[&self.name]).await.unwrap(), 0);
        while self.admin.execute(end, &[&self.name]).await.unwrap() > 0 {}
    }

    async fn waiting_for_locks(&self) -> i64 {
        self.run("SELECT pg_stat_clear_snapshot()").await;
        let sql = "SELECT count(*) FROM pg_stat_activity
                   WHERE application_name = $1 AND wait_event_type = 'Lock'";
        self.admin.query_one(sql, &[&self.name]).await.unwrap().get(0)
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn it_conforms() {
    conformance::check(&Schema::new().await.connect().await).await;
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn it_outlives_the_runtime_that_connected() {
    outlives_its_runtime(async { Schema::new().await.connect().await });
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_beat_and_an_eviction_that_began_on_one_snapshot_exclude_each_other() {
    for beat_first in [true, false] {
        let schema = Schema::new().await;
        let backend = schema.connect().await;
        create(&backend).await;
        beats(&backend, 1).await;
        schema.run("BEGIN; SELECT FROM actors_clusters FOR UPDATE").await;
        let mut calls = Vec::new();
        for is_beat in [beat_first, !beat_first] {
            let backend = backend.clone();
            calls.push(tokio::spawn(async move {
                let evict = Change::new(Some(1), 2, vec![], vec![(7, Some(1))]);
                let call = if is_beat {
                    backend.beat("shop", 1, 7, 2)
                } else {
                    backend.change("shop", &evict)
                };
                call.await.unwrap()
            }));
            while schema.waiting_for_locks().await < calls.len() as i64 {}
        }
        schema.run("COMMIT").await;
        assert_eq!(try_join_all(calls).await.unwrap(), [true, false]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_third_call_waits_for_one_of_two_connections_unless_there_are_more() {
    for size in [2, 3] {
        let schema = Schema::new().await;
        let builder = PostgresMembership::builder(&schema.url);
        let builder = if size == 2 { builder } else { builder.max_connections(size) };
        let backend = builder.connect().await.unwrap();
        schema.run("BEGIN; LOCK actors_clusters").await;
        let unlock = async {
            while schema.waiting_for_locks().await < size as i64 {}
            schema.run("COMMIT").await;
        };
        tokio::join!(try_join_all((0..3).map(|_| backend.read("shop"))), unlock).0.unwrap();
        let sessions = "SELECT FROM pg_stat_activity WHERE application_name = $1";
        assert_eq!(schema.admin.execute(sessions, &[&schema.name]).await.unwrap(), size as u64);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn first_connections_may_race_and_a_newer_layout_is_refused() {
    let schema = Schema::new().await;
    try_join_all((0..4).map(|_| PostgresMembership::connect(&schema.url))).await.unwrap();
    assert_eq!(schema.admin.query("TABLE actors_cluster_layout", &[]).await.unwrap().len(), 1);
    schema.run("UPDATE actors_cluster_layout SET version = 2").await;
    refused(PostgresMembership::connect(&schema.url).await, "layout 2 is newer");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn lost_connections_are_replaced() {
    let schema = Schema::new().await;
    let backend = schema.connect().await;
    create(&backend).await;
    schema.end_sessions().await;
    beats(&backend, 1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn passwords_stay_out_of_errors_and_debug() {
    let schema = Schema::new().await;
    let (start, server) = schema.url.split_once('@').unwrap();
    let (user, password) = start.rsplit_once(':').unwrap();
    assert!(!format!("{:?}", schema.connect().await).contains(password));
    let wrong = PostgresMembership::connect(&format!("{user}:secret@{server}")).await;
    refused(wrong, "authentication failed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn tables_in_a_later_schema_are_refused() {
    let (live, staging) = (Schema::new().await, Schema::new().await);
    live.connect().await;
    let outcome = PostgresMembership::connect(&format!("{},{}", staging.url, live.name)).await;
    let (first, later) = (&staging.name, &live.name);
    refused(outcome, &format!(r#""{first}", but the table actors_cluster_layout is in "{later}""#));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_published_sql_is_enough_for_a_role_that_may_not_create_tables() {
    let schema = Schema::new().await;
    let url = schema.role().await;
    refused(PostgresMembership::connect(&url).await, "docs/postgres.md");
    schema.run(include_str!("../../postgres.sql")).await;
    let manual = fs::read_to_string("../docs/postgres.md").unwrap();
    for grant in manual.lines().filter(|line| line.starts_with("GRANT") && line.contains("cluster"))
    {
        schema.run(&grant.replace("bank", &schema.name)).await;
    }
    conformance::check(&PostgresMembership::connect(&url).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_password_callback_that_blocks_stops_no_heartbeat() {
    let schema = Schema::new().await;
    let url = schema.role().await.replace("first", "secret");
    schema.run(&format!("ALTER SCHEMA {0} OWNER TO {0}", schema.name)).await;
    let (give, passwords) = mpsc::channel();
    let passwords = Mutex::new(passwords);
    let builder = PostgresMembership::builder(&url)
        .password(move || ready(passwords.lock().unwrap().recv().map_err(io::Error::other)));
    assert!(!format!("{builder:?}").contains("secret"));
    give.send("first".to_owned()).unwrap();
    let backend = builder.connect().await.unwrap();
    create(&backend).await;

    schema.end_sessions().await;
    beats(&backend, 1).await;

    // The call that began above is still blocked, and its answer is not lost.
    schema.run(&format!("ALTER ROLE {} PASSWORD 'second'", schema.name)).await;
    schema.end_sessions().await;
    give.send("second".to_owned()).unwrap();
    beats(&backend, 2).await;
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn behind_pgbouncer_it_conforms() {
    let schema = Schema::new().await;
    let pooler = crate::pgbouncer::PgBouncer::start(&schema.url, "default_pool_size = 1");
    conformance::check(&PostgresMembership::connect(&pooler.url).await.unwrap()).await;
}

/// Not part of the test above, whose dropped writes make the pooler replace its session.
#[cfg(unix)]
#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn behind_pgbouncer_it_leaves_nothing_set_and_commits_durably() {
    use crate::pgbouncer::{PgBouncer, session_state};

    let schema = Schema::new().await;
    let pooler = PgBouncer::start(&schema.url, "default_pool_size = 1");
    let other = pooler.client("postgres").await;
    other.batch_execute("SET synchronous_commit = off").await.unwrap();
    let before = session_state(&other).await;
    let backend = PostgresMembership::connect(&pooler.url).await.unwrap();
    create(&backend).await;
    assert!(backend.beat("shop", 1, 7, 0).await.unwrap());
    backend.read("shop").await.unwrap();
    assert_eq!(session_state(&other).await, before);

    let tell = "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE 'flushing is %, idling is %', current_setting('synchronous_commit'),
                current_setting('idle_in_transaction_session_timeout');
        END $$;
        CREATE CONSTRAINT TRIGGER tell AFTER UPDATE ON actors_clusters INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION tell()";
    schema.run(tell).await;
    refused(backend.beat("shop", 1, 7, 1).await, "flushing is on, idling is 2s");
}
