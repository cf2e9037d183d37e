//! Silos that join and leave.

use std::{
    collections::HashSet,
    env,
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::time::sleep;

use crate::{
    load::{IMPATIENT, Load},
    rig::{Rig, until},
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_graceful_leave_runs_the_running_call_and_those_queued_once_each() {
    let rig = Rig::new().await;
    let mut silos = rig.silos(2).await;
    let (host, probe) = (rig.take_host(0, &mut silos).await, rig.probe(0));
    let (slow, queued) = tokio::join!(probe.add_after(Duration::from_secs(2)), async {
        until("the call to start", async || rig.count("slow") == 1).await;
        let queued = join_all((0..50).map(|_| async { probe.add().await.unwrap().count }));
        let (counts, left) = tokio::join!(biased; queued, host.leave());
        left.unwrap();
        counts
    });
    assert_eq!(slow.unwrap().count, 1);
    assert_eq!(queued.into_iter().collect::<HashSet<_>>(), (2..=51).collect());

    let after = probe.look().await.unwrap();
    assert_eq!((after.count, after.pid), (51, silos[0].pid()));
    let order: Vec<_> = rig.journal().into_iter().map(|entry| entry.what).collect();
    assert_eq!(order, [&["turn", "slow", "saved"][..], &["turn"; 51]].concat());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_join_under_load_fails_no_call_and_moves_no_grain() {
    let rig = Rig::new().await;
    let _silos = rig.silos(2).await;
    let before = rig.look(0..1000).await;
    let load = Load::start(&rig, 1000, Duration::from_secs(30));
    let newcomer = rig.silo_with(&[]).await;
    let fresh = join_all((1000..1100).map(async |key| rig.probe(key).look().await.unwrap())).await;
    assert!(fresh.iter().any(|seen| seen.pid == newcomer.pid()));

    let failures = load.finish(&rig).await;
    assert!(failures.is_empty(), "{failures:?}");
    for (before, after) in before.iter().zip(rig.look(0..1000).await) {
        assert_eq!(before.activation, after.activation);
    }
}

/// One swing, or as many as begin within `ACTORS_SWING_FOR`.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn no_key_has_two_activations_while_the_cluster_swings_between_one_and_ten_silos() {
    let length = env::var("ACTORS_SWING_FOR").map(|text| humantime::parse_duration(&text).unwrap());
    let rig = Rig::alone().await;
    let mut silos = rig.silos(1).await;
    let (load, began) = (Load::start(&rig, 60, IMPATIENT), Instant::now());
    let pause = || sleep(Duration::from_millis(fastrand::u64(..300)));
    loop {
        while silos.len() < 10 {
            silos.extend(rig.silos(fastrand::usize(1..=3).min(10 - silos.len())).await);
            pause().await;
        }
        // Oldest first, since those hold the grains.
        while silos.len() > 1 {
            let silo = silos.remove(fastrand::usize(..2));
            let is_killed = silos.len() == 5 || fastrand::u8(..4) == 0;
            if is_killed { silo.kill().await } else { silo.leave().await }.unwrap();
            pause().await;
        }
        if length.as_ref().ok().is_none_or(|length| began.elapsed() >= *length) {
            break;
        }
    }
    load.finish(&rig).await;
    let activations: HashSet<_> = rig.journal().iter().map(|entry| entry.activation).collect();
    assert!(activations.len() > 60, "no grain moved");
}
