//! The `bank-cluster` example.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::rig::{Rig, shared_etcd};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs etcd and PostgreSQL: run scripts/test"]
async fn the_money_adds_up_after_a_kill_a_freeze_and_a_rolling_restart() {
    let rig = Rig::alone().await;
    let mut demo = Command::new(env!("CARGO_BIN_EXE_bank-cluster"));
    demo.arg("--fast").env("BANK_ETCD", shared_etcd()).env("BANK_POSTGRES", &rig.postgres);
    let mut demo = demo.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut stdout) =
        (BufReader::new(demo.stdout.take().unwrap()).lines(), String::new());
    let read = async {
        let mut silos = String::new();
        while let Some(line) = lines.next_line().await.unwrap() {
            if let Some(address) = line.strip_prefix("dashboard: ") {
                let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
                let mut reply = agent.get(format!("{address}api/silos")).call().unwrap();
                silos = reply.body_mut().read_to_string().unwrap();
            }
            stdout += &(line + "\n");
        }
        silos
    };
    let (silos, output) = tokio::join!(read, demo.wait_with_output());
    let output = output.unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(silos.matches(r#""address":"127.0.0.1:"#).count(), 3, "{silos}{stdout}{stderr}");
    assert!(output.status.success(), "{stdout}{stderr}");
    assert!(stdout.contains("the money adds up: 5000000 cents in accounts"), "{stdout}");

    let (_, restarts) = stdout.split_once("graceful restart").unwrap();
    assert_eq!(restarts.matches(" 0 calls failed").count(), 3, "{stdout}{stderr}");
}
