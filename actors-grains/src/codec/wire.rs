//! A grain's arguments and replies as bytes, so that they can reach another machine.
//!
//! Arguments are sent by name, as pairs of a MessagePack string and a binary that holds the value. One
//! that the sender did not know is read as nil, so a new `Option` argument breaks no older caller.

use std::{future::poll_fn, task::Waker};

use actors_core::{
    __private::{
        host::{BoxError, CallError, ReplyTo, channel},
        macros::{Carries, Codec, Handlers, Wire},
    },
    ErrorKind,
};
use futures::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};

use crate::codec::{self, Bounds, fields};

pub(super) const NIL: &[u8] = &[0xc0];

/// The codec of grains.
#[derive(Debug)]
pub struct MessagePack;

/// The arguments of one call, as far as they have been written.
#[derive(Default)]
pub struct Arguments {
    /// Their names and values.
    pub bytes: Vec<u8>,
    /// They are for a digest, so equal values must be written alike.
    pub(crate) is_hashed: bool,
}

actors_core::__private::host::opaque_debug!(Arguments);

/// Encodes and decodes the replies of one handler, for code that does not know their type.
#[derive(Clone, Copy, Debug)]
pub struct ReplyCodec {
    /// Opens an ask whose value is wanted as bytes.
    pub open: fn() -> (ReplyTo, EncodedReply),
    /// Stores a value that came as bytes.
    pub put: fn(&ReplyTo, &[u8]) -> Result<(), BoxError>,
    /// Encodes the value of a reply that is [kept](ReplyTo::keep), and checks that it would decode.
    pub encode_kept: EncodeKept,
}

type EncodeKept = fn(&ReplyTo) -> Option<Result<Vec<u8>, BoxError>>;

/// An ask's outcome.
pub type EncodedReply = BoxFuture<'static, Result<Vec<u8>, CallError>>;

impl Codec for MessagePack {
    type Writer = Arguments;
    type Reader<'a> = &'a [u8];
    type ReplyCodec = ReplyCodec;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Carries<T> for MessagePack {
    fn write(out: &mut Arguments, name: &'static str, value: &T) -> Result<(), BoxError> {
        let value = codec::encode_within(&Bounds::of_value().sorting_sets(out.is_hashed), value);
        let value = value.map_err(|cause| format!("argument `{name}`: {cause}"))?;
        fields::write(&mut out.bytes, name, &value)
    }

    fn read(from: &mut &[u8], name: &'static str) -> Result<T, BoxError> {
        let value = fields::find(from, name)?;
        codec::decode(value.unwrap_or(NIL)).map_err(|cause| match value {
            Some(_) => format!("argument `{name}`: {cause}").into(),
            None => format!("argument `{name}` is missing").into(),
        })
    }

    fn reply_codec() -> ReplyCodec {
        ReplyCodec {
            open: || {
                let (reply, mut receiver) = channel::<T>(Waker::noop());
                let encoded = async move {
                    let value = poll_fn(|task| receiver.poll(task.waker())).await?;
                    codec::encode(&value)
                        .map_err(|cause| CallError::maybe_run(ErrorKind::Codec).because(cause))
                };
                (reply, Box::pin(encoded))
            },
            put: |reply, encoded| codec::decode::<T>(encoded).map(|value| drop(reply.put(value))),
            encode_kept: |reply| {
                let encoded = reply.read_kept(codec::encode::<T>)?;
                Some(encoded.and_then(|value| codec::verify::<T>(&value).map(|()| value)))
            },
        }
    }
}

/// A grain type's [`Wire`] impl as a value, which a `local` grain does without.
#[allow(missing_docs, clippy::type_complexity)]
pub struct WireTable<G: Handlers> {
    pub write_arguments: fn(&G::Message, &mut Arguments) -> Result<(), BoxError>,
    pub read_message: fn(usize, &mut &[u8]) -> Result<G::Message, BoxError>,
    pub reply_codec_of: fn(usize) -> Option<ReplyCodec>,
}

impl<G: Handlers> WireTable<G> {
    /// Makes the compiler check that every argument and reply can be encoded.
    pub const fn of() -> Self
    where
        G: Wire<MessagePack>,
    {
        Self {
            write_arguments: G::write_arguments,
            read_message: |handler, from| G::read_message(handler, from),
            reply_codec_of: G::reply_codec_of,
        }
    }
}

actors_core::__private::host::opaque_debug!(WireTable<G: Handlers>);
