//! Which schema's tables are used, and roles that may not create them.

use std::fs;

use actors_grains::{
    PostgresStore, Store,
    store::{Write, conformance},
};

use crate::{grain, postgres::Schema, put, record, refused};

async fn connect(schema: &Schema, path: &str) -> Result<PostgresStore, actors_grains::StoreError> {
    let path = path.replace(' ', r"\ ");
    PostgresStore::connect(&format!("{}%20-csearch_path%3D{path}", schema.url)).await
}

async fn live() -> Schema {
    let live = Schema::new().await;
    live.store().await.write(&[put(1, None, 1)]).await.unwrap();
    live
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn tables_in_a_later_schema_are_neither_used_nor_hidden() {
    let (live, staging) = (live().await, Schema::new().await);
    let both = format!("{},{}", staging.name, live.name);
    refused(connect(&live, &both).await, &[&staging.name, &live.name, "search_path"]);
    staging.run("CREATE TABLE actors_layout (); DROP TABLE actors_layout").await;

    staging.store().await;
    let store = connect(&live, &both).await.unwrap();
    assert_eq!(store.read(&grain(1)).await.unwrap(), None);
    staging.run(&format!("DROP SCHEMA {} CASCADE", staging.name)).await;
    refused(store.read(&grain(1)).await, &["does not exist"]);
    refused(connect(&live, &both).await, &[&staging.name, "does not exist", &live.name]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_path_is_read_as_the_server_reads_it() {
    let live = live().await;
    let name = &live.name;
    for path in [
        format!(r#""$user", {name}"#),
        format!("pg_catalog,pg_temp , {},missing", name.to_uppercase()),
        format!(r#""","{name}",public"#),
    ] {
        let store = connect(&live, &path).await.unwrap();
        assert_eq!(store.read(&grain(1)).await.unwrap(), record(1), "{path}");
    }
    let odd = format!(r#""{name}, it's ""Odd""""#);
    live.run(&format!("CREATE SCHEMA {odd}")).await;
    connect(&live, &odd).await.unwrap().write(&[put(1, None, 1)]).await.unwrap();
    assert_eq!(live.admin.execute(&format!("TABLE {odd}.actors_records"), &[]).await.unwrap(), 1);
    refused(connect(&live, r#""$user""#).await, &["search_path has no schema"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_default_path_means_public_until_the_user_has_a_schema() {
    let server = Schema::new().await;
    let name = &server.name;
    server.run(&format!("CREATE DATABASE {name}")).await;
    let url = server.url.replace("/postgres?", &format!("/{name}?"));
    let url = url.split_once("&options").unwrap().0;
    let running = PostgresStore::connect(url).await.unwrap();
    running.write(&[put(1, None, 1)]).await.unwrap();
    let again = PostgresStore::connect(url).await.unwrap();
    assert_eq!(again.read(&grain(1)).await.unwrap(), record(1));

    let (admin, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    admin.batch_execute("CREATE SCHEMA actors").await.unwrap();
    refused(PostgresStore::connect(url).await, &[r#"schema "actors""#, r#"in "public""#]);
    admin.batch_execute(include_str!("../../postgres.sql")).await.unwrap();
    assert_eq!(running.read(&grain(1)).await.unwrap(), record(1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_published_sql_is_enough_for_a_role_that_may_not_create_tables() {
    let schema = Schema::new().await;
    let (name, url) = (&schema.name, schema.role("").await);
    refused(PostgresStore::connect(&url).await, &[name, "USAGE"]);
    schema.run(&format!("GRANT USAGE ON SCHEMA {name} TO {name}")).await;
    refused(PostgresStore::connect(&url).await, &["permission denied", "docs/postgres.md"]);
    schema.run(include_str!("../../postgres.sql")).await;
    refused(PostgresStore::connect(&url).await, &["actors_layout", "docs/postgres.md"]);

    let manual = fs::read_to_string("../docs/postgres.md").unwrap().replace("bank", name);
    let grants = manual.lines().filter(|it| it.starts_with("GRANT") && !it.contains("cluster"));
    let grants = Vec::from_iter(grants);
    let first = grants.iter().position(|grant| grant.contains("actors_groups_layout")).unwrap();
    let (for_records, for_groups) = grants.split_at(first);
    schema.run(&for_records.concat()).await;
    for step in [include_str!("../../postgres-groups.sql")].iter().chain(for_groups) {
        let store = PostgresStore::connect(&url).await.unwrap();
        assert!(store.groups().is_none(), "before {step}");
        assert_eq!(store.write(&[Write::new(grain(1), None, None)]).await.unwrap(), [true]);
        // A copy must not take tables that it may not read for empty ones.
        let copy = actors_grains::store::copy(&store, &actors_grains::MemoryStore::new()).await;
        assert_eq!(copy.is_err(), step.starts_with("GRANT"), "before {step}");
        schema.run(step).await;
    }
    let store = PostgresStore::connect(&url).await.unwrap();
    assert!(store.groups().is_some());
    conformance::check(&store).await;
}
