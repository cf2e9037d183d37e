//! Silos of one cluster in one process.

use std::time::Duration;

use actors_cluster::prelude::*;

#[derive(Actor, Grain)]
#[grain(name = "counter", key = u32)]
struct Counter(u64);

#[handlers]
impl Counter {
    fn add(&mut self, amount: u64) -> u64 {
        self.0 += amount;
        self.0
    }
}

fn cluster(membership: &MemoryMembership) -> Cluster {
    let ms = Duration::from_millis;
    let timings = Timings::new(ms(100), ms(1000), ms(1500));
    Cluster::new("test", membership.clone())
        .listen(([127, 0, 0, 1], 0))
        .plaintext()
        .timings(timings)
}

#[tokio::test(flavor = "multi_thread")]
async fn every_silo_and_client_reaches_the_same_activation() {
    let (membership, mut silos) = (MemoryMembership::new(), Vec::new());
    for _ in 0..3 {
        let silo =
            Silo::builder().cluster(cluster(&membership)).grain::<Counter>(|(), _| Counter(0));
        silos.push(silo.start().await.unwrap());
    }
    let client = Client::connect(cluster(&membership)).await.unwrap();
    for key in 0..100 {
        for silo in &silos {
            silo.grain::<Counter>(key).add(1).tell().await.unwrap();
        }
        assert_eq!(client.grain::<Counter>(key).add(1).await.unwrap(), 4);
    }
    while let Some(silo) = silos.pop() {
        for key in 0..100 {
            client.grain::<Counter>(key).add(1).await.unwrap();
        }
        silo.shutdown().await.unwrap();
    }
}
