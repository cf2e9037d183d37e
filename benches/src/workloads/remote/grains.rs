//! Ours: a client that calls grains in a silo.

use actors_cluster::prelude::*;

use super::{Certificates, Remote};
use crate::{
    frameworks::{Framework, Ours},
    run::setting,
};

#[derive(Actor, Grain)]
struct Count(u64);

#[handlers]
impl Count {
    fn add(&mut self, amount: u64) -> u64 {
        self.0 += amount;
        self.0
    }
}

pub(super) struct Grains(Client);

async fn cluster(Certificates { authority, certificate, key, cluster }: Certificates) -> Cluster {
    let url = setting("ACTORS_TEST_POSTGRES").expect("PostgreSQL is running");
    let membership = PostgresMembership::connect(&url).await.expect("the server answers");
    let identity = Identity::from_pem(authority, certificate, key).expect("the certificates fit");
    Cluster::new(cluster, membership).listen(([127, 0, 0, 1], 0)).tls(identity)
}

impl Grains {
    /// A call that was sent just as its silo died has an unknown outcome, and is made again.
    pub(super) async fn add_until_answered(&self, key: usize) -> u64 {
        loop {
            match self.0.grain::<Count>(key.to_string()).add(1).await {
                Ok(count) => return count,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Unreachable, "{error}"),
            }
        }
    }
}

impl Remote for Grains {
    const NAME: &str = Ours::NAME;

    async fn serve(certificates: Certificates) -> u16 {
        let silo = Silo::builder().cluster(cluster(certificates).await);
        let silo = silo.grain::<Count>(|(), _| Count(0)).start().await.expect("the silo starts");
        // It serves until the process ends, and is found through the membership.
        std::mem::forget(silo);
        0
    }

    async fn connect(certificates: Certificates, _: u16) -> Self {
        Self(Client::connect(cluster(certificates).await).await.expect("the client connects"))
    }

    fn share(&mut self) -> Self {
        Self(self.0.clone())
    }

    async fn add_one(&mut self, key: &str) -> u64 {
        self.0.grain::<Count>(key).add(1).await.expect("the grain replies")
    }
}
