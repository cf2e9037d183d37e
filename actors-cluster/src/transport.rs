//! Connections between silos, and from clients: TCP, mutual TLS, a handshake, and then frames.
//!
//! `dial.rs` and `accept.rs` are the two ends, `handshake.rs` and `frame.rs` are what they send, and
//! `identity.rs` holds their certificates. Nothing here acts on a frame.

mod accept;
mod dial;
pub(crate) mod frame;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod handshake;
mod identity;
mod outbox;
#[cfg(test)]
mod samples;
#[cfg(test)]
mod tests;

use std::{io, time::Duration};

use bytes::BytesMut;
use futures::StreamExt;
use serde::Serialize;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio_rustls::TlsStream;
use tokio_util::{
    codec::{FramedRead, LengthDelimitedCodec},
    either::Either,
};

pub use self::identity::{Identity, IdentityError};
pub(crate) use self::{accept::accept_all, dial::dial, outbox::Outbox};
use crate::sys::net::Socket;

/// A longer frame closes the connection.
pub(crate) const MAX_FRAME_BYTES: usize = 17 << 20;
/// For connecting, TLS and the handshake together, on either side.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);

pub(crate) type Stream = Either<Socket, Box<TlsStream<Socket>>>;
pub(crate) type Frames = FramedRead<ReadHalf<Stream>, LengthDelimitedCodec>;

#[derive(Clone, Debug)]
pub(crate) enum Security {
    Plaintext,
    Tls(Identity),
}

/// What the side that dials says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hello {
    /// `None` for a client.
    pub from: Option<u64>,
    pub to: u64,
    pub epoch: u64,
}

#[derive(Debug)]
pub(crate) struct Connection {
    pub frames: Frames,
    /// Takes a 4-byte big-endian length and then the bytes. TLS may hold some back until a flush.
    pub writer: WriteHalf<Stream>,
    version: u16,
}

impl Connection {
    fn new(stream: Stream, version: u16) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        let frames =
            LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_read(reader);
        Self { frames, writer, version }
    }

    /// Whether the peer speaks only protocol 1, which has neither `Check` nor `Abandon`.
    pub(crate) fn speaks_protocol_1(&self) -> bool {
        self.version == 1
    }
}

/// The next frame, or `None` if the peer has hung up. It is cancel safe.
pub(crate) async fn read_frame(frames: &mut Frames) -> Result<Option<BytesMut>, String> {
    let frame = frames.next().await.filter(|frame| !frame.as_ref().is_err_and(is_hang_up));
    frame.transpose().map_err(|error| error.to_string())
}

/// Writes one frame at once, without an [`Outbox`].
pub(crate) async fn write_frame(
    writer: &mut WriteHalf<Stream>,
    frame: &impl Serialize,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    frame::encode(frame, &mut bytes);
    writer.write_all(&bytes).await?;
    writer.flush().await
}

/// Runs a connection's writer, and never resolves. After a write has failed, what the peer has sent is
/// still worth reading, and the reader then sees the end too.
pub(crate) async fn write_ignoring_errors<T>(write: impl Future<Output = io::Result<()>>) -> T {
    let _failed = write.await;
    std::future::pending().await
}

/// Whether I/O failed only because the peer has gone. Frames have lengths, so TLS's `close_notify`
/// adds nothing.
pub(crate) fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)
}
