//! The `bank-cluster` example.

use tokio::process::Command;

use crate::rig::{Rig, shared_etcd};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn the_money_adds_up_after_a_kill_a_freeze_and_a_rolling_restart() {
    let rig = Rig::alone().await;
    let mut demo = Command::new(env!("CARGO_BIN_EXE_bank-cluster"));
    demo.arg("--fast").env("BANK_ETCD", shared_etcd()).env("BANK_POSTGRES", &rig.postgres);
    let output = demo.output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}");
    assert!(stdout.contains("the money adds up: 5000000 cents in accounts"), "{stdout}");

    let (_, restarts) = stdout.split_once("graceful restart").unwrap();
    assert_eq!(restarts.matches(" 0 calls failed").count(), 3, "{stdout}{stderr}");
}
