//! Runs the `chat` program, and talks to it over websockets.
#![cfg(unix)]

mod client;
#[path = "../server/mod.rs"]
mod server;

use std::{path::Path, process::Command, time::Duration};

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    client::Client,
    server::{PATIENCE, Server, agent},
};

const CLEAN: &str = "stopped: 0 killed, 0 dead letters";

fn start(folder: &Path) -> Server {
    Server::start(
        Command::new(env!("CARGO_BIN_EXE_chat")).arg(folder.join("chat.db")).arg("127.0.0.1:0"),
    )
}

fn get(server: &Server, path: &str) -> String {
    let url = format!("http://{}{path}", server.address);
    agent().get(url).call().unwrap().body_mut().read_to_string().unwrap()
}

async fn await_status(server: &Server, connections: u32, rooms: u32, answers: u32) {
    let expected = json!({ "connections": connections, "rooms": rooms, "answers": answers });
    let status = || serde_json::from_str::<Value>(&get(server, "/status")).unwrap();
    let reached = async {
        while status() != expected {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, reached).await.unwrap_or_else(|_| panic!("{}", status()));
}

fn stored_lines(folder: &Path, room: &str) -> Vec<String> {
    let database = rusqlite::Connection::open(folder.join("chat.db")).unwrap();
    let mut select =
        database.prepare("SELECT text FROM lines WHERE room = ?1 ORDER BY id").unwrap();
    select.query_map([room], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_room_has_presence_and_history_and_exists_only_while_somebody_is_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    assert!(get(&server, "/").contains("<title>Chat</title>"));
    let (room, text) = ("%E6%9D%B1%2F%27", "<b>'; DROP TABLE lines; --");
    let mut ada = Client::join(&server.address, room, "ada").await;
    ada.say(text).await.unwrap();
    let bob = Client::join(&server.address, room, "bob").await;
    assert_eq!(bob.welcome["members"], json!(["ada"]));
    assert_eq!(ada.next_of("joined").await["name"], "bob");
    await_status(&server, 2, 1, 0).await;
    assert!(get(&server, "/dashboard/api/silos").contains(r#""active":1"#));
    drop(bob);
    assert_eq!(ada.next_of("left").await["name"], "bob");
    drop(ada);
    await_status(&server, 0, 0, 0).await;

    let late = Client::join(&server.address, room, "eve").await;
    let lines = json!([{ "from": "ada", "text": text }]);
    assert_eq!(late.welcome, json!({ "type": "welcome", "members": [], "lines": lines }));
    server.signal(Signal::INT);
    assert_eq!(server.closed(), [CLEAN]);
    assert_eq!(stored_lines(folder.path(), "東/'"), [text]);
}

#[tokio::test]
async fn a_file_that_is_locked_for_a_while_stalls_nobody_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    let backup = rusqlite::Connection::open(folder.path().join("chat.db")).unwrap();
    backup.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut ada = Client::join(&server.address, "lobby", "ada").await;
    // More than one second's worth, so that flushes fail meanwhile.
    for line in 0..15 {
        ada.say(&line.to_string()).await.unwrap();
    }
    let bob = Client::join(&server.address, "lobby", "bob").await;
    assert_eq!(bob.welcome["lines"].as_array().unwrap().len(), 15);
    server.signal(Signal::INT);
    while ada.next().await.is_some() {}
    drop(backup);
    assert_eq!(server.closed(), [CLEAN]);
    assert_eq!(stored_lines(folder.path(), "lobby"), ada.lines);
}

#[tokio::test]
async fn joins_that_race_the_last_leave_end_up_in_one_room() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    for _ in 0..50 {
        let join = |name| Client::join(&server.address, "lobby", name);
        let (mut ada, mut bob) = tokio::join!(join("ada"), join("bob"));
        ada.say("hello").await.unwrap();
        assert_eq!(bob.next_of("line").await["from"], "ada");
    }
}

#[tokio::test]
async fn lines_past_the_rate_limit_are_refused_and_one_that_is_too_long_ends_the_connection() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    let mut client = Client::join(&server.address, "lobby", "ada").await;
    for _ in 0..100 {
        client.send("spam").await;
    }
    assert_eq!(client.next_of("notice").await["text"], "not sent: at most 10 lines a second");
    client.send(&"x".repeat(4097)).await;
    while client.next().await.is_some() {}
    server.signal(Signal::INT);
    assert_eq!(server.closed(), [CLEAN]);
    let stored = stored_lines(folder.path(), "lobby");
    assert!((10..100).contains(&stored.len()) && stored.iter().all(|line| line == "spam"));
}

#[tokio::test]
async fn the_bot_streams_its_answer_and_stops_when_its_reader_leaves_or_asks_again() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    // Its answer would take longer than the test waits.
    let endless = format!("/bot {}", "a ".repeat(2000));
    let mut client = Client::join(&server.address, "lobby", "ada").await;
    client.send(&endless).await;
    assert_eq!(client.next_of("word").await["text"], "You");
    client.send("/bot why?").await;
    while client.next_of("word").await["text"] != "why?" {}
    client.next_of("answered").await;
    await_status(&server, 1, 1, 0).await;

    client.send(&endless).await;
    await_status(&server, 1, 1, 1).await;
    drop(client);
    await_status(&server, 0, 0, 0).await;
}

