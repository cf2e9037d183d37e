//! The first message in each direction. Numbers are big-endian.
//!
//! Each is `ACTORS`, a `u16` length of at most 1024, and a body. A text is a `u16` length and UTF-8.
//! Bytes after the known fields are ignored, so that a later release can add more.
//!
//! - Greeting: the oldest and newest version (`u16` each), the cluster's name (text), 1 for a silo or
//!   0 for a client (`u8`), and then from, to and epoch (`u64` each).
//! - Reply: the chosen version (`u16`), or 0 and the reason for refusing (text).

use std::{io, ops::RangeInclusive};

use actors_grains::__private::tls;
use bytes::{Buf, BufMut, TryGetError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Hello, Stream};

const MAGIC: &[u8; 6] = b"ACTORS";
const VERSIONS: RangeInclusive<u16> = 1..=2;
/// A longer body closes the connection.
const MAX_BODY_BYTES: usize = 1024;
const MAX_TEXT_BYTES: usize = 512;

pub(super) fn greeting(cluster: &str, hello: Hello) -> Vec<u8> {
    let mut body = Vec::new();
    body.put_u16(*VERSIONS.start());
    body.put_u16(*VERSIONS.end());
    put_text(&mut body, cluster);
    body.put_u8(hello.from.is_some().into());
    body.put_u64(hello.from.unwrap_or(0));
    body.put_u64(hello.to);
    body.put_u64(hello.epoch);
    body
}

/// The version to speak and who is calling, or the reason to refuse.
pub(super) fn read_greeting(mut body: &[u8], cluster: &str) -> Result<(u16, Hello), String> {
    let offered = body.try_get_u16().map_err(short)?..=body.try_get_u16().map_err(short)?;
    let version = *offered.end().min(VERSIONS.end());
    if !offered.contains(&version) || !VERSIONS.contains(&version) {
        return Err(format!(
            "the caller speaks protocol versions {offered:?}, and the silo {VERSIONS:?}"
        ));
    }
    let wanted = get_text(&mut body).map_err(short)?;
    if wanted != cluster.as_bytes() {
        let wanted = String::from_utf8_lossy(wanted);
        return Err(format!("the silo is in the cluster {cluster:?}, not {wanted:?}"));
    }
    let is_silo = body.try_get_u8().map_err(short)? != 0;
    let mut number = || body.try_get_u64().map_err(short);
    Ok((version, Hello { from: is_silo.then_some(number()?), to: number()?, epoch: number()? }))
}

pub(super) fn welcome(version: u16) -> Vec<u8> {
    version.to_be_bytes().into()
}

pub(super) fn refusal(reason: &str) -> Vec<u8> {
    let mut body = vec![0, 0];
    put_text(&mut body, reason);
    body
}

/// The version to speak, or why there is none.
pub(super) fn read_reply(mut body: &[u8]) -> Result<u16, String> {
    match body.try_get_u16().map_err(short)? {
        0 => {
            let reason = String::from_utf8_lossy(get_text(&mut body).map_err(short)?);
            Err(format!("it refused: {}", reason.replace(char::is_control, " ")))
        }
        version if VERSIONS.contains(&version) => Ok(version),
        version => Err(format!("it chose protocol version {version}, which was not offered")),
    }
}

pub(super) async fn send(stream: &mut Stream, body: &[u8]) -> Result<(), String> {
    let message = [MAGIC, &(body.len() as u16).to_be_bytes()[..], body].concat();
    stream.write_all(&message).await.map_err(explain)?;
    stream.flush().await.map_err(explain)
}

/// Reads nothing beyond the message, since frames may follow at once.
pub(super) async fn receive(stream: &mut Stream) -> Result<Vec<u8>, String> {
    let mut magic = [0; MAGIC.len()];
    stream.read_exact(&mut magic).await.map_err(explain)?;
    match &magic {
        MAGIC => {}
        // A TLS alert or handshake record.
        [21 | 22, 3, ..] => return Err("the peer uses TLS, and this side plain text".into()),
        _ => return Err("the peer does not speak the cluster's protocol".into()),
    }
    let length = usize::from(stream.read_u16().await.map_err(explain)?);
    if length > MAX_BODY_BYTES {
        return Err(format!("a handshake of {length} bytes is over the limit of {MAX_BODY_BYTES}"));
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await.map_err(explain)?;
    Ok(body)
}

/// Puts a failure of TCP or TLS in an operator's words.
pub(super) fn explain(error: io::Error) -> String {
    use rustls::{Error, InvalidMessage::InvalidContentType};
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(Error::InvalidMessage(InvalidContentType)) => {
            "the peer uses plain text, and this side TLS".into()
        }
        Some(other) => format!("TLS failed: {}", tls::explain(other)),
        None if error.kind() == io::ErrorKind::UnexpectedEof => {
            "the peer closed the connection during the handshake".into()
        }
        None => error.to_string(),
    }
}

fn put_text(body: &mut Vec<u8>, text: &str) {
    let text = &text.as_bytes()[..text.len().min(MAX_TEXT_BYTES)];
    body.put_u16(text.len() as u16);
    body.put_slice(text);
}

fn get_text<'a>(body: &mut &'a [u8]) -> Result<&'a [u8], TryGetError> {
    let requested = body.try_get_u16()?.into();
    let available = body.len();
    body.split_off(..requested).ok_or(TryGetError { requested, available })
}

fn short(_: TryGetError) -> String {
    "the handshake is cut short".into()
}
