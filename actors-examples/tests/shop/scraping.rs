//! A real Prometheus scrapes the shop.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::tempdir;

use crate::{
    rig::Shop,
    server::{PATIENCE, Process, agent},
};

const CHECKOUTS: &str = r#"actors_messages_total{actors_handler="checkout"}"#;

/// Gives the process and the address that it chose.
fn prometheus(folder: &std::path::Path, target: &str) -> (Process, String) {
    let config = format!(
        "scrape_configs:\n- {{job_name: shop, scrape_interval: 2s, static_configs: [targets: ['{target}']]}}"
    );
    fs::write(folder.join("prometheus.yml"), config).unwrap();
    let mut command = Command::new("prometheus");
    command.current_dir(folder).stderr(Stdio::piped()).args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        "--web.listen-address=127.0.0.1:0",
        "--log.format=json",
    ]);
    let mut process = Process(command.spawn().expect("prometheus is on the PATH"));
    let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let listening = log.find(|line| line.contains("Listening on")).expect("Prometheus starts");
    thread::spawn(move || log.for_each(drop));
    let listening: Value = serde_json::from_str(&listening).unwrap();
    (process, listening["address"].as_str().unwrap().to_owned())
}

#[test]
#[ignore = "needs Prometheus: run scripts/test"]
fn prometheus_counts_the_checkouts_of_all_carts_in_one_series() {
    let folder = tempdir().unwrap();
    let shop = Shop::open(folder.path(), &[]);
    for customer in 0..3 {
        shop.expect(200, &format!("PUT /carts/{customer}/items/mug"), "1");
        shop.expect(201, &format!("POST /carts/{customer}/checkout"), "");
    }
    let (_prometheus, address) = prometheus(folder.path(), &shop.server.address);

    let deadline = Instant::now() + PATIENCE;
    let series = loop {
        let query = agent().get(format!("http://{address}/api/v1/query")).query("query", CHECKOUTS);
        let body = query.call().unwrap().body_mut().read_to_string().unwrap();
        // Until Prometheus is ready, the body is not JSON.
        let answer: Value = serde_json::from_str(&body).unwrap_or_default();
        match answer["data"]["result"].as_array() {
            Some(series) if !series.is_empty() => break series.clone(),
            _ => assert!(Instant::now() < deadline, "{body}\n{}", shop.get("/metrics")),
        }
        thread::sleep(Duration::from_millis(100));
    };
    assert_eq!(series.len(), 1, "{series:?}");
    assert_eq!(series[0]["value"][1], "3", "{series:?}");
}
