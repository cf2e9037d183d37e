//! Both sides of the limits on handshakes and frames.

use actors_core::{__private::host::CallError, ErrorKind};
use futures::FutureExt;
use serde::de::IgnoredAny;
use serde_bytes::Bytes;
use tokio::{
    net::TcpListener,
    time::{Instant, advance, sleep},
};

use super::*;
use crate::{
    sys::frozen_clock::frozen,
    transport::{Outbox, frame},
};

impl Server {
    /// Connections that have said nothing. A whole handshake follows, so the server has taken them.
    async fn silent(&mut self, count: usize) -> Vec<Stream> {
        let mut streams = Vec::new();
        for _ in 0..count {
            streams.push(Stream::Left(net::dial(&self.address).await.unwrap()));
            tokio::task::yield_now().await;
        }
        self.dial(&Security::Plaintext).await.unwrap();
        self.served.recv().await.unwrap();
        streams
    }
}

/// Greets with a body of this many bytes.
async fn is_welcome(stream: &mut Stream, bytes: usize) -> bool {
    let mut body = handshake::greeting("shop", HELLO);
    body.resize(bytes, 0);
    handshake::send(stream, &body).await.is_ok()
        && handshake::receive(stream).await.is_ok_and(|reply| handshake::read_reply(&reply).is_ok())
}

#[tokio::test(start_paused = true)]
async fn a_handshake_has_1024_bytes_and_5_seconds() {
    for (bytes, millis, passes) in [(1024, 4999, true), (1025, 0, false), (1024, 5001, false)] {
        let mut server = frozen(Server::start(Security::Plaintext)).await;
        let mut streams = frozen(server.silent(1)).await;
        sleep(Duration::from_millis(millis)).await;
        assert_eq!(frozen(is_welcome(&mut streams[0], bytes)).await, passes);
    }
    let (silent, began) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Instant::now());
    let address = silent.local_addr().unwrap().to_string();
    dial(&address, &Security::Plaintext, "shop", HELLO).await.unwrap_err();
    assert_eq!(began.elapsed(), Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn the_257th_handshake_drops_only_the_oldest() {
    let _alone = FLOOD.lock().await;
    for (under_way, keeps_oldest) in [(256, true), (257, false)] {
        frozen(async {
            let mut server = Server::start(Security::Plaintext).await;
            let mut streams = server.silent(under_way - 1).await;
            assert_eq!(is_welcome(&mut streams[0], 100).await, keeps_oldest);
            assert!(is_welcome(&mut streams[1], 100).await);
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn warnings_past_10_in_10_seconds_are_only_counted() {
    frozen(async {
        let mut server = Server::start(Security::Plaintext).await;
        server.silent(0).await;
        for (millis, refused, lines) in [(0, 10, 10), (0, 1, 10), (9999, 1, 10), (1, 1, 11)] {
            advance(Duration::from_millis(millis)).await;
            drop(server.silent(refused).await);
            server.silent(0).await;
            assert_eq!(server.lines.len(), lines);
        }
        let last = std::iter::from_fn(|| server.lines.try_recv().ok()).last().unwrap();
        let left_out = last.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next();
        assert_eq!(left_out, Some("2"), "{last}");
    })
    .await;
}

#[test]
fn a_frame_has_8_levels() {
    for (levels, fits) in [(8, true), (9, false)] {
        let nested = [vec![0x91; levels], vec![0]].concat();
        assert_eq!(frame::decode::<IgnoredAny>(&nested).is_ok(), fits);
    }
}

#[test]
fn a_cause_is_cut_after_4096_characters() {
    for length in [4096, 4097] {
        let error = CallError::not_run(ErrorKind::Storage).because("é".repeat(length));
        assert_eq!(frame::cause_of(&error), Some("é".repeat(4096)));
    }
}

/// A host reads its next frame only once there is room.
#[test]
fn an_outbox_has_no_room_from_32_mib_on() {
    const HEADERS: usize = 4 + 5;
    for (bytes, has_room) in [((32 << 20) - 1, true), (32 << 20, false)] {
        let outbox = Outbox::default();
        outbox.push(&Bytes::new(&vec![0; bytes - HEADERS]));
        assert_eq!(outbox.room().now_or_never().is_some(), has_room);
    }
}
