//! The silo that the cluster's tests start, as a process of its own.

mod probe;

use std::{env, fs::File, io, net::SocketAddr, sync::Arc};

use actors_cluster::prelude::*;
use actors_examples::silo_process;

use crate::probe::Probe;

#[tokio::main(worker_threads = 2)]
async fn main() {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let setting = |name| env::var(name).expect(name);
    let (etcd, postgres) = (env::var("PROBE_ETCD").ok(), setting("PROBE_POSTGRES"));
    let journal = Arc::new(File::options().append(true).open(setting("PROBE_JOURNAL")).unwrap());
    let cluster = probe::cluster(&setting("PROBE_CLUSTER"), etcd.as_deref(), &postgres).await;
    let silo = Silo::builder()
        .store(PostgresStore::connect(&postgres).await.unwrap())
        .cluster(cluster.listen(setting("PROBE_LISTEN").parse::<SocketAddr>().unwrap()))
        .grain::<Probe>(move |count, _cx| Probe {
            count,
            activation: fastrand::u64(..),
            journal: Arc::clone(&journal),
        });
    silo_process::serve(silo.start().await.unwrap()).await.unwrap();
}
