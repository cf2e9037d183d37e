//! Runs a workload on the real stores, which are emptied for each seed.

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};

use crate::sim;

type Grains = fn(SiloBuilder) -> SiloBuilder;

pub(crate) fn on_sqlite(grains: Grains, workload: impl AsyncFnMut(Run)) {
    let folder = tempfile::tempdir().unwrap();
    let open = async || {
        let path = folder.path().join("store.db");
        if path.exists() {
            std::fs::remove_file(&path).unwrap();
        }
        SqliteStore::open(path).await.unwrap()
    };
    sim(grains).seeds(2).store(open).check(workload);
}

/// No other test may have the same `name`.
pub(crate) fn on_postgres(name: &str, grains: Grains, workload: impl AsyncFnMut(Run)) {
    let server = std::env::var("ACTORS_TEST_POSTGRES").expect("ACTORS_TEST_POSTGRES must be set");
    let schema = format!("simulated_{name}_{}", std::process::id());
    let open = async || {
        let (admin, connection) =
            tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        let empty = format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}");
        admin.batch_execute(&empty).await.unwrap();
        PostgresStore::connect(&format!("{server}?options=-csearch_path%3D{schema}")).await.unwrap()
    };
    sim(grains).seeds(2).store(open).check(workload);
}
