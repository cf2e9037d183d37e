//! Silos that cannot reach etcd.

use std::{process::Stdio, time::SystemTime};

use actors_cluster::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    sync::watch,
    time::sleep,
};

use crate::{
    load::{IMPATIENT, Load},
    probe::{EVICTION, PERMIT},
    rig::{Rig, shared_etcd, until},
};

/// An address that leads to the shared etcd, and is silent while `is_cut`.
async fn relay(is_cut: watch::Receiver<bool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        loop {
            let (mut near, _) = listener.accept().await.unwrap();
            let etcd = shared_etcd().replace("http://", "");
            let (mut far, mut is_cut) = (TcpStream::connect(etcd).await.unwrap(), is_cut.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = is_cut.wait_for(|is_cut| *is_cut) => {}
                    _ = copy_bidirectional(&mut near, &mut far) => return,
                }
                let _test_may_be_over = is_cut.wait_for(|is_cut| !is_cut).await;
            });
        }
    });
    address
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn a_silo_cut_off_from_etcd_stops_serving_before_its_grains_start_elsewhere() {
    let rig = Rig::new().await;
    let (cut, is_cut) = watch::channel(false);
    let isolated = rig.silo_with(&[("PROBE_ETCD", &relay(is_cut).await)]).await;
    let old = rig.look(0..1).await[0].activation;
    let _peer = rig.silo_with(&[]).await;
    let load = Load::start(&rig, 1, IMPATIENT);
    cut.send(true).unwrap();
    let cut_at = SystemTime::now();
    until("a successor", async || rig.journal().iter().any(|turn| turn.activation != old)).await;
    cut.send(false).unwrap();
    rig.await_new_id(&isolated).await;
    load.finish(&rig).await;

    let (before, after): (Vec<_>, Vec<_>) =
        rig.journal().into_iter().partition(|turn| turn.activation == old);
    let since_cut = |at: SystemTime| at.duration_since(cut_at).expect("a turn after the cut");
    let (last, first) = (since_cut(before.last().unwrap().at), since_cut(after[0].at));
    // A turn reads the clock a moment after its permit was checked.
    assert!(last < PERMIT + (EVICTION - PERMIT) / 2, "it served {last:?} after the cut");
    assert!(first > PERMIT, "its successor served {first:?} after the cut");
}

/// An etcd for one test. The shell ends it when its input closes.
async fn own_etcd() -> (Child, String, Pid) {
    let script = "set -e; source ../scripts/etcd; trap stop_etcd EXIT; start_etcd
        echo $ACTORS_TEST_ETCD $etcd_pid; read -r";
    let mut shell = Command::new("bash");
    shell.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut shell = shell.spawn().unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().expect("etcd did not start");
    let (url, pid) = line.split_once(' ').unwrap();
    (shell, url.to_owned(), Pid::from_raw(pid.parse().unwrap()).unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn an_outage_of_etcd_suspends_grains_evicts_nobody_and_heals() {
    let (mut shell, url, etcd) = own_etcd().await;
    let rig = Rig::on(Some(url)).await;
    let _silos = rig.silos(3).await;
    let (members, before) = (rig.members(), rig.look(0..30).await);

    kill_process(etcd, Signal::STOP).unwrap();
    sleep(EVICTION).await;
    let suspended = rig.probe(0).look().timeout(EVICTION).await;
    assert_eq!(suspended.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(rig.count("turn"), 30);
    kill_process(etcd, Signal::CONT).unwrap();

    assert_eq!(rig.look(0..30).await, before);
    sleep(EVICTION).await;
    assert_eq!(rig.members(), members);
    // Waiting closes its input.
    shell.wait().await.unwrap();
}
