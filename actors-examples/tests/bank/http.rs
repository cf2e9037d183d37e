//! The `bank-http` program, and its `Idempotency-Key` header.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
};

use actors_examples::bank::Entry;
use ureq::Agent;

use crate::rig::{PATIENCE, audited_histories, open_bank};

/// Dropping it sends SIGKILL.
struct Server {
    child: Child,
    url: String,
}

impl Server {
    fn start(file: &Path) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bank-http"));
        let child = command.arg(file).arg("127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { child, url: String::new() };
        let line = BufReader::new(server.child.stdout.take().unwrap()).lines().next().unwrap();
        server.url = line.unwrap().strip_prefix("listening: ").unwrap().to_owned();
        server
    }

    /// Pays from account 3, and gives the status and the body.
    fn transfer(&self, payee: u32, cents: u64, key: Option<&str>) -> String {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = Agent::from(config.timeout_global(Some(PATIENCE)).build());
        let mut request = agent.post(format!("{}/accounts/3/transfers", self.url));
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let body = format!(r#"{{"payee": {payee}, "cents": {cents}}}"#);
        let mut response = request.content_type("application/json").send(body).unwrap();
        format!("{} {}", response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[tokio::test]
async fn a_request_with_a_key_pays_once_at_the_same_time_and_after_sigkill() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    let server = Server::start(file);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(server.transfer(4, 250, Some("rent")), "201 0"));
        }
    });
    drop(server);

    let server = Server::start(file);
    assert_eq!(server.transfer(4, 250, Some("rent")), "201 0");
    assert_eq!(server.transfer(4, 251, Some("rent")), "422 the key belongs to another transfer");
    assert_eq!(server.transfer(4, 1, None), "201 1");
    assert_eq!(server.transfer(4, 1, None), "201 2");
    drop(server);

    let received = [250, 1, 1].map(|cents| Entry::Received { payer: 3, cents });
    assert_eq!(audited_histories(&open_bank(file).await).await[4], received);
}

#[test]
fn a_refusal_has_its_status() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(&folder.path().join("bank.db"));
    assert_eq!(server.transfer(4, u64::MAX, Some("a")), "409 insufficient funds");
    assert_eq!(server.transfer(50, 1, Some("b")), "404 there is no account 50");
    for key in ["", &"k".repeat(256)] {
        assert_eq!(server.transfer(4, 1, Some(key)), "400 a key has 1 to 255 ASCII characters");
    }
}
