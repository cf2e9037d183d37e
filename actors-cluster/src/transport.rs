//! Connections between silos, and from clients: TCP, mutual TLS, a handshake, and then frames.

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

use tokio::{
    io::{ReadHalf, WriteHalf},
    net::TcpStream,
};
use tokio_rustls::TlsStream;
use tokio_util::{
    codec::{FramedRead, LengthDelimitedCodec},
    either::Either,
};

pub use self::identity::{Identity, IdentityError};
pub(crate) use self::{accept::accept_all, dial::dial, outbox::Outbox};

pub(crate) const MAX_FRAME_BYTES: usize = 17 << 20;
/// For connecting, TLS and the handshake together, on either side.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);

pub(crate) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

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
    pub frames: FramedRead<ReadHalf<Stream>, LengthDelimitedCodec>,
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
    pub(crate) fn is_version_1(&self) -> bool {
        self.version == 1
    }
}

/// Whether a read failed only because the peer has gone. Frames have lengths, so TLS's `close_notify`
/// adds nothing.
pub(crate) fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)
}
