//! Who gets in, and what the others cost.

use std::sync::Arc;

use futures::StreamExt;
use rustls::{ClientConfig, RootCertStore};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{super::accept::MAX_HANDSHAKES, *};

async fn send_raw(server: &Server, body: &[u8]) -> Result<u16, String> {
    let mut stream = Stream::Left(net::dial(&server.address).await.unwrap());
    handshake::send(&mut stream, body).await?;
    handshake::read_reply(&handshake::receive(&mut stream).await?)
}

async fn is_closed(stream: &mut TcpStream) -> bool {
    !matches!(stream.read(&mut [0]).await, Ok(1))
}

#[tokio::test]
async fn frames_pass_both_ways_up_to_the_limit() {
    for security in [Security::Plaintext, Authority::new().security()] {
        let mut server = Server::start(security.clone()).await;
        for hello in [HELLO, Hello { from: None, ..HELLO }, Hello { from: Some(0), ..HELLO }] {
            let mut local = dial(&server.address, &security, "shop", hello).await.unwrap();
            let (heard, mut remote) = server.served.recv().await.unwrap();
            assert_eq!(heard, hello);
            remote.writer.write_all(b"\0\0\0\x02hi").await.unwrap();
            assert_eq!(local.frames.next().await.unwrap().unwrap(), b"hi"[..]);

            let size = if hello == HELLO { MAX_FRAME_BYTES } else { 0 };
            let write = async {
                local.writer.write_u32(size as u32).await.unwrap();
                local.writer.write_all(&vec![7; size]).await.unwrap();
                local.writer.flush().await.unwrap();
            };
            assert_eq!(tokio::join!(write, remote.frames.next()).1.unwrap().unwrap().len(), size);

            remote.writer.write_u32(MAX_FRAME_BYTES as u32 + 1).await.unwrap();
            local.frames.next().await.unwrap().unwrap_err();
            assert!(local.frames.read_buffer().capacity() < 1 << 20);
        }
    }
}

#[test]
fn the_greeting_keeps_its_bytes() {
    let numbers = [1, 2, u64::MAX].map(u64::to_be_bytes).concat();
    let expected = [b"\0\x01\0\x02\0\x04shop\x01", &numbers[..]].concat();
    assert_eq!(handshake::greeting("shop", HELLO), expected);
    for length in 0..expected.len() {
        says(&handshake::read_greeting(&expected[..length], "shop").unwrap_err(), "cut short");
    }
}

#[tokio::test]
async fn both_sides_learn_why_a_greeting_is_refused() {
    let security = Authority::new().security();
    let mut server = Server::start(security.clone()).await;
    let error = dial(&server.address, &security, "ba\nnk", HELLO).await.unwrap_err();
    says(&error, r#"the cluster "shop", not "ba\nnk""#);
    server.refused("the cluster").await;
    let error = dial(&server.address, &security, "shop", Hello { to: 3, ..HELLO }).await;
    says(&error.unwrap_err(), "it refused: not me");
    server.refused(r"not\nme").await;
}

#[tokio::test]
async fn a_later_release_is_let_in_only_if_it_shares_a_version() {
    let mut server = Server::start(Security::Plaintext).await;
    says(&send_raw(&server, &[0, 3, 0, 4]).await.unwrap_err(), "versions 3..=4");
    server.refused("versions 3..=4").await;
    says(&send_raw(&server, &[0; 1025]).await.unwrap_err(), "over the limit");
    server.refused("over the limit").await;
    let mut later = handshake::greeting("shop", HELLO);
    later[3] = 9;
    later.extend(b"more fields");
    assert_eq!(send_raw(&server, &later).await, Ok(2));
    assert_eq!(server.served.recv().await.unwrap().0, HELLO);
    says(&handshake::read_reply(&[0, 3]).unwrap_err(), "not offered");
}

#[tokio::test]
async fn plain_text_and_tls_refuse_each_other() {
    let tls = Authority::new().security();
    let mut server = Server::start(tls.clone()).await;
    says(&server.dial(&Security::Plaintext).await.unwrap_err(), "peer uses TLS");
    server.refused("peer uses plain text").await;
    let mut server = Server::start(Security::Plaintext).await;
    says(&server.dial(&tls).await.unwrap_err(), "peer uses plain text");
    server.refused("peer uses TLS").await;
}

#[tokio::test]
async fn a_missing_or_foreign_certificate_is_refused() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let mut server = Server::start(ours.security()).await;
    says(&server.dial(&theirs.security()).await.unwrap_err(), "not signed by the authority");
    server.refused("refused this side's certificate").await;

    let (certificate, key) = theirs.issue("127.0.0.1", |_| {});
    let trusting = Identity::from_pem(ours.0.pem() + &theirs.0.pem(), certificate, key).unwrap();
    says(&server.dial(&Security::Tls(trusting)).await.unwrap_err(), "this side's certificate");
    server.refused("not signed by the authority").await;

    let mut roots = RootCertStore::empty();
    roots.add(ours.0.der().clone()).unwrap();
    let builder =
        ClientConfig::builder_with_provider(actors_grains::__private::tls::provider().unwrap());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let nameless = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    let tcp = TcpStream::connect(&server.address).await.unwrap();
    let tls =
        tokio_rustls::TlsConnector::from(nameless).connect("127.0.0.1".try_into().unwrap(), tcp);
    says(&tls.await.unwrap().read_u8().await.unwrap_err().to_string(), "CertificateRequired");
    server.refused("no certificates").await;
}

