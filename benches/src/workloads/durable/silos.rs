//! One silo, or a cluster of several in this process that call each other over mutual TLS on loopback.

use actors_cluster::prelude::*;
use actors_grains::SiloBuilder;
use futures::future::try_join_all;

use super::backend::Backend;
use crate::workloads::certificates::Certificates;

/// A store's name, where it needs one.
pub(super) const FILE: &str = "grains";
/// How the name of a row with three silos ends.
pub(super) const CLUSTER: &str = "3-silos";

pub(super) struct Silos(Vec<Silo>);

impl Silos {
    pub(super) async fn start(
        count: usize,
        database: &impl Backend,
        grains: fn(SiloBuilder) -> SiloBuilder,
    ) -> Self {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let Certificates { authority, certificate, key, .. } =
            Certificates::create(folder.path()).expect("certificates can be made");
        let (membership, mut silos) = (MemoryMembership::new(), Vec::new());
        for _ in 0..count {
            let mut silo = grains(Silo::builder().store(database.open(FILE).await));
            if count > 1 {
                let identity =
                    Identity::from_pem(&authority, &certificate, &key).expect("they fit");
                let cluster = Cluster::new("bench", membership.clone()).listen(([127, 0, 0, 1], 0));
                silo = silo.cluster(cluster.tls(identity));
            }
            silos.push(silo.start().await.expect("the silo starts"));
        }
        Self(silos)
    }

    /// One of them at random, as a load balancer would choose.
    pub(super) fn any(&self) -> &Silo {
        &self.0[fastrand::usize(..self.0.len())]
    }

    pub(super) async fn shutdown(&self) {
        try_join_all(self.0.iter().map(Silo::shutdown)).await.expect("the silos shut down");
    }
}