const ROOMS: usize = 10;
const TALKERS: usize = 16;
const DEAF: usize = 4;
/// With 1 KB in each, the talkers of a room say more than its backlog and a deaf client's buffers hold.
const LINES_EACH: usize = 40;

/// Talks until the server goes, and reports the number of each line that it has seen accepted.
async fn talk(mut client: Client, said: mpsc::UnboundedSender<usize>) -> Client {
    for count in 1.. {
        if client.say(&format!("{} {count:<1000}", client.name)).await.is_none() {
            break;
        }
        said.send(count).unwrap();
    }
    client
}

#[tokio::test]
async fn deaf_clients_stall_no_room_and_a_shutdown_under_load_stores_every_accepted_line() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    let (mut talkers, mut deaf) = (Vec::new(), Vec::new());
    for room in 0..ROOMS {
        for number in 0..TALKERS + DEAF {
            let client =
                Client::join(&server.address, &room.to_string(), &format!("n{number}")).await;
            if number < TALKERS { &mut talkers } else { &mut deaf }.push(client);
        }
    }
    await_status(&server, 200, 10, 0).await;

    let (said, mut counts) = mpsc::unbounded_channel();
    let talk = |client| tokio::spawn(talk(client, said.clone()));
    let talkers = Vec::from_iter(talkers.into_iter().map(talk));
    for _ in 0..ROOMS * TALKERS {
        let said_enough = async { while counts.recv().await != Some(LINES_EACH) {} };
        timeout(PATIENCE, said_enough).await.expect("a talker has stalled");
    }
    // One in each room reads after all, and finds that the room has gone on without it.
    for client in deaf.iter_mut().step_by(DEAF) {
        while client.next().await.is_some() {}
        assert_eq!(client.farewell.as_deref(), Some("you fell too far behind"));
        assert!(client.lines.len() < TALKERS * LINES_EACH);
    }

    // The signal comes in the midst of a burst, while the other deaf clients still have their sockets full.
    while counts.try_recv().is_ok() {}
    for _ in 0..300 {
        timeout(PATIENCE, counts.recv()).await.unwrap();
    }
    server.signal(Signal::TERM);
    let talkers = Vec::from_iter(join_all(talkers).await.into_iter().map(Result::unwrap));
    assert_eq!(server.closed(), [CLEAN]);
    for (room, talkers) in talkers.chunks(TALKERS).enumerate() {
        let stored = stored_lines(folder.path(), &room.to_string());
        for talker in talkers.iter().chain([&deaf[room * DEAF]]) {
            let (seen, kept) = (talker.lines.len(), stored.len());
            assert!(stored.starts_with(&talker.lines), "{seen} lines were seen, and {kept} stored");
        }
    }
}
