//! Membership and the directory: who is evicted and when, and that a cluster always becomes whole again.

use std::time::Duration;

use actors_cluster::{
    ClusterStatus, MemberStatus, Membership, MemoryMembership, Timings,
    membership::{Change, Snapshot},
};
use actors_sim::{
    __private::{CLUSTER_NAME, block_dials, membership, replace_membership},
    Run,
    prelude::*,
};
use tokio::time::{Instant, sleep};

use crate::{
    SILOS, one_in, sim,
    state::{self, Log, Witness},
};

const FOR_EVER: Duration = Duration::MAX;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn calm<'a>(seeds: u64, silos: usize) -> Sim<'a> {
    Sim::new().seeds(seeds).silos(silos, |silo| state::grains(silo, None))
}

async fn status(sim: &Run, silo: usize) -> ClusterStatus {
    sim.on_silo(silo, async |silo| ClusterStatus::of(&silo).unwrap()).await.expect("it is running")
}

async fn members(sim: &Run, silo: usize) -> Vec<u64> {
    status(sim, silo).await.members().iter().map(MemberStatus::id).collect()
}

async fn snapshot(sim: &Run) -> Snapshot {
    membership(sim).read(CLUSTER_NAME).await.unwrap()
}

async fn restore(sim: &Run, backup: &Snapshot) {
    let backend = MemoryMembership::new();
    if let Some((tag, view)) = backup.view() {
        let change = Change::new(None, tag, view.to_vec(), Vec::new());
        assert!(backend.change(CLUSTER_NAME, &change).await.unwrap());
        for (member, beat) in backup.beats() {
            assert!(backend.beat(CLUSTER_NAME, tag, *member, *beat).await.unwrap());
        }
    }
    replace_membership(sim, backend);
}

fn suffer(silos: usize, seeds: u64) {
    let witness = Witness::default();
    let grains = |silo| state::grains(silo, Some(witness.clone()));
    let brisk = Timings::new(seconds(1), seconds(4), seconds(5));
    sim(grains)
        .seeds(seeds)
        .silos(silos - SILOS, grains)
        .cluster(|cluster| if one_in(4) { cluster.timings(brisk) } else { cluster })
        .check(async |sim| state::workload(&sim).await);
}

#[test]
fn five_silos_with_mixed_timings_never_split_a_grain() {
    suffer(5, 8);
}

#[test]
fn nor_do_many() {
    let silos = std::env::var("ACTORS_TEST_SILOS").map_or(20, |count| count.parse().unwrap());
    suffer(silos, 1);
}

/// Two activations may then overlap, and only the store's revisions keep them apart.
#[test]
fn a_backend_that_loses_its_data_loses_no_write() {
    sim(|silo| state::grains(silo, None)).seeds(6).check(async |sim| {
        let forget = async {
            for _ in 0..3 {
                let backup =
                    if sim.random(0..2) == 0 { snapshot(&sim).await } else { Snapshot::default() };
                sleep(Duration::from_millis(sim.random(0..15_000))).await;
                sim.note("the membership backend is restored from a backup");
                restore(&sim, &backup).await;
            }
        };
        let (told, ()) = tokio::join!(state::load(&sim, 80), forget);
        sim.stop_faults();
        // Until each silo has noticed, the cluster only seems whole.
        sleep(seconds(10)).await;
        sim.heal().await;
        state::check_writes(&sim, &told).await;
    });
}

#[test]
fn a_crashed_silo_is_evicted_by_its_own_timings_and_no_later() {
    calm(5, 2).check(async |sim| {
        let victim = status(&sim, 0).await.id().unwrap();
        let beat = async || snapshot(&sim).await.beats().get(&victim).copied();
        let earlier = beat().await;
        while beat().await == earlier {
            sleep(Duration::from_millis(5)).await;
        }
        sim.crash(0);
        sleep(Duration::from_millis(9900)).await;
        assert!(members(&sim, 1).await.contains(&victim));
        // The other silo reads that heartbeat within one of its own.
        sleep(Duration::from_millis(2200)).await;
        assert!(!members(&sim, 1).await.contains(&victim));
    });
}

#[test]
fn an_outage_of_the_backend_evicts_nobody() {
    calm(3, 3).check(async |sim| {
        let before = snapshot(&sim).await;
        sim.membership_outage(seconds(30));
        sleep(seconds(29)).await;
        for silo in 0..3 {
            assert!(!status(&sim, silo).await.has_permit());
        }
        sleep(seconds(6)).await;
        for silo in 0..3 {
            assert!(status(&sim, silo).await.is_ready());
        }
        assert_eq!(snapshot(&sim).await.view(), before.view());
    });
}

#[test]
fn a_newcomer_takes_over_from_members_that_all_crashed() {
    calm(3, 4).check(async |sim| {
        sim.grain::<Log>(0).append(7).await.unwrap();
        sim.leave(3).await;
        (0..3).for_each(|silo| sim.crash(silo));
        let began = Instant::now();
        sim.restart(3);
        sleep(seconds(1)).await;
        assert!(sim.grain::<Log>(1).read().await.unwrap().is_empty());
        assert!(began.elapsed() < seconds(13), "it took {:?}", began.elapsed());
        assert_eq!(sim.grain::<Log>(0).read().await.unwrap(), [7]);
        assert_eq!(members(&sim, 3).await.len(), 1);
    });
}

#[test]
fn a_silo_that_nobody_can_dial_is_condemned_and_condemns_nobody() {
    calm(3, 3).check(async |sim| {
        let isolated = sim.random(0..3);
        let others = [(isolated + 1) % 3, (isolated + 2) % 3];
        let (id, mut staying) = (status(&sim, isolated).await.id(), members(&sim, isolated).await);
        staying.retain(|member| Some(*member) != id);
        others.into_iter().for_each(|other| block_dials(&sim, other, isolated, FOR_EVER));
        sleep(seconds(19)).await;
        let seen = status(&sim, others[0]).await;
        assert!(seen.members().iter().all(|member| Some(member.id()) != id || member.is_leaving()));
        sleep(seconds(60)).await;
        assert_eq!(members(&sim, others[0]).await, staying, "it does not come back");
    });
}

#[test]
fn members_rejoin_a_wiped_or_restored_backend_under_new_ids() {
    calm(4, 3).check(async |sim| {
        let backup = if sim.seed() % 2 == 0 { snapshot(&sim).await } else { Snapshot::default() };
        sim.restart(2);
        sim.heal().await;
        let before = members(&sim, 0).await;
        restore(&sim, &backup).await;
        sleep(seconds(5)).await;
        sim.heal().await;
        assert!(members(&sim, 0).await.iter().all(|member| !before.contains(member)));
    });
}
