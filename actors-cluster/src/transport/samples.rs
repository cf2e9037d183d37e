//! Both directions of the handshake, against the samples of every version.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{Hello, Stream, handshake::*};
use crate::{samples, sys::net};

/// The two ends of a connection.
async fn pair() -> (Stream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let local = net::dial(&listener.local_addr().unwrap().to_string()).await.unwrap();
    (Stream::Left(local), listener.accept().await.unwrap().0)
}

/// Pins the bytes that sending `body` puts on a socket, and receives each sample from one.
async fn bodies(name: &str, body: &[u8]) -> Vec<Vec<u8>> {
    let ((mut local, mut remote), mut written) = (pair().await, Vec::new());
    send(&mut local, body).await.unwrap();
    local.shutdown().await.unwrap();
    remote.read_to_end(&mut written).await.unwrap();
    let mut bodies = Vec::new();
    for sample in samples::pinned(&format!("handshake/{name}"), &written) {
        let (mut local, mut remote) = pair().await;
        remote.write_all(&sample).await.unwrap();
        drop(remote);
        bodies.push(receive(&mut local).await.unwrap());
    }
    bodies
}

#[tokio::test]
async fn each_greeting_matches_its_samples() {
    for (name, from) in [("from-silo", Some(0x0102_0304_0506_0708)), ("from-client", None)] {
        let hello = Hello { from, to: u64::MAX - 1, epoch: 300 };
        for body in bodies(name, &greeting("shöp", hello)).await {
            assert_eq!(read_greeting(&body, "shöp").unwrap().1, hello);
        }
    }
}

#[tokio::test]
async fn each_answer_matches_its_samples() {
    for (body, version) in bodies("welcome", &welcome(2)).await.into_iter().zip([1, 2]) {
        assert_eq!(read_reply(&body), Ok(version));
    }
    for body in bodies("refusal", &refusal("not a mëmber")).await {
        assert!(read_reply(&body).unwrap_err().ends_with(": not a mëmber"));
    }
}