#[tokio::test(start_paused = true)]
async fn each_side_gives_up_on_a_stalled_handshake() {
    for security in [Security::Plaintext, Authority::new().security()] {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = silent.local_addr().unwrap().to_string();
        says(&dial(&address, &security, "shop", HELLO).await.unwrap_err(), "no answer in 5s");

        let mut server = Server::start(security).await;
        let mut stalled = TcpStream::connect(&server.address).await.unwrap();
        server.refused("no handshake in 5s").await;
        assert!(is_closed(&mut stalled).await);
    }
}

#[tokio::test]
async fn a_flood_drops_the_oldest_and_lets_a_good_peer_in() {
    let _alone = FLOOD.lock().await;
    let security = Authority::new().security();
    let mut server = Server::start(security.clone()).await;
    let mut stalled = Vec::new();
    for _ in 0..MAX_HANDSHAKES + 30 {
        stalled.push(TcpStream::connect(&server.address).await.unwrap());
    }
    server.dial(&security).await.unwrap();
    for oldest in &mut stalled[..31] {
        assert!(is_closed(oldest).await);
    }
    says(&server.lines.recv().await.unwrap(), "dropped the oldest");
    assert_eq!(server.lines.len(), 9, "the other warnings are left out");

    server.task.abort();
    assert!(is_closed(stalled.last_mut().unwrap()).await);
}

/// Linux fails every `accept` on a listener that was shut down, as it does when files run out.
#[cfg(target_os = "linux")]
#[tokio::test(start_paused = true)]
async fn accept_errors_neither_end_nor_spin_the_loop() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap();
    let same = std::net::TcpStream::from(std::os::fd::OwnedFd::from(listener.try_clone().unwrap()));
    let listener = TcpListener::from_std(listener).unwrap();
    #[cfg(feature = "_simulation")]
    let listener = Listener::Tcp(listener);
    let mut server = Server::on(listener, Security::Plaintext);
    same.shutdown(std::net::Shutdown::Read).unwrap();
    // The eleventh comes in the next window, which a paused clock reaches only if the loop rests.
    for _ in 0..11 {
        server.refused("cannot accept").await;
    }
    assert!(!server.task.is_finished());
}

/// Linux leaves further connections unanswered while a listener's backlog is full.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_silent_address_does_not_hide_the_next() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (silent, live) =
        (socket.listen(0).unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let addresses = [&silent, &live].map(|listener| listener.local_addr().unwrap());
    let _backlog = TcpStream::connect(addresses[0]).await.unwrap();
    let connect = crate::sys::net::connect_to_any(addresses.into());
    let tcp = tokio::time::timeout(Duration::from_secs(60), connect).await.unwrap().unwrap();
    assert_eq!(tcp.peer_addr().unwrap(), addresses[1]);
}
