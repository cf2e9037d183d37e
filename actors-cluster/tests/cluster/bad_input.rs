//! Values, frames and settings that are no good.

use bytes::BufMut;
use serde::Serialize;
use serde_bytes::Bytes;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

#[tokio::test]
async fn a_value_that_cannot_travel_fails_only_its_call() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&remote, 0..1).await;
    let counter = local.grain::<Counter>(0);
    for bad in 1..=3 {
        assert_eq!(failure(soon(counter.swap(Fussy(bad), 0)).await), (ErrorKind::Codec, false));
        assert_eq!(failure(soon(counter.swap(Fussy(0), bad)).await), (ErrorKind::Codec, true));
    }
    assert_eq!(failure(counter.repeat("x".repeat(17 << 20), 0).await), (ErrorKind::Codec, false));
    assert_eq!(failure(counter.repeat("x".into(), 17 << 20).await), (ErrorKind::Codec, true));
    for count in 1..=100 {
        assert_eq!(counter.note(0).await.unwrap(), count);
    }
}

/// A connection that has passed the handshake as a client.
async fn connect(silo: &Host) -> TcpStream {
    let mut greeting = b"ACTORS\0\x23\0\x01\0\x01\0\x04test\0".to_vec();
    [0, silo.status().id().unwrap(), 0].into_iter().for_each(|number| greeting.put_u64(number));
    let (mut socket, mut answer) = (TcpStream::connect(silo.address()).await.unwrap(), [0; 10]);
    socket.write_all(&greeting).await.unwrap();
    socket.read_exact(&mut answer).await.unwrap();
    assert_eq!(&answer, b"ACTORS\0\x02\0\x01");
    socket
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

#[derive(Serialize)]
enum Frame<'a> {
    Call(u64, (&'a str, &'a str, &'a Bytes, &'a str, &'a Bytes, Option<u64>, bool, &'a str)),
    Directory(&'a Bytes),
}

fn ask(kind: &str, key: &[u8], handler: &str, arguments: &[u8]) -> Vec<u8> {
    call("Ask", kind, key, handler, arguments)
}

fn call(op: &str, kind: &str, key: &[u8], handler: &str, arguments: &[u8]) -> Vec<u8> {
    let call = (op, kind, key.into(), handler, arguments.into(), Some(u64::MAX), false, "");
    framed(&rmp_serde::to_vec(&Frame::Call(0, call)).unwrap())
}

#[tokio::test]
async fn a_bad_frame_ends_its_connection_and_no_other() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&remote, 0..1).await;
    let held = tokio::spawn(local.grain::<Counter>(0).hold(0));
    until(|| world.log.tags(0) == [0]).await;

    let nested = [&b"\x81\xa4Ping\x82\xa5epoch\0\xa1x"[..], &[0x91; 100_000], &[0]].concat();
    let directory = rmp_serde::to_vec(&Frame::Directory(Bytes::new(b"x"))).unwrap();
    let mut frames = vec![u32::MAX.to_be_bytes().to_vec()];
    frames.extend([&[][..], b"\xc1nonsense", &nested, &directory].map(framed));
    for frame in frames {
        let mut socket = connect(&remote).await;
        socket.write_all(&frame).await.unwrap();
        assert!(matches!(soon(socket.read(&mut [0])).await, Ok(0) | Err(_)));
    }
    let mut truncated = connect(&remote).await;
    truncated.write_all(&ask("counter", &[1], "count", &[])[..10]).await.unwrap();
    soon(homes(&local, 10..30)).await;
    truncated.shutdown().await.unwrap();
    assert!(matches!(soon(truncated.read(&mut [0])).await, Ok(0) | Err(_)));

    world.log.release();
    assert_eq!(held.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn a_bad_call_in_a_good_frame_fails_alone() {
    let world = World::patient();
    let [silo, _directory] = world.silos().await;
    let nested = [&b"\xa3tag\xc5\x10\x01"[..], &[0x91; 4096], &[0]].concat();
    let mut calls = vec![
        (ask("nothing", &[0], "count", &[]), "Unsupported"),
        (ask("counter", &[0], "nothing", &[]), "Unsupported"),
        (ask("counter", b"\xa1x", "count", &[]), "bad key"),
        (ask("counter", &[0], "note", &[]), "missing"),
        (ask("counter", &[0], "note", b"\xa3tag\xc4\x09"), "cut short"),
        (ask("counter", &[0], "note", &nested), "nested"),
    ];
    // Some of these would fall in the other silo's partitions.
    calls
        .extend((0..8).map(|byte| (ask("counter", &vec![byte; 2 << 20], "count", &[]), "bad key")));
    let steps = ["$lock", "$prepare", "$commit", "$receipt"];
    calls.extend(steps.map(|step| (ask("counter", &[0], step, &[0xc1]), "Failed")));
    calls.push((ask("counter", &[0], "count", &[]), "Done"));
    assert_answers(&silo, calls).await;
}

#[tokio::test]
async fn a_request_for_a_lock_that_comes_after_its_release_locks_nothing() {
    let world = World::patient();
    let [silo] = world.silos().await;
    let step = |op, handler, arguments: Result<Vec<u8>, _>| {
        call(op, "counter", &[0], handler, &arguments.expect("they encode"))
    };
    let lock = |attempt: u64| {
        let request = ((attempt, attempt, "a.rs", 1, [0]), (1000, 1000, false));
        step("Ask", "$lock", rmp_serde::to_vec(&request))
    };
    let release = step("Tell", "$release", rmp_serde::to_vec(&(1, "Aborted")));
    assert_answers(&silo, vec![(release, "Done"), (lock(1), "lock is gone"), (lock(2), "Done")])
        .await;
}

/// Sends each frame over one connection, and looks for the text in its answer.
async fn assert_answers(silo: &Host, calls: Vec<(Vec<u8>, &str)>) {
    let mut socket = connect(silo).await;
    for (call, expected) in calls {
        socket.write_all(&call).await.unwrap();
        let mut answer = vec![0; soon(socket.read_u32()).await.unwrap() as usize];
        socket.read_exact(&mut answer).await.unwrap();
        let answer = String::from_utf8_lossy(&answer);
        assert!(answer.contains(expected), "no {expected:?} in {answer:?}");
    }
}

#[tokio::test]
async fn a_wrong_setting_says_what_to_do() {
    let world = World::patient();
    let (taken, good) = (world.silo(0).await, || world.cluster(&Switch::default()));
    let bare = |name| Cluster::new(name, MemoryMembership::new());
    let cases = [
        (bare("test").listen(([127, 0, 0, 1], 0)), ".plaintext()"),
        (bare("test").plaintext(), ".listen("),
        (bare("").plaintext(), "name"),
        (good().listen(([0, 0, 0, 0], 0)), ".advertise("),
        (good().advertise("localhost"), "port"),
        (good().timings(Timings::new(ms(100), ms(100), ms(1000))), "two heartbeats"),
        (good().listen(taken.address().parse::<std::net::SocketAddr>().unwrap()), "cannot listen"),
    ];
    for (cluster, expected) in cases {
        let error = soon(Silo::builder().cluster(cluster).start()).await.unwrap_err().to_string();
        assert!(error.contains(expected), "no {expected:?} in {error:?}");
    }
    let unshared = Silo::builder().store(MemoryStore::new()).cluster(good()).start().await;
    assert!(unshared.unwrap_err().to_string().contains("PostgresStore"));
}
