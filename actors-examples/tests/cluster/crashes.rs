//! Silos that are killed or frozen.

use std::{
    collections::BTreeSet,
    net::TcpListener,
    time::{Duration, SystemTime},
};

use actors_cluster::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use crate::{
    probe::EVICTION,
    rig::{Rig, until},
};

async fn kill_one_of_three(rig: Rig) {
    let mut silos = rig.silos(3).await;
    let rig = &rig;
    let fill = async |key| {
        for _ in 0..=key % 3 {
            rig.probe(key).add().await.unwrap();
        }
    };
    join_all((0..300).map(fill)).await;
    let before = rig.look(0..300).await;
    let victim = rig.take_host(0, &mut silos).await;
    let killed = victim.pid();
    victim.kill().await.unwrap();

    let after = rig.look(0..300).await;
    assert!(before.iter().any(|seen| seen.pid != killed));
    for ((key, before), after) in (0..).zip(before).zip(after) {
        assert_eq!(after.count, key % 3 + 1);
        assert_eq!(after.activation == before.activation, before.pid != killed, "key {key}");
    }
    assert_eq!(rig.members().len(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_kill_loses_no_answered_write_and_moves_only_its_own_grains() {
    kill_one_of_three(Rig::new().await).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_cluster_with_membership_in_postgres_survives_a_kill() {
    kill_one_of_three(Rig::on(None).await).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_long_call_on_a_killed_silo_fails_as_unknown_and_is_not_run_again() {
    let rig = Rig::new().await;
    let mut silos = rig.silos(2).await;
    let (host, probe) = (rig.take_host(0, &mut silos).await, rig.probe(0));
    let minute = Duration::from_secs(60);
    let (outcome, ()) = tokio::join!(probe.add_after(minute).timeout(minute), async {
        until("the call to start", async || rig.count("slow") == 1).await;
        host.kill().await.unwrap();
    });
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Unreachable, true));
    assert_eq!(rig.look(0..1).await[0].count, 0);
    assert_eq!(rig.count("slow"), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_silo_frozen_in_a_turn_commits_nothing_and_starts_no_other() {
    let rig = Rig::new().await;
    let mut silos = rig.silos(2).await;
    let (host, probe) = (rig.take_host(0, &mut silos).await, rig.probe(0));
    probe.add().await.unwrap();
    let (outcome, ()) = tokio::join!(probe.add_after(EVICTION), async {
        until("the call to start", async || rig.count("slow") == 1).await;
        for _ in 0..5 {
            probe.add().tell().await.unwrap();
        }
        host.freeze().unwrap();
    });
    assert!(outcome.unwrap_err().may_have_run());
    // The successor only loads, so the record still has the version that the frozen turn saw.
    let successor = rig.look(0..1).await[0];
    assert_eq!((successor.pid, successor.count), (silos[0].pid(), 1));

    host.thaw().unwrap();
    rig.await_new_id(&host).await;
    host.leave().await.unwrap();
    assert_eq!(rig.count("saved"), 0);
    let next = probe.add().await.unwrap();
    assert_eq!((next.activation, next.count), (successor.activation, 2));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_silo_restarted_on_its_port_outlives_the_eviction_of_its_old_id() {
    let rig = Rig::new().await;
    // Below the ephemeral range, so that no connection takes the port in between.
    let ports = std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::u16(5000..10_000)));
    let address = ports.take(100).find(|address| TcpListener::bind(address).is_ok()).unwrap();
    let old = rig.silo_with(&[("PROBE_LISTEN", &address)]).await;
    rig.probe(0).add().await.unwrap();
    let (peer, old_id) = (rig.silo_with(&[]).await, old.id());
    old.kill().await.unwrap();
    let new = rig.silo_with(&[("PROBE_LISTEN", &address)]).await;
    assert_ne!(new.id(), old_id);

    until("the old id's eviction", async || !rig.members().contains(&old_id)).await;
    sleep(EVICTION).await;
    assert_eq!(rig.members(), [peer.id(), new.id()]);
    let seen = rig.look(0..100).await;
    assert_eq!(seen[0].count, 1);
    assert!(seen.iter().any(|seen| seen.pid == new.pid()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn reminders_keep_their_schedule_through_joins_and_a_kill() {
    let (rig, period) = (Rig::new().await, Duration::from_millis(500));
    let first = rig.silo_with(&[]).await;
    for key in 0..100 {
        rig.probe(key).tick_every(period).await.unwrap().unwrap();
    }
    let all_tick = async || {
        let since = SystemTime::now();
        until("every reminder to tick", async || {
            let ticks = rig.journal().into_iter().filter(|it| it.what == "tick" && it.due > since);
            ticks.map(|tick| tick.key).collect::<BTreeSet<_>>().len() == 100
        })
        .await;
    };
    all_tick().await;
    let _others = rig.silos(2).await;
    all_tick().await;
    first.kill().await.unwrap();
    all_tick().await;

    // So a repeated tick has the time of the one that it repeats.
    let journal = rig.journal();
    for tick in &journal {
        let first = journal.iter().find(|it| it.key == tick.key).unwrap();
        let offset = tick.due.duration_since(first.due).unwrap();
        assert_eq!(offset.as_micros() % period.as_micros(), 0, "{tick:?} after {first:?}");
        assert!(tick.at >= tick.due, "{tick:?} is early");
    }
}
