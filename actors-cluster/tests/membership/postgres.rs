//! Membership against a real PostgreSQL server. Each test has a schema of its own.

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
async fn a_third_call_waits_for_one_of_two_connections() {
    let schema = Schema::new().await;
    let backend = schema.connect().await;
    schema.run("BEGIN; LOCK actors_clusters").await;
    let unlock = async {
        while schema.waiting_for_locks().await < 2 {}
        schema.run("COMMIT").await;
    };
    tokio::join!(try_join_all((0..3).map(|_| backend.read("shop"))), unlock).0.unwrap();
    let sessions = "SELECT FROM pg_stat_activity WHERE application_name = $1";
    assert_eq!(schema.admin.execute(sessions, &[&schema.name]).await.unwrap(), 2);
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
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1";
    assert_ne!(schema.admin.execute(end, &[&schema.name]).await.unwrap(), 0);
    while schema.admin.execute(end, &[&schema.name]).await.unwrap() > 0 {}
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
