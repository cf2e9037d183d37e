//! What earlier releases left in a backend is read by this one, and a silo can join it.

#[path = "../samples/mod.rs"]
mod files;

use std::time::Duration;

use actors_cluster::{Membership, membership::Change, prelude::*};

const CLUSTER: &str = "eu/shöp 100%";
const TAG: i64 = -5;
const BEATS: [(u64, i64); 2] = [(2, i64::MIN), (u64::MAX, 41)];

async fn fill(backend: &dyn Membership) {
    let view = files::of_every_version("view").pop().unwrap();
    assert!(backend.change(CLUSTER, &Change::new(None, TAG, view, vec![])).await.unwrap());
    for (member, beat) in BEATS {
        assert!(backend.beat(CLUSTER, TAG, member, beat).await.unwrap());
    }
}

async fn read_and_join(backend: impl Membership, view: &[u8]) {
    let snapshot = backend.read(CLUSTER).await.unwrap();
    assert_eq!((snapshot.view(), snapshot.beats()), (Some((TAG, view)), &BEATS.into()));

    let [heartbeat, permit, eviction] = [100, 500_000, 600_000].map(Duration::from_millis);
    let cluster = Cluster::new(CLUSTER, backend).listen(([127, 0, 0, 1], 0)).plaintext();
    let cluster = cluster.timings(Timings::new(heartbeat, permit, eviction));
    let silo = Silo::builder().cluster(cluster).start().await.unwrap();
    let status = ClusterStatus::of(&silo).unwrap();
    let members = Vec::from_iter(status.members().iter().map(|member| member.id()));
    assert_eq!(members, [u64::MAX, 2, 3, 4, status.id().unwrap()]);
}

/// The samples of that name, each with the view that it holds.
fn with_views(name: &str) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
    files::of_every_version(name).into_iter().zip(files::of_every_version("view"))
}

#[cfg(feature = "postgres")]
mod postgres {
    use super::*;
    use crate::postgres::Schema;

    #[tokio::test]
    #[ignore = "needs PostgreSQL: run scripts/test"]
    async fn it_writes_the_latest_samples() {
        let schema = Schema::new().await;
        fill(&schema.connect().await).await;
        let tables = "SELECT (c, l)::text FROM actors_clusters c, actors_cluster_layout l";
        let row: String = schema.admin.query_one(tables, &[]).await.unwrap().get(0);
        files::pinned("membership-row.txt", row.as_bytes());
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL: run scripts/test"]
    async fn it_reads_the_samples_of_every_version() {
        for (dump, view) in with_views("membership.sql") {
            let schema = Schema::new().await;
            schema.run(str::from_utf8(&dump).unwrap()).await;
            read_and_join(schema.connect().await, &view).await;
        }
    }
}

/// A sample is a MessagePack map from the keys, less their prefix, to their values.
#[cfg(feature = "etcd")]
mod etcd {
    use std::collections::BTreeMap;

    use etcd_client::{Client, GetOptions};
    use serde_bytes::ByteBuf;

    use super::*;
    use crate::etcd::{new_prefix, shared_server, under};

    type Pairs = BTreeMap<String, ByteBuf>;

    #[tokio::test]
    #[ignore = "needs etcd: run scripts/test"]
    async fn it_writes_the_latest_samples() {
        let prefix = new_prefix();
        fill(&under(&prefix).await).await;
        let mut admin = Client::connect([shared_server()], None).await.unwrap();
        let found = admin.get(&*prefix, Some(GetOptions::new().with_prefix())).await.unwrap();
        let pairs = Pairs::from_iter(found.kvs().iter().map(|pair| {
            (pair.key_str().unwrap()[prefix.len()..].to_owned(), ByteBuf::from(pair.value()))
        }));
        files::pinned("etcd", &rmp_serde::to_vec(&pairs).unwrap());
    }

    #[tokio::test]
    #[ignore = "needs etcd: run scripts/test"]
    async fn it_reads_the_samples_of_every_version() {
        let mut admin = Client::connect([shared_server()], None).await.unwrap();
        for (pairs, view) in with_views("etcd") {
            let prefix = new_prefix();
            for (key, value) in rmp_serde::from_slice::<Pairs>(&pairs).unwrap() {
                admin.put(format!("{prefix}{key}"), value.into_vec(), None).await.unwrap();
            }
            read_and_join(under(&prefix).await, &view).await;
        }
    }
}
