//! Calls and answers that are kept as bytes: a durable message, a call with an idempotency key, and its
//! receipt. Each is a list of [`fields`].

use actors_core::__private::host::BoxError;

use super::fields;

/// The body of a durable message.
pub(crate) struct MessageBody<'a> {
    pub(crate) handler: &'a str,
    pub(crate) arguments: &'a [u8],
    /// The sender's grain type, and its key as text.
    pub(crate) sender: (&'a str, &'a str),
    /// The sender's W3C trace context, or empty.
    pub(crate) trace: &'a str,
}

impl<'a> MessageBody<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        fields::join(&[
            ("handler", self.handler.as_bytes()),
            ("arguments", self.arguments),
            ("kind", self.sender.0.as_bytes()),
            ("key", self.sender.1.as_bytes()),
            ("trace", self.trace.as_bytes()),
        ])
    }

    pub(crate) fn decode(body: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self {
            handler: fields::text(body, "handler")?,
            arguments: fields::bytes(body, "arguments")?,
            sender: (fields::text(body, "kind")?, fields::text(body, "key")?),
            trace: fields::text(body, "trace")?,
        })
    }
}

/// A call with an idempotency key, on its way to another silo.
pub(crate) struct KeyedCall<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) handler: &'a str,
    pub(crate) arguments: &'a [u8],
}

impl<'a> KeyedCall<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let Self { key, handler, arguments } = *self;
        fields::join(&[("key", key), ("handler", handler.as_bytes()), ("arguments", arguments)])
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self {
            key: fields::bytes(bytes, "key")?,
            handler: fields::text(bytes, "handler")?,
            arguments: fields::bytes(bytes, "arguments")?,
        })
    }
}

/// The data of a receipt.
pub(crate) struct ReceiptData<'a> {
    /// The [`digest`](super::digest) of the call.
    pub(crate) digest: u64,
    pub(crate) answer: &'a [u8],
}

impl<'a> ReceiptData<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        fields::join(&[("digest", &self.digest.to_be_bytes()), ("answer", self.answer)])
    }

    pub(crate) fn decode(data: &'a [u8]) -> Result<Self, BoxError> {
        let digest = u64::from_be_bytes(fields::bytes(data, "digest")?.try_into()?);
        Ok(Self { digest, answer: fields::bytes(data, "answer")? })
    }
}
