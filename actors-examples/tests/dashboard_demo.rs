//! The `dashboard` example.

mod server;

use std::{process::Command, time::Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::server::{PATIENCE, Server, agent};

#[test]
fn what_is_planted_stands_first() {
    let server = Server::start(&mut Command::new(env!("CARGO_BIN_EXE_dashboard")));
    let get = |resource: &str| -> Value {
        let url = format!("http://{}/dashboard/api/{resource}", server.address);
        serde_json::from_reader(agent().get(url).call().unwrap().body_mut().as_reader()).unwrap()
    };
    let is_cause = |actor: &&Value| actor["waiting_for"] == Value::Array(Vec::new());
    let began = Instant::now();
    loop {
        let activity = get("activity");
        let cause = activity["stuck"].as_array().unwrap().iter().find(is_cause);
        if cause.is_some_and(|it| it["running"] == "print_label")
            && activity["busiest"][0]["key"] == "espresso-machine"
        {
            break;
        }
        assert!(began.elapsed() < PATIENCE, "{activity}");
    }
    let paused = get("grain?type=product&key=gift-card");
    assert_eq!(paused["stored"]["inbox"][0]["arguments"], r#"{"units":0}"#);
    server.signal(Signal::INT);
    server.closed();
}
