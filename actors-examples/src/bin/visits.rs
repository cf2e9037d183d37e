//! Counts visits to pages: alone on SQLite, or as one silo of a cluster on PostgreSQL.

use std::{env, error::Error, net::SocketAddr, time::Duration};

use actors_cluster::prelude::*;
use axum::extract::{Path, State};
use axum::{Router, http::StatusCode, routing::get, routing::post};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Actor, Grain)]
#[grain(name = "page")]
struct Page {
    #[state]
    visits: Stored<u64>,
}

#[handlers]
impl Page {
    fn visit(&mut self) -> u64 {
        *self.visits += 1;
        *self.visits
    }
}

fn setting(name: &str) -> Result<String, String> {
    env::var(name).map_err(|_| format!("set the variable {name}"))
}

async fn start() -> Result<Silo, Box<dyn Error>> {
    let silo = Silo::builder().grain::<Page>(|visits, _cx| Page { visits });
    let (silo, database) = (silo.shutdown_timeout(Duration::from_secs(20)), setting("DATABASE")?);
    let Ok(name) = setting("CLUSTER") else {
        return Ok(silo.store(SqliteStore::open(database).await?).start().await?);
    };
    let folder = setting("TLS_FOLDER")?;
    let [ca, crt, key] = ["ca.crt", "tls.crt", "tls.key"].map(|file| format!("{folder}/{file}"));
    let address = SocketAddr::new(setting("SILO_IP")?.parse()?, setting("SILO_PORT")?.parse()?);
    let cluster = Cluster::new(name, PostgresMembership::connect(&database).await?)
        .listen(address)
        .tls(Identity::from_files(ca, crt, key)?.server_name("visits"));
    Ok(silo.store(PostgresStore::connect(&database).await?).cluster(cluster).start().await?)
}

async fn visit(State(silo): State<Silo>, Path(page): Path<String>) -> (StatusCode, String) {
    match silo.grain::<Page>(page).visit().timeout(Duration::from_secs(15)).await {
        Ok(visits) => (StatusCode::OK, visits.to_string()),
        Err(error) => (error.http_status().try_into().unwrap(), error.kind().to_string()),
    }
}

async fn ready(State(silo): State<Silo>) -> (StatusCode, String) {
    match ClusterStatus::of(&silo).as_ref().and_then(ClusterStatus::not_ready_reason) {
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason.to_owned()),
        None => (StatusCode::OK, "ready".to_owned()),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = tokio::net::TcpListener::bind(setting("HTTP_ADDRESS")?).await?;
    let silo = start().await?;
    println!("listening: http://{}", listener.local_addr()?);
    let app = Router::new()
        .route("/visits/{page}", post(visit))
        .route("/ready", get(ready))
        .route("/live", get("live"))
        .with_state(silo.clone());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, app).with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());
    terminate.recv().await;
    drop(stop);
    _ = tokio::time::timeout(Duration::from_secs(15), server).await;
    Ok(silo.shutdown().await?)
}
