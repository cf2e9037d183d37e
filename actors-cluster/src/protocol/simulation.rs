//! Runs the real state machines in a seeded model of a cluster that suffers faults.
//!
//! `ACTORS_SIM_SEEDS` chooses one seed (`7`) or a range (`0..5000`), and `ACTORS_SIM_SILOS` how many
//! silos each run starts with, up to 100.

mod faults;
mod grains;
mod silos;
mod world;

use std::{env, ops::Range, panic::catch_unwind, time::Duration};

use self::world::{Defect, World};
use super::Status;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("ACTORS_SIM_SEEDS") else { return 0..200 };
    let number = |text: &str| text.parse().expect("ACTORS_SIM_SEEDS is like 7 or 0..5000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn silos(seed: u64) -> usize {
    let Ok(text) = env::var("ACTORS_SIM_SILOS") else { return 2 + seed as usize % 3 };
    let count = text.parse().ok().filter(|count| (1..=100).contains(count));
    count.expect("ACTORS_SIM_SILOS is from 1 to 100")
}

fn run(seed: u64, defect: Option<Defect>) -> Result<(), String> {
    let mut world = World::new(seed, silos(seed));
    world.defect = defect;
    world.suffer(seconds(40), seed % 8 == 7)?;
    world.heal()
}

#[test]
fn faults_never_split_a_grain_or_lose_a_write_and_then_heal() {
    assert!(!seeds().is_empty(), "ACTORS_SIM_SEEDS is an empty range");
    for seed in seeds() {
        let outcome = catch_unwind(|| run(seed, None)).unwrap_or(Err("it panicked".into()));
        if let Err(why) = outcome {
            panic!("ACTORS_SIM_SEEDS={seed} ACTORS_SIM_SILOS={} fails: {why}", silos(seed));
        }
    }
}

fn is_caught(defect: Defect, symptom: &str) -> bool {
    (0..200).any(|seed| run(seed, Some(defect)).is_err_and(|why| why.contains(symptom)))
}

#[test]
fn a_broken_permit_check_is_caught() {
    assert!(is_caught(Defect::IgnoredPermit, "two silos"));
}

#[test]
fn a_broken_rebuild_is_caught() {
    assert!(is_caught(Defect::SilenceAsAnswer, "two silos"));
}

#[test]
fn a_broken_store_fence_is_caught() {
    assert!(is_caught(Defect::UnconditionalWrite, "answered write"));
}

fn settled(seed: u64, silos: usize) -> World {
    let mut world = World::new(seed, silos);
    world.run_for(seconds(5)).unwrap();
    world.check_whole().unwrap();
    world
}

#[test]
fn a_crashed_silo_is_evicted_by_its_own_timings_and_no_later() {
    for seed in 0..10 {
        let mut world = settled(seed, 2);
        let victim = world.silos[0].id.unwrap();
        world.silos[0].is_dead = true;
        let eviction = world.silos[0].timings.eviction;
        let due = world.silos[0].last_beat + eviction;
        // The margins are for drift and latency.
        world.run_for(due - world.now - eviction / 25).unwrap();
        assert!(world.stored_view().member(victim).is_some(), "seed {seed}");
        world.run_for(world.silos[1].timings.heartbeat + eviction / 10).unwrap();
        assert!(world.stored_view().member(victim).is_none(), "seed {seed}");
    }
}

#[test]
fn an_outage_of_the_backend_evicts_nobody() {
    for seed in 0..5 {
        let mut world = settled(seed, 3);
        let (before, end) = (world.stored_view(), world.now + seconds(30));
        world.silos.iter_mut().for_each(|silo| silo.no_backend_until = end);
        world.run_for(seconds(29)).unwrap();
        assert!((0..3).all(|silo| !world.has_permit(silo)));
        world.run_for(seconds(6)).unwrap();
        world.check_whole().unwrap();
        assert_eq!(world.stored_view(), before, "seed {seed}");
    }
}

#[test]
fn a_newcomer_takes_over_from_members_that_all_crashed() {
    let mut world = settled(0, 3);
    world.silos.iter_mut().for_each(|silo| silo.is_dead = true);
    world.start_silo();
    world.run_for(seconds(13)).unwrap();
    world.check_whole().unwrap();
}

#[test]
fn an_isolated_silo_is_condemned_and_condemns_nobody() {
    for isolated in 0..3 {
        let mut world = settled(isolated as u64, 3);
        let ids: Vec<_> = world.silos.iter().map(|silo| silo.id.unwrap()).collect();
        world.cuts.extend((0..3).map(|other| ((other, isolated), Duration::MAX)));
        world.run_for(seconds(19)).unwrap();
        assert_ne!(
            world.stored_view().member(ids[isolated]).map(|member| member.status),
            Some(Status::Active)
        );
        world.run_for(seconds(60)).unwrap();
        assert_eq!(world.stored_view().members.len(), 2, "it does not come back");
        for (silo, id) in ids.into_iter().enumerate() {
            assert_eq!(world.stored_view().member(id).is_some(), silo != isolated);
        }
    }
}

#[test]
fn a_run_of_view_changes_starves_nobody_of_a_permit() {
    let mut world = settled(0, 2);
    // The first silo's answers are always too late for a view that changes at the second's pace.
    world.silos[0].backend_lag = Duration::from_millis(60);
    let (first, epoch) = (world.silos[0].id.unwrap(), world.stored_view().epoch);
    world.has_pings = false;
    for round in 0..500 {
        world.silos[1].agent.unreachable = vec![first; round % 2];
        world.poll(1);
        world.run_for(Duration::from_millis(25)).unwrap();
        assert!(world.has_permit(0));
    }
    assert!(world.stored_view().epoch > epoch + 50);
}

#[test]
fn members_rejoin_a_wiped_or_restored_backend_at_a_higher_epoch() {
    for is_wiped in [true, false] {
        let mut world = settled(1, 2);
        let backup = if is_wiped { <_>::default() } else { world.backend.clone() };
        world.start_silo();
        world.run_for(seconds(5)).unwrap();
        let before = world.stored_view();
        world.backend = backup;
        world.heal().unwrap();
        let after = world.stored_view();
        assert!(after.epoch > before.epoch);
        assert!(before.members.iter().all(|member| after.member(member.id).is_none()));
    }
}
