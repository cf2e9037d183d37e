//! Both sides of the limits on joining, leaving and finding a host.

#[path = "../../src/sys/frozen_clock.rs"]
mod frozen_clock;
mod remote_calls;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use actors_cluster::placement::{Candidate, Placement, Placing};
use actors_grains::__private::shard_of;
use tokio::time::{Instant, sleep};

use self::frozen_clock::frozen;
use crate::support::*;

#[tokio::test]
async fn a_clusters_name_has_128_bytes() {
    for (name, fits) in [("é".repeat(64), true), ("é".repeat(64) + "e", false)] {
        let cluster = Cluster::new(name, MemoryMembership::new()).listen(([127, 0, 0, 1], 0));
        assert_eq!(Silo::builder().cluster(cluster.plaintext()).start().await.is_ok(), fits);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silo_or_a_client_has_30_seconds_to_join() {
    for (outage, joins) in [(29_999, true), (30_001, false)] {
        let (world, switch) = (World::patient(), Switch::default());
        switch.cut();
        let silo = tokio::spawn(Silo::builder().cluster(world.cluster(&switch)).start());
        let client = tokio::spawn(Client::connect(world.cluster(&switch)));
        frozen(world.client()).await;
        sleep(ms(outage)).await;
        switch.mend();
        let (silo, client) = frozen(async { tokio::join!(silo, client) }).await;
        assert_eq!([silo.unwrap().is_ok(), client.unwrap().is_ok()], [joins; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silo_has_5_seconds_to_leave_the_view() {
    for (outage, members) in [(4999, 0), (5001, 1)] {
        let (world, switch) = (World::patient(), Switch::default());
        let silo = frozen(Silo::builder().cluster(world.cluster(&switch)).start()).await.unwrap();
        switch.cut();
        let shutdown = tokio::spawn(silo.shutdown());
        sleep(ms(outage)).await;
        assert_eq!(shutdown.is_finished(), members == 1);
        if members == 0 {
            switch.mend();
        }
        frozen(shutdown).await.unwrap().unwrap();
        assert_eq!(frozen(world.client()).await.status().members().len(), members);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_fails_once_its_host_has_been_silent_for_8_seconds() {
    for (silence, error) in [(7999, None), (8001, Some(ErrorKind::Unreachable))] {
        let world = World::patient();
        let host = frozen(world.silo(0)).await;
        let cluster = world.cluster(&Switch::default()).timings(Timings::default());
        let counter = frozen(Client::connect(cluster)).await.unwrap().grain::<Counter>(0);
        frozen(counter.count()).await.unwrap();
        let (stalled, call) = (frozen(host.stall()).await, tokio::spawn(counter.count()));
        sleep(ms(silence)).await;
        drop(stalled);
        assert_eq!(frozen(call).await.unwrap().err().map(|error| error.kind()), error);
    }
}

#[tokio::test(start_paused = true)]
async fn a_type_without_a_host_is_tried_8_more_times() {
    let (world, began) = (World::patient(), Instant::now());
    let silo = Silo::builder().cluster(world.cluster(&Switch::default())).start();
    let outcome = frozen(silo).await.unwrap().grain::<Counter>(0).count().await;
    assert_eq!(failure(outcome), (ErrorKind::Unsupported, false));
    assert_eq!(began.elapsed(), ms([0, 4, 8, 16, 32, 64, 128, 256].iter().sum()));
}

/// Counts the calls for which no route was remembered.
struct Misses(Arc<AtomicUsize>);

impl Placement for Misses {
    fn place(&self, _: &Placing<'_>, _: &[Candidate<'_>]) -> usize {
        self.0.fetch_add(1, SeqCst);
        0
    }
}

#[tokio::test]
async fn half_of_a_shards_routes_are_forgotten_past_2048() {
    const SEED: u64 = 7;
    fastrand::seed(SEED);
    let (world, misses) = (World::patient(), Arc::<AtomicUsize>::default());
    let _host = world.silo(0).await;
    let cluster = world.cluster(&Switch::default()).placement(Misses(misses.clone()));
    let client = Client::connect(cluster).await.unwrap();
    let in_one_shard = |key: &u32| shard_of(&rmp_serde::to_vec(key).unwrap(), 64) == 0;
    let keys: Vec<_> = (0..).filter(in_one_shard).take(2049).collect();
    let (most, one_more) = keys.split_at(2048);
    for (keys, missed) in [(most, 2048..2049), (most, 0..1), (one_more, 1..2), (most, 900..1150)] {
        let outcomes = join_all(keys.iter().map(|key| client.grain::<Counter>(key).count())).await;
        assert!(outcomes.iter().all(Result::is_ok));
        let misses = misses.swap(0, SeqCst);
        assert!(missed.contains(&misses), "{misses} are not {missed:?}, with the seed {SEED}");
    }
}
