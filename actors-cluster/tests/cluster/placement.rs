//! Where grains start.

use actors_cluster::{
    Placement,
    placement::{ActivationCount, Candidate, Placing, Random},
};

use crate::support::*;

fn shares(homes: &[(usize, usize)]) -> [usize; 3] {
    [0, 1, 2].map(|silo| homes.iter().filter(|home| home.0 == silo).count())
}

/// Until every silo has been reached, those that have not are passed over.
async fn reach_all(silos: &[Host]) {
    soon(async {
        let mut seen = Vec::new();
        while shares(&seen).contains(&0) {
            let key = 1_000_000 + seen.len() as u32;
            seen.extend(homes(&silos[0], key..key + 1).await);
        }
    })
    .await;
}

#[tokio::test]
async fn random_placement_spreads_keys_evenly() {
    let world = World::patient();
    let silos: [_; 3] =
        world.silos_with(|cluster| cluster.placement(Random), |builder| builder).await;
    reach_all(&silos).await;
    let shares = shares(&homes(&silos[0], 0..3000).await);
    assert!(shares.iter().all(|share| (850..=1150).contains(share)), "{shares:?}");
}

#[tokio::test]
async fn prefer_local_keeps_grains_with_their_caller_and_activation_count_avoids_that_silo() {
    let world = World::patient();
    let [full] = world.silos().await;
    let counting =
        world.silo_with(1, |cluster| cluster.placement(ActivationCount), |builder| builder).await;
    assert_eq!(shares(&homes(&full, 0..300).await), [300, 0, 0]);
    homes(&counting, 0..300).await;
    world.backend.beats(10).await;
    assert_eq!(shares(&homes(&counting, 300..350).await), [0, 50, 0]);
}

#[tokio::test]
async fn grains_kept_local_follow_their_next_caller_once_their_silo_has_crashed() {
    let world = World::hasty();
    let [doomed, caller, other] = world.silos().await;
    assert_eq!(shares(&homes(&doomed, 0..300).await), [300, 0, 0]);
    assert_eq!(shares(&homes(&caller, 0..300).await), [300, 0, 0]);
    doomed.crash().await;
    all_know(&[&caller, &other]).await;
    assert_eq!(shares(&homes(&caller, 0..300).await), [0, 300, 0]);
}

struct OldestIfEven;

impl Placement for OldestIfEven {
    fn place(&self, grain: &Placing<'_>, _: &[Candidate<'_>]) -> usize {
        match (grain.kind(), grain.key::<u32>()) {
            ("counter", Some(key)) if key % 2 == 0 => 0,
            (_, Some(1)) => panic!("a faulty rule"),
            _ => usize::MAX,
        }
    }
}

#[tokio::test]
async fn a_custom_rule_is_followed_and_a_faulty_one_fails_no_call() {
    let world = World::patient();
    let oldest = world
        .silo_with(0, |cluster| cluster.placement_of::<Counter>(OldestIfEven), |builder| builder)
        .await;
    let newest = world
        .silo_with(1, |cluster| cluster.placement_of::<Counter>(OldestIfEven), |builder| builder)
        .await;
    homes(&oldest, 100..120).await;
    homes(&newest, 100..120).await;
    assert!(homes(&newest, 0..40).await.iter().step_by(2).all(|home| home.0 == 0));
}

#[derive(Actor, Grain)]
#[grain(name = "worker", key = u32, stateless_worker)]
struct Worker(usize);

#[handlers]
impl Worker {
    fn silo(&self) -> usize {
        self.0
    }
}

#[derive(Actor, Grain)]
#[grain(name = "cache", key = u32, local)]
struct Cache(usize);

#[handlers]
impl Cache {
    fn silo(&self) -> usize {
        self.0
    }
}

#[tokio::test]
async fn workers_and_local_grains_serve_their_own_silo_and_only_workers_serve_others() {
    let (world, mut silos) = (World::patient(), Vec::new());
    for number in 0..2 {
        let grains = |silo: actors_grains::SiloBuilder| {
            silo.grain::<Worker>(move |(), _| Worker(number))
                .grain::<Cache>(move |(), _| Cache(number))
        };
        let silo = world.silo_with(number, |cluster| cluster, grains).await;
        assert_eq!(silo.grain::<Worker>(0).silo().await.unwrap(), number);
        assert_eq!(silo.grain::<Cache>(0).silo().await.unwrap(), number);
        silos.push(silo);
    }
    let without = world.silo(2).await;
    for key in 0..20 {
        assert!(without.grain::<Worker>(key).silo().await.unwrap() < 2);
    }
    assert_eq!(failure(without.grain::<Cache>(0).silo().await), (ErrorKind::Unsupported, false));
    #[cfg(feature = "admin")]
    for silo in [&without, &silos[0]] {
        assert_eq!(silo.admin().locate("cache", "0").await.unwrap().len(), 2);
    }
}
